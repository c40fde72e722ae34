"""libcst, imported on first use: that takes longer than all the rest of a run from the cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import fields, make_dataclass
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
    *("Comma", "Dot", "Colon", "AssignEqual", "LeftParen", "RightParen", "RightSquareBracket"),
    *("LeftCurlyBrace", "RightCurlyBrace", "Add", "Subtract", "Multiply", "Minus", "Equal"),
)
# Most of the others are of these.
_FREQUENT = """
    Name Arg Attribute Call SimpleStatementLine Integer Float Assign AssignTarget IndentedBlock Expr
    Param Parameters Element SimpleString LeftSquareBracket BinaryOperation FunctionDef If Return
    Subscript SubscriptElement Index List Tuple ImportAlias SimpleStatementSuite Annotation
"""


@contextmanager
def lean(is_lean: bool = True) -> Iterator[None]:
    """Spare the parser a third of its time, on code that is known to be Python.

    It looks up each class by its name, and nodes are immutable, so equal nodes of layout can be
    one. The others are made without validation, and without the detour that freezes them.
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
    rows: list[tuple[object, str, object]] = [
        (libcst, name, lru_cache(1000)(getattr(libcst, name))) for name in _LAYOUT
    ]
    for node in (getattr(libcst, name) for name in _FREQUENT.split()):
        same_fields = [(field.name, field.type, copy(field)) for field in fields(node)]
        plain = make_dataclass("Plain", same_fields, repr=False, eq=False)
        methods = ("__init__", "__setattr__", "__delattr__")
        rows += ((node, name, getattr(plain, name)) for name in methods)
    return [(owner, name, getattr(owner, name), quick) for owner, name, quick in rows]
