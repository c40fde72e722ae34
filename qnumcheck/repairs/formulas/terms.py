"""A formula as nested tuples, ``(operation, *operands)``, and patterns over them.

The leaves are ``("number", value)``, ``("atom", source)`` for code that is not looked into,
and ``("options", pairs)`` for the axis of a reduction.
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

Formula = tuple[Any, ...]
#: A formula, and what must be true for it to equal the one that it replaces.
Assuming = tuple[Formula, str]

OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.MatMult: "@",
    ast.Lt: "<", ast.Gt: ">", ast.LtE: "<=", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
REDUCTIONS = ("sum", "mean", "prod", "max", "norm", "softmax", "logsumexp")
PRODUCTS = ("@", "dot", "vdot")
NO_OPTIONS: Formula = ("options", ())
_LEAVES = ("number", "atom", "options")


class Variable(str):
    """The name that gives an option, as in ``axis=axis``. A call shows its ``value``."""

    value: Any = None


def number(value: complex | Fraction) -> Formula:
    """A float means the decimal that was written."""
    return ("number", value if isinstance(value, complex) else Fraction(str(value)))


ZERO, ONE = number(0), number(1)


def operands(formula: Formula) -> tuple[Formula, ...]:
    return () if formula[0] in _LEAVES else formula[1:]


def parts(formula: Formula) -> Iterator[Formula]:
    """Yield a formula and everything in it, the outermost first."""
    yield formula
    for operand in operands(formula):
        yield from parts(operand)


def atoms(formula: Formula) -> list[Formula]:
    return list(dict.fromkeys(part for part in parts(formula) if part[0] == "atom"))


def has_axes(formula: Formula) -> bool:
    """Tell whether a reduction or a product joins the entries."""
    return any(part[0] in REDUCTIONS + PRODUCTS for part in parts(formula))


@lru_cache(maxsize=1 << 14)
def size(formula: Formula) -> int:
    return 1 + sum(map(size, operands(formula)))


def replaced(formula: Formula, changes: Mapping[Formula, Formula]) -> Formula:
    if formula in changes or not operands(formula):
        return changes.get(formula, formula)
    return (formula[0], *(replaced(operand, changes) for operand in operands(formula)))


def arithmetic(node: ast.expr, read: Callable[[ast.expr], Formula]) -> Formula | None:
    """Return the formula of a number or an operator, whose operands are ``read``."""
    match node:
        case ast.Constant(int() | float() | complex() as value) if type(value) is not bool:
            # As a number, 0j would be equal to 0, and be written in its place.
            return number(value) if abs(value) < float("inf") and repr(value) != "0j" else None
        case ast.UnaryOp(ast.USub(), operand):
            inner = read(operand)
            return number(-inner[1]) if inner[0] == "number" else ("neg", inner)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in OPERATORS:
            name, a, b = OPERATORS[type(op)], read(left), read(right)
            return ("**", a, number(2)) if name == "*" and a == b else (name, a, b)
    return None


@cache
def pattern(text: str) -> Formula:
    """Read a pattern or a template. Its names are atoms, which stand for any formula."""

    def read(node: ast.expr) -> Formula:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            is_whole = node.func.id in REDUCTIONS and len(node.args) == 1
            return (node.func.id, *map(read, node.args), *[NO_OPTIONS] * is_whole)
        return arithmetic(node, read) or ("atom", ast.unparse(node))

    return read(ast.parse(text, mode="eval").body)


def matches(
    form: Formula, formula: Formula, known: Mapping[Formula, Formula] | None = None
) -> Iterator[Mapping[Formula, Formula]]:
    """Yield each way in which a formula has a form, as what the form's names stand for."""
    known = known or {}
    if form[0] == "atom":
        if known.get(form, formula) == formula:
            yield {**known, form: formula}
    elif not operands(form):
        if form == formula:
            yield known
    elif form[0] == formula[0] and len(form) == len(formula):
        given = operands(formula)
        for order in dict.fromkeys([given, given[::-1]] if form[0] in ("+", "*") else [given]):
            ways = [known]
            for inner, operand in zip(operands(form), order, strict=True):
                ways = [more for way in ways for more in matches(inner, operand, way)]
            yield from ways
