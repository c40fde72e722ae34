"""The dtype, target and effort in force, and who is told about finished checks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qnumcheck.core.measurement import CheckRecord


@dataclass(frozen=True)
class Context:
    """What applies where a call leaves an argument out. ``None`` means that nothing is set."""

    dtype: str | None = None
    target: Any = None
    """The ``Target`` itself, whose class lies above this package."""
    held_to: str | None = None
    """A dtype whose tolerance a checked function must meet, even with a narrower result."""
    examples: int | None = None
    listener: Callable[["CheckRecord"], None] | None = None


_CURRENT: ContextVar[Context | None] = ContextVar("qnumcheck", default=None)


def current() -> Context:
    """Return the context of this thread."""
    return _CURRENT.get() or Context()


@contextmanager
def using(**changes: Any) -> Iterator[None]:
    """Change fields of this thread's context for the length of a ``with`` block."""
    before = current()
    _CURRENT.set(replace(before, **changes))
    try:
        yield
    finally:
        _CURRENT.set(before)  # A token is refused if a notebook's cell ends in another task.
