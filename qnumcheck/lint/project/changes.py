"""What an edit to a file changes for the files that import it."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from qnumcheck.lint.reading.outline import BLOCKS, Outline, parse
from qnumcheck.lint.reading.reads import body_read, name_read

_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
# A call that may change an operand, as ``ast.dump`` writes it.
_IN_PLACE = re.compile(r"attr='\w+_'|arg='out'")

# A statement with its place in the blocks, and the names whose meaning it may change: ``None``
# stands for all.
_Statement = tuple[str, frozenset[str] | None]


def changed_reads(key: str, before: Outline, after: Outline) -> set[str] | None:
    """Return the names and functions that differ, or ``None`` if anything may mean otherwise."""
    if _overall(before) != _overall(after):
        return None
    try:
        old, new = _TopLevel(before), _TopLevel(after)
    except SyntaxError:  # Newer than the running Python.
        return None
    differing = set(old.statements) ^ set(new.statements)
    kept = [[each for each in top.statements if each not in differing] for top in (old, new)]
    if kept[0] != kept[1] or any(names is None for _, names in differing):
        return None
    names = {name for _, names in differing for name in names or ()}
    names |= {name for name, _ in before.assignments.items() ^ after.assignments.items()}
    names |= (before.exports or set()) ^ (after.exports or set())
    bodies = {name for name, _ in old.bodies.items() ^ new.bodies.items()}
    return {name_read(key, name) for name in names} | {body_read(key, name) for name in bodies}


def _overall(outline: Outline) -> tuple[object, ...]:
    """Return what bears on all of a file's names."""
    is_listed = outline.exports is not None
    return is_listed, outline.shared_names, outline.namespaces, outline.sets_default_dtype


class _TopLevel:
    """The statements of a module and of its classes, in order, and the text of each function."""

    def __init__(self, outline: Outline) -> None:
        tree = parse(outline.skeleton.text)
        self._pieces = outline.functions
        self._assigned = _names(tree, ast.Store)
        self._functions = 0
        self.bodies: dict[str, tuple[str, ...]] = defaultdict(tuple)
        self.statements = list(self._inside(tree, "", ""))

    def _inside(self, parent: ast.AST, place: str, owner: str) -> Iterator[_Statement]:
        for block in BLOCKS:
            for node in getattr(parent, block, ()):
                yield from self._statement(node, f"{place} {block} ", owner)

    def _statement(self, node: ast.AST, place: str, owner: str) -> Iterator[_Statement]:
        match node:
            case ast.FunctionDef(name, body=[ast.Expr(ast.Constant(int(index)))]):
                self._functions += 1
                piece = self._pieces[index]
                self.bodies[owner + name] += (piece.text,)
                text = f"{place}def {name} {piece.may_be_helper} {piece.is_decorated}"
                yield text, frozenset({name})
            case ast.Import(aliases) | ast.ImportFrom(names=aliases):
                node.names = []
                for alias in aliases:
                    name = alias.asname or alias.name.partition(".")[0]
                    text = place + ast.dump(node) + ast.dump(alias)
                    yield text, None if name == "*" else frozenset({name})
            case ast.Expr() | ast.Pass():
                pass  # An imported module's are not read.
            case _ if isinstance(node, _ASSIGNMENTS):
                yield self._assignment(node, place)
            case _:
                fields = {name: value for name, value in vars(node).items() if name not in BLOCKS}
                place += ast.dump(type(node)(**fields))
                if isinstance(node, ast.ClassDef):
                    yield place, frozenset({node.name})
                    owner += f"{node.name}."
                else:
                    yield place, None
                # Only a hash is passed on, since blocks may nest deeply.
                yield from self._inside(node, str(hash(place)), owner)

    def _assignment(
        self, node: ast.Assign | ast.AnnAssign | ast.AugAssign, place: str
    ) -> _Statement:
        text = place + ast.dump(node)
        if lambdas := text.count("Lambda("):  # Each is named by its number.
            self._functions += lambdas
            text += str(self._functions)
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        is_plain = all(type(each) is ast.Name for each in targets) and not _IN_PLACE.search(text)
        names = _names(node, ast.expr_context)
        # What is read gains a use, which rules look at.
        return text, names & self._assigned if is_plain else names


def _names(tree: ast.AST, context: type) -> frozenset[str]:
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return frozenset(node.id for node in nodes if isinstance(node.ctx, context))
