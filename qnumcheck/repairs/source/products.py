"""Finds the products of a line, and raises their precision."""

import ast
import re
from collections.abc import Collection, Iterable

from qnumcheck.lint.reading.sources import Edit
from qnumcheck.repairs.source.patch import Patch, SourceFile
from qnumcheck.repairs.source.reading import covers
from qnumcheck.repairs.source.spelling import Speller

Product = tuple[SourceFile, ast.BinOp | ast.Call]

_FUNCTIONS = (
    "matmul", "dot", "vdot", "inner", "einsum", "tensordot", "dot_general", "multi_dot", "vecdot",
    "convolve", "correlate",
)  # fmt: skip
_HIGHEST = 'precision="highest"'


def products_at(patch: Patch, name: str, line: int) -> list[Product]:
    file, found = patch.file(name), list[Product]()
    for node in ast.walk(file.tree) if file else ():
        match node:
            case ast.BinOp(op=ast.MatMult()):
                pass
            case ast.Call(ast.Attribute(attr=called) | ast.Name(called)) if called in _FUNCTIONS:
                if ast.unparse(node.func).startswith(("np.", "numpy.", "torch.")):
                    continue
            case _:
                continue
        if file and covers(node, line):
            found.append((file, node))
    return found


def raised(patch: Patch, products: Iterable[Product]) -> Patch:
    """Give these products ``precision="highest"``. Every line keeps its number."""
    by_file: dict[SourceFile, set[ast.expr]] = {}
    for file, node in products:
        by_file.setdefault(file, set()).add(node)
    for file, nodes in by_file.items():
        speller = Speller(file, "jax", {})
        edits = [
            Edit(*file.span(node), _text(file, node, nodes, speller))
            for node in _outermost(file, nodes, None)
        ]
        patch = patch.edited(file, edits, speller.imports)
    return patch


def _outermost(
    file: SourceFile, nodes: Collection[ast.expr], within: ast.expr | None
) -> list[ast.expr]:
    def holder(node: ast.expr) -> ast.AST | None:
        return next((x for x in file.ancestors(node)[1:] if x in nodes or x is within), None)

    return sorted((node for node in nodes if holder(node) is within), key=file.span)


def _text(file: SourceFile, node: ast.expr, nodes: Collection[ast.expr], speller: Speller) -> str:
    start, end = file.span(node)
    if node in nodes and isinstance(node, ast.BinOp):
        left, right = file.span(node.left), file.span(node.right)
        gaps = ((start, left[0]), (left[1], right[0]), (right[1], end))
        # Of what stands around the operands, only comments and line breaks are kept.
        a, b, c = ("".join(re.findall(r" *#.*|\n[ \t]*", file.between(*gap))) for gap in gaps)
        first, second = (_text(file, x, nodes, speller) for x in (node.left, node.right))
        return f"{speller.function('matmul')}({a}{first},{b or ' '}{second}, {_HIGHEST}{c})"
    changes = [
        (*file.span(x), _text(file, x, nodes, speller)) for x in _outermost(file, nodes, node)
    ]
    if node in nodes and isinstance(node, ast.Call):
        given = [x.value for x in node.keywords if x.arg == "precision"]
        last = max(end for _, end in (*map(file.span, node.args), *map(file.span, node.keywords)))
        closed = file.between(last, end).split("\n")[0][:-1]
        last = (last[0], last[1] + len(closed) - len(closed.lstrip(")")))
        changes.append(
            (*file.span(given[0]), '"highest"') if given else (last, last, f", {_HIGHEST}")
        )
    pieces: list[str] = []
    for low, high, text in sorted(changes):
        pieces += file.between(start, low), text
        start = high
    return "".join(pieces) + file.between(start, end)
