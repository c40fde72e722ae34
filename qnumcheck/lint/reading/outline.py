"""The screen. ``ast`` is fast, so it cuts a file into pieces and lists the words of each.

libcst then parses only the pieces whose words could make a finding. A piece also gets the words
of every import, constant and helper that it mentions, since the analysis looks through those.
"""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from qnumcheck.lint.reading.words import Words, words_below

# A function of more statements, in all its blocks, is not read in the place of its calls.
LONGEST_HELPER = 10
# The word of code of which a derivative may be taken.
DIFFERENTIATED = "differentiated"

# A comment that silences nothing, and could not be the end or a field of a string.
_IDLE_COMMENT = re.compile(r" *#(?!.*(?i:noqa))[^'\"{}\\]*")

_BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases")
# Each need is some groups of words, and is met by a word of every group.
Needs = Sequence[Sequence[frozenset[str]]]
_Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Piece:
    """Source that libcst can parse alone, with the file's number for each of its lines."""

    text: str
    lines: Sequence[int]
    words: frozenset[str] | None = None
    may_be_helper: bool = True

    def may_hold(self, needs: Needs) -> bool:
        return self.words is None or _meets(self.words, needs)


@dataclass(frozen=True)
class Outline:
    """A file as a skeleton, in which ``def f(): 3`` stands for ``functions[3]``."""

    skeleton: Piece
    functions: tuple[Piece, ...] = ()


def unscreened(text: str) -> Outline:
    """Return the outline that hands a whole file to libcst."""
    return Outline(Piece(text, range(1, text.count("\n") + 2)))


def parse(text: str) -> ast.Module:
    """Parse with ``ast``, without the warnings that are meant for whoever runs the code."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def outline(text: str, needs: Needs, differentiated: Collection[str] = ()) -> Outline | None:
    """Cut a file into pieces, and note which words of the needs each has.

    Returns ``None`` if no piece meets a need. ``differentiated`` holds the
    qualified names of the functions that the project differentiates.
    Raises what ``ast.parse`` raises, and ``RecursionError`` for a tree that is too deep.
    """
    vocabulary = frozenset().union(*(group for need in needs for group in need))
    units = _units(parse(text), vocabulary)
    # A bare operator takes its library from the file's imports.
    imports = (words for node, words in units.items() if isinstance(node, ast.ImportFrom))
    everywhere = {"jax", "torch"} & set().union(*(words.meanings for words in imports))
    marked = {part for name in differentiated for part in re.split("[./]", name)}

    definitions: dict[_Definition, frozenset[str]] = {}
    outside = everywhere | ({DIFFERENTIATED} if marked else set())
    for node, words in units.items():
        if not isinstance(node, _Definition):
            outside |= set() if isinstance(node, ast.ImportFrom) else words.meanings
            continue
        own = words.meanings | everywhere | ({DIFFERENTIATED} if node.name in marked else set())
        if "add" in vocabulary and "add" not in own:
            own.discard("neg")  # A sign makes a difference only in a sum.
        definitions[node] = frozenset(own)
    if not any(_meets(words, needs) for words in {frozenset(outside), *definitions.values()}):
        return None
    opaque = [value for words in units.values() for value in words.opaque]
    return _cut(text.split("\n"), definitions, frozenset(outside), opaque)


def _meets(words: frozenset[str], needs: Needs) -> bool:
    return any(not any(map(words.isdisjoint, need)) for need in needs)


def _cut(
    lines: list[str],
    definitions: Mapping[_Definition, frozenset[str]],
    outside: frozenset[str],
    opaque: Iterable[ast.expr],
) -> Outline:
    # libcst makes objects for an idle line too. Only one that ends a continuation is needed.
    skeleton = {
        number: line
        for number, line in enumerate(lines, 1)
        if (line and not ("#" in line and _IDLE_COMMENT.fullmatch(line)))
        or lines[number - 2].endswith("\\")
    }
    for value in sorted(opaque, key=lambda value: (value.lineno, value.col_offset), reverse=True):
        _blank(value, skeleton)
    functions: list[Piece] = []
    for node, words in definitions.items():
        numbers = [number for number in _lines_of(node, lines) if number in skeleton]
        body = [skeleton.pop(number) for number in numbers]
        indent = lines[node.lineno - 1][: node.col_offset]
        skeleton[numbers[0]] = f"{indent}def {node.name}(): {len(functions)}"
        if indent:
            body, numbers = ["if 1:", *body], [0, *numbers]
        functions.append(Piece("\n".join(body), numbers, words, _is_short(node)))
    kept = sorted(skeleton) or [1]
    rest = "\n".join(skeleton.get(number, "") for number in kept)
    return Outline(Piece(rest, kept, outside), tuple(functions))


def _units(tree: ast.Module, vocabulary: frozenset[str]) -> dict[ast.AST, Words]:
    """Return the words of each function, and of each statement outside any."""
    classes = dict(_split(tree.body))
    under_star = any(isinstance(n, ast.ImportFrom) and n.names[0].name == "*" for n in classes)
    units = {node: words_below(node, owner, under_star) for node, owner in classes.items()}
    for node, words in units.items():
        owner = classes[node]
        if "backward" in words.meanings or {"grad", "autograd"} <= words.meanings:
            words.meanings.add(DIFFERENTIATED)
        words.meanings &= vocabulary
        if not isinstance(node, _Definition):
            words.binds |= {f"{owner}.{name}" for name in words.binds}
            words.reads |= {f"{owner}.{name}" for name in words.reads}
            continue
        words.binds = {name for name in words.binds if "." in name and node.name == "__init__"}
        if _is_short(node):
            words.binds.add(f"{owner}.{node.name}" if owner else node.name)
    _spread(list(units.values()))
    return units


def statements_in(node: object) -> int:
    """Count the simple statements below a node. ``ast`` and libcst name their blocks alike."""
    if isinstance(node, list | tuple):
        return sum(map(statements_in, node))
    blocks = [block for name in _BLOCKS if (block := getattr(node, name, None))]
    return sum(map(statements_in, blocks)) if blocks else 1


def _is_short(function: _Definition) -> bool:
    return statements_in(function) <= LONGEST_HELPER


def _split(body: Sequence[ast.AST]) -> Iterator[tuple[ast.AST, str]]:
    """Yield the outermost functions and the statements around them, each with its class's name."""
    pending = [(node, "") for node in reversed(body)]
    while pending:
        node, owner = pending.pop()
        inner: Sequence[ast.AST] = ()
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None)
            yield from ((ast.ImportFrom(module, [alias], 0), owner) for alias in node.names)
        elif isinstance(node, _Definition | ast.expr) or not _has_block(node):
            yield node, owner
        elif isinstance(node, ast.For | ast.AsyncFor):
            yield ast.Assign([node.target], node.iter, lineno=node.lineno), owner
            inner = [*node.body, *node.orelse]
        else:
            inner = list(ast.iter_child_nodes(node))
            owner = node.name if isinstance(node, ast.ClassDef) else owner
        pending += ((child, owner) for child in reversed(inner))


def _has_block(node: ast.AST) -> bool:
    return hasattr(node, "body") or isinstance(node, ast.Match)


def _spread(units: list[Words]) -> None:
    """Give each unit the meanings of all that it reads, directly or not."""
    readers = defaultdict(list)
    for unit in units:
        for name in unit.reads:
            readers[name].append(unit)
    offered: dict[str, set[str]] = defaultdict(set)
    pending = list(units)
    while pending:
        unit = pending.pop()
        for name in unit.binds & readers.keys():
            news = unit.meanings - offered[name]
            offered[name] |= news
            for reader in readers[name] if news else ():
                if not news <= reader.meanings:
                    reader.meanings |= news
                    pending.append(reader)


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
