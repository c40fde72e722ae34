"""libcst, imported on first use: that takes longer than all the rest of a run from the cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from libcst import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return globals().setdefault(name, getattr(import_module("libcst"), name))


# More than half of a tree's nodes are of these classes, and no term points at one.
_LAYOUT = (
    *("SimpleWhitespace", "ParenthesizedWhitespace", "TrailingWhitespace", "Newline"),
    *("Comma", "Dot", "Colon", "AssignEqual", "LeftParen", "RightParen"),
)


@contextmanager
def lean(is_lean: bool = True) -> Iterator[None]:
    """Spare the parser a quarter of its time, on code that is known to be Python.

    It looks up each class by its name, and nodes are immutable, so equal nodes of layout can be
    one. And what it has parsed need not be validated node by node.
    """
    for owner, name, usual, quick in _replacements():
        setattr(owner, name, quick if is_lean else usual)
    try:
        yield
    finally:
        for owner, name, usual, _ in _replacements():
            setattr(owner, name, usual)


@cache
def _replacements() -> list[tuple[object, str, object, object]]:
    libcst: Any = import_module("libcst")
    classes = {name: getattr(libcst, name) for name in _LAYOUT}
    shared = [(libcst, name, made, lru_cache(1000)(made)) for name, made in classes.items()]
    # ``int`` is the quickest callable that does nothing.
    return [*shared, (libcst.CSTNode, "__post_init__", libcst.CSTNode.__post_init__, int)]
