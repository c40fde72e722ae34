"""Cutting a file into its functions and the skeleton around them, for libcst to parse apart.

Following an import then costs the skeleton and the function that is called, not the whole file.
Left out is only what is never read: comments, docstrings, what is raised, and huge tables.
"""

import ast
import marshal
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, starmap
from typing import Any, Self

from qnumcheck.lint.reading.namespaces import namespaces_in

MAX_DEPTH = 2000
# A function of more statements, in all its blocks, is not read in the place of its calls.
LONGEST_HELPER = 10
# libcst needs about 2 kB for each number of a table, and no rule looks inside one this large.
_LARGEST_TABLE = 2000
# Code of fewer characters is neither a huge table nor deeply nested.
_SHORT = 1000

# A comment that could not be the end or a field of a string.
_IDLE_COMMENT = re.compile(r" *#[^'\"{}\\]*")
_DECLARATIONS = [
    re.compile(rf"{word}(?<!\w{word}) +([\w, ]+)(?:$|[;#])", re.M)
    for word in ("global", "nonlocal")
]
_EXPORTS = re.compile(r"""^__all__\b[^=\n]*= *[\[(]((?:[\s,]|"\w+"|'\w+')*+)[\])] *$""", re.M)
_ASSIGNMENT = re.compile(r"\.(\w++) *(?::[^=\n]{1,80})?[-+*/@]?=(?!=)")

BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases")
_TABLES = (ast.List, ast.Tuple, ast.Dict, ast.Set)
_IN_TABLES = (*_TABLES, ast.Constant, ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Load)
_Definition = ast.FunctionDef | ast.AsyncFunctionDef


class TooDeepError(Exception):
    """The code is nested so deeply that libcst would crash on it."""


@dataclass(frozen=True, eq=False)
class Piece:
    """Source that libcst can parse alone, with the file's number for each of its lines."""

    text: str
    lines: Sequence[int]
    may_be_helper: bool = True
    is_decorated: bool = False
    docstring: str = ""


@dataclass(frozen=True)
class Outline:
    """A file as a skeleton, in which ``def f(): 3`` stands for ``functions[3]``."""

    skeleton: Piece
    functions: Sequence[Piece]
    # How often the file assigns an attribute of each name, where 2 stands for more too.
    assignments: Mapping[str, int]
    # What ``__all__`` lists, if it is written out and never changed.
    exports: frozenset[str] | None
    # The names that a function may rebind outside itself.
    shared_names: frozenset[str]
    namespaces: frozenset[str]
    sets_default_dtype: bool

    @classmethod
    def of(cls, skeleton: Piece, *functions: Piece) -> Self:
        code = "\n".join(piece.text for piece in (skeleton, *functions))
        counts = Counter(_ASSIGNMENT.findall(code))
        lists = (names for pattern in _DECLARATIONS for names in pattern.findall(code))
        listed = code.count("__all__") == 1 and _EXPORTS.search(re.sub("#.*", "", skeleton.text))
        return cls(
            skeleton,
            functions,
            {name: min(count, 2) for name, count in counts.items()},
            frozenset(re.findall(r"\w+", listed[1])) if listed else None,
            frozenset(re.findall(r"\w+", " ".join(lists))),
            namespaces_in(code),
            "set_default_dtype" in code,
        )

    def packed(self) -> bytes:
        pieces = [tuple(vars(piece).values()) for piece in (self.skeleton, *self.functions)]
        return zlib.compress(marshal.dumps((pieces, *tuple(vars(self).values())[2:])), 1)

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        pieces, *rest = marshal.loads(zlib.decompress(packed))
        skeleton, *functions = starmap(Piece, pieces)
        return cls(skeleton, functions, *rest)


def uncut(text: str) -> Outline:
    """Return the outline that hands a whole file to libcst."""
    return Outline.of(Piece(text, list(range(1, text.count("\n") + 2))))


def parse(text: str) -> ast.Module:
    """Parse with ``ast``, without the warnings that are meant for whoever runs the code."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def outline(text: str) -> Outline:
    """Cut a file into pieces. Raises what ``ast.parse`` raises, and ``TooDeepError``."""
    lines = text.split("\n")
    definitions, unread = _survey(parse(text), lines)
    # libcst makes objects for an idle line too. Only one that ends a continuation is needed.
    skeleton = {
        number: line
        for number, line in enumerate(lines, 1)
        if (line and not ("#" in line and _IDLE_COMMENT.fullmatch(line)))
        or lines[number - 2].endswith("\\")
    }
    for value in sorted(unread, key=lambda value: (value.lineno, value.col_offset), reverse=True):
        _blank(value, skeleton)
    functions: list[Piece] = []
    for node in sorted(definitions, key=lambda node: node.lineno):
        numbers = [number for number in _lines_of(node, lines) if number in skeleton]
        body = [skeleton.pop(number) for number in numbers]
        indent = lines[node.lineno - 1][: node.col_offset]
        skeleton[numbers[0]] = f"{indent}def {node.name}(): {len(functions)}"
        if indent:
            body, numbers = ["if 1:", *body], [0, *numbers]
        is_short, docstring = statements_in(node) <= LONGEST_HELPER, ast.get_docstring(node, False)
        is_decorated = bool(node.decorator_list)
        functions.append(Piece("\n".join(body), numbers, is_short, is_decorated, docstring or ""))
    kept = sorted(skeleton) or [1]
    return Outline.of(Piece("\n".join(skeleton.get(n, "") for n in kept), kept), *functions)


def statements_in(node: object) -> int:
    """Count the simple statements below a node. ``ast`` and libcst name their blocks alike."""
    if isinstance(node, list | tuple):
        return sum(map(statements_in, node))
    blocks = [block for name in BLOCKS if (block := getattr(node, name, None))]
    return sum(map(statements_in, blocks)) if blocks else 1


def _survey(tree: ast.Module, lines: list[str]) -> tuple[list[_Definition], list[ast.expr]]:
    """Return the outermost functions, and the expressions that libcst is spared."""
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    definitions: list[_Definition] = []
    unread: list[ast.expr] = []
    level: list[tuple[Any, bool]] = [(node, False) for node in tree.body]
    for _ in range(MAX_DEPTH):
        below: list[tuple[Any, bool]] = []
        for node, is_local in level:
            kind = type(node)
            last = getattr(node, "end_lineno", None)
            is_long = not last or starts[last] - starts[node.lineno - 1] > _SHORT
            children: Iterable[ast.AST] = ()
            if kind is ast.Expr and type(node.value) is ast.Constant:
                unread += [node.value] if node.value.end_lineno != node.value.lineno else []
            elif kind is ast.Raise and type(node.exc) is ast.Call:
                unread.append(node.exc)
                children = [node.cause] if node.cause else ()
            elif is_long and kind in _TABLES and _is_huge_table(node):
                unread.append(node)
            elif is_long or getattr(node, "decorator_list", None):
                children = ast.iter_child_nodes(node)
            elif not isinstance(node, ast.expr):
                children = [child for name in BLOCKS for child in getattr(node, name, ())]
            if not is_local and isinstance(node, _Definition):
                definitions.append(node)
                is_local = True
            if children:
                below += [(child, is_local) for child in children]
        if not (level := below):
            return definitions, unread
    raise TooDeepError


def _is_huge_table(node: ast.expr) -> bool:
    if (node.end_lineno or 0) - node.lineno < 50 and (node.end_col_offset or 0) < _LARGEST_TABLE:
        return False
    size = 0
    for part in ast.walk(node):
        size += isinstance(part, ast.Constant)
        if not isinstance(part, _IN_TABLES):
            return False
    return size > _LARGEST_TABLE


def _lines_of(function: _Definition, lines: list[str]) -> range:
    first = function.lineno
    if function.decorator_list:
        first = function.decorator_list[0].lineno
        while not lines[first - 1].lstrip().startswith("@"):
            first -= 1
    last = function.end_lineno or first
    while lines[last - 1].endswith("\\") and last < len(lines) and not lines[last].strip():
        last += 1
    return range(first, last + 1)


def _blank(value: ast.expr, lines: dict[int, str]) -> None:
    """Replace a value by ``(_   )``, so that whatever follows it keeps its column."""
    first, last = value.lineno, value.end_lineno or value.lineno
    start = len(lines[first].encode()[: value.col_offset].decode())
    end = len(lines[last].encode()[: value.end_col_offset].decode())
    before, after = lines[first][:start], lines[last][end:]
    if first == last:
        lines[first] = f"{before}({'_'.ljust(end - start - 2)}){after}"
        return
    lines[first], lines[last] = f"{before}(_", ")".rjust(end) + after
    for number in range(first + 1, last):
        lines.pop(number, None)
