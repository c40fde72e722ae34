"""The screen. ``ast`` is fast, so it cuts a file into pieces and lists the words of each.

libcst then parses only the pieces whose words could make a finding. A piece also gets the words
of every import, constant and helper that it mentions, since the analysis looks through those.
"""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from qnumcheck.lint.naming import tags_of_name
from qnumcheck.lint.operations import operation

MAX_DEPTH = 2000
# libcst needs about 2 kB for each number of a table, and no rule looks inside one.
_LARGEST_TABLE = 2000

_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.USub: "neg",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    **dict.fromkeys((ast.Lt, ast.Gt), "less"),
    **dict.fromkeys((ast.LtE, ast.GtE), "less_equal"),
}
# What reading may turn an operation into, as ``x ** 0.5`` into a root.
_MAY_BECOME = {
    "pow": ("sqrt", "exp", "square"),
    "mul": ("square",),
    "log": ("log_base",),
    "amax": ("maximum",),
    "amin": ("minimum",),
    "H": ("adjoint",),
    "mH": ("adjoint",),
}
_TABLE_NODES = (ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Set, ast.UnaryOp, ast.unaryop)


@dataclass(frozen=True)
class Piece:
    """Source that libcst can parse alone, with the file's number for each of its lines."""

    text: str
    lines: Sequence[int]
    words: frozenset[str] | None = None

    def may_hold(self, needs: Iterable[Sequence[frozenset[str]]]) -> bool:
        """Tell whether, for one of the needs, the piece has a word of each group."""
        words = self.words
        return words is None or any(not any(map(words.isdisjoint, need)) for need in needs)


@dataclass(frozen=True)
class Outline:
    """A file as a skeleton, in which ``def f(): 3`` stands for ``functions[3]``."""

    skeleton: Piece
    functions: tuple[Piece, ...] = ()

    def may_hold(self, needs: Iterable[Sequence[frozenset[str]]]) -> bool:
        return any(piece.may_hold(needs) for piece in (self.skeleton, *self.functions))


def unscreened(text: str) -> Outline:
    """Return the outline that hands a whole file to libcst."""
    return Outline(Piece(text, range(1, text.count("\n") + 2)))


def parse(text: str) -> ast.Module:
    """Parse with ``ast``, without the warnings that are meant for whoever runs the code."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def outline(text: str, vocabulary: frozenset[str]) -> Outline:
    """Cut a file into pieces, and note which words of the vocabulary each has.

    Raises what ``ast.parse`` raises, and ``RecursionError`` past ``MAX_DEPTH``.
    """
    lines = text.split("\n")
    units = [_Unit.of(node, lines, vocabulary) for node in _split(parse(text).body)]
    _spread(units)
    # A bare operator takes its library from the file's imports.
    everywhere = {word for unit in units if unit.is_import for word in unit.meanings}
    everywhere &= {"jax", "torch"}

    skeleton: dict[int, str] = dict(enumerate(lines, 1))
    functions: list[Piece] = []
    outside = set(everywhere)
    for unit in units:
        if unit.function is None:
            outside |= unit.meanings
            continue
        numbers = _lines_of(unit.function, lines)
        body = [skeleton.pop(number) for number in numbers]
        indent = lines[unit.function.lineno - 1][: unit.function.col_offset]
        skeleton[numbers[0]] = f"{indent}def {unit.function.name}(): {len(functions)}"
        if indent:
            body, numbers = ["if 1:", *body], range(numbers.start - 1, numbers.stop)
        functions.append(Piece("\n".join(body), numbers, frozenset(unit.meanings | everywhere)))
    kept = sorted(skeleton)
    rest = "\n".join(skeleton[number] for number in kept)
    return Outline(Piece(rest, kept, frozenset(outside)), tuple(functions))


@dataclass(eq=False)
class _Unit:
    """A function, or a statement outside any: the names that it reads and those that it binds."""

    words: set[str]
    provides: set[str]
    meanings: set[str]
    function: ast.FunctionDef | ast.AsyncFunctionDef | None
    is_import: bool

    @staticmethod
    def of(root: ast.AST, lines: list[str], vocabulary: frozenset[str]) -> "_Unit":
        words, stored = _words(root, lines)
        meanings = set().union(*map(_meanings, words)) & vocabulary
        if isinstance(root, ast.FunctionDef | ast.AsyncFunctionDef):
            attributes = {name for name in stored if name[0] == "."}
            return _Unit(words, {root.name, f".{root.name}", *attributes}, meanings, root, False)
        provides = stored | {f".{name}" for name in stored}
        return _Unit(words, provides, meanings, None, isinstance(root, ast.Import | ast.ImportFrom))


def _split(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Yield the outermost functions, and the statements and clauses around them."""
    pending = list(reversed(body))
    while pending:
        node = pending.pop()
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None)
            yield from (ast.ImportFrom(module, [alias], 0) for alias in node.names)
        elif is_function or isinstance(node, ast.expr) or not _has_block(node):
            yield node
        elif isinstance(node, ast.For | ast.AsyncFor):
            yield ast.Assign([node.target], node.iter, lineno=node.lineno)
            pending += reversed([*node.body, *node.orelse])
        else:
            pending += reversed(list(ast.iter_child_nodes(node)))


def _has_block(node: ast.AST) -> bool:
    return hasattr(node, "body") or isinstance(node, ast.Match)


def _words(root: ast.AST, lines: list[str]) -> tuple[set[str], set[str]]:
    """Return the words below a node, and the names stored there. Blanks out huge tables."""
    words: set[str] = set()
    stored: set[str] = set()
    level: list[Any] = [root]
    for _ in range(MAX_DEPTH):
        below: list[Any] = []
        for node in level:
            kind = type(node)
            if kind is ast.Name:
                words.add(node.id)
                if type(node.ctx) is ast.Store:
                    stored.add(node.id)
            elif kind is ast.Attribute:
                words.add(f".{node.attr}")
                if type(node.ctx) is ast.Store:
                    stored.add(f".{node.attr}")
                below.append(node.value)
            elif kind is ast.Constant:
                words.update(_constant_words(node.value))
            elif kind in _OPERATORS:
                words.add(_OPERATORS[kind])
            elif kind is ast.alias:
                words.update(node.name.split("."))
                stored.add(node.asname or node.name.partition(".")[0])
            elif kind is str:
                words.update(node.split("."))
            elif kind in (ast.List, ast.Tuple, ast.Dict, ast.Set) and _is_huge_table(node):
                _blank(node, lines)
            else:
                if kind is ast.Subscript and type(node.ctx) is ast.Store:
                    words.add("stored")
                    stored.add(getattr(node.value, "id", "_"))
                for name in _fields(kind):
                    child = getattr(node, name, None)
                    if type(child) is list:
                        below += child
                    elif child is not None:
                        below.append(child)
        if not below:
            return words, stored
        level = below
    raise RecursionError


@cache
def _fields(kind: type) -> tuple[str, ...]:
    """Annotations are left out: they name types, and hold no finding."""
    skipped = ("annotation", "returns", "ctx", "type_comment")
    return tuple(name for name in getattr(kind, "_fields", ()) if name not in skipped)


def _constant_words(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        return (f".{value.lstrip('<>=|')}",) if len(value) < 40 else ()
    if not isinstance(value, int | float | complex) or not value:
        return ()
    kinds = {
        "imaginary": isinstance(value, complex),
        "extreme": not 1e-3 < abs(value) < 1000,
        "digits": 0.5 < abs(value) < 7 and abs(value) != round(abs(value), 2),
    }
    return tuple(word for word, applies in kinds.items() if applies)


@lru_cache(maxsize=1 << 16)
def _meanings(word: str) -> frozenset[str]:
    """Return a word, the operation that it may spell, and the tags that it may give."""
    word = word.removeprefix(".")
    op = operation(word) or operation(word.removesuffix("_"))
    stored = ("stored",) if word == "at" else ()
    return frozenset((word, op, *stored, *_MAY_BECOME.get(op or word, ()), *tags_of_name(word)))


def _spread(units: list[_Unit]) -> None:
    """Give each unit the meanings of all that it mentions, directly or not."""
    readers = defaultdict(list)
    for unit in units:
        for word in unit.words:
            readers[word].append(unit)
    offered: dict[str, set[str]] = defaultdict(set)
    pending = list(units)
    while pending:
        unit = pending.pop()
        for name in unit.provides & readers.keys():
            news = unit.meanings - offered[name]
            offered[name] |= news
            for reader in readers[name] if news else ():
                if not news <= reader.meanings:
                    reader.meanings |= news
                    pending.append(reader)


def _lines_of(function: ast.FunctionDef | ast.AsyncFunctionDef, lines: list[str]) -> range:
    first = function.lineno
    if function.decorator_list:
        first = function.decorator_list[0].lineno
        while not lines[first - 1].lstrip().startswith("@"):
            first -= 1
    last = function.end_lineno or first
    while lines[last - 1].endswith("\\") and last < len(lines) and not lines[last].strip():
        last += 1
    return range(first, last + 1)


def _is_huge_table(node: ast.expr) -> bool:
    rows, columns = (node.end_lineno or 0) - node.lineno, (node.end_col_offset or 0)
    if rows < 50 and columns < _LARGEST_TABLE:
        return False
    size = 0
    for part in ast.walk(node):
        size += isinstance(part, ast.Constant)
        if not isinstance(part, (*_TABLE_NODES, ast.Load, ast.BinOp, ast.Add, ast.Sub)):
            return False
    return size > _LARGEST_TABLE


def _blank(table: ast.expr, lines: list[str]) -> None:
    """Replace a table by ``(_   )``, so that whatever follows it keeps its column."""
    first, last = table.lineno - 1, (table.end_lineno or 0) - 1
    start = len(lines[first].encode()[: table.col_offset].decode())
    end = len(lines[last].encode()[: table.end_col_offset].decode())
    before, after = lines[first][:start], lines[last][end:]
    if first == last:
        lines[first] = f"{before}({'_'.ljust(end - start - 2)}){after}"
    else:
        lines[first : last + 1] = [
            f"{before}(_",
            *[""] * (last - first - 1),
            ")".rjust(end) + after,
        ]
