"""The dtype, target and effort in force, and who is told about finished checks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

#: Told of a long job as ``(label, done, total)``.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Measurement:
    """One finished check: its error beside the largest error that it allowed."""

    check: str
    subject: str
    status: str
    error: float
    budget: float
    dtype: str
    target: str
    emulated: bool


@dataclass(frozen=True)
class Context:
    """What applies where a call leaves an argument out. ``None`` means that nothing is set."""

    dtype: str | None = None
    target: str | None = None
    examples: int | None = None
    listener: Callable[[Measurement], None] | None = None


_CURRENT: ContextVar[Context | None] = ContextVar("qnumcheck", default=None)


def current() -> Context:
    """Return the context of this thread."""
    return _CURRENT.get() or Context()


@contextmanager
def using(**changes: Any) -> Iterator[None]:
    """Change fields of this thread's context for the length of a ``with`` block."""
    token = _CURRENT.set(replace(current(), **changes))
    try:
        yield
    finally:
        _CURRENT.reset(token)


def announce(measurement: Measurement) -> None:
    """Pass a finished check to the listener, if there is one."""
    listener = current().listener
    if listener is not None:
        listener(measurement)
