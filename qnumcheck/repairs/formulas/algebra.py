"""Exact algebra on formulas: sums as signed terms, and polynomials in which terms cancel."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import reduce
from typing import Any

from qnumcheck.repairs.formulas.terms import (
    ONE,
    ZERO,
    Formula,
    number,
    operands,
    pattern,
    replaced,
    size,
)

Summand = tuple[Fraction, Formula]
#: The coefficient of each product of powers.
_Polynomial = dict[frozenset[tuple[Formula, int]], Fraction]
_MOST_POWER, _MOST_TERMS = 4, 64


def rational(formula: Formula) -> Fraction | None:
    return formula[1] if formula[0] == "number" and isinstance(formula[1], Fraction) else None


def coefficient(formula: Formula) -> Summand:
    """Split a product into its rational factor and the rest."""
    if (value := rational(formula)) is not None:
        return value, ONE
    if formula[0] == "neg":
        factor, rest = coefficient(formula[1])
        return -factor, rest
    if formula[0] in ("*", "/"):
        (a, left), (b, right) = map(coefficient, operands(formula))
        if formula[0] == "*":
            return a * b, left if right == ONE else right if left == ONE else ("*", left, right)
        if b:
            return a / b, left if right == ONE else ("/", left, right)
    return Fraction(1), formula


def summands(formula: Formula) -> list[Summand]:
    factor, rest = coefficient(formula)
    if rest[0] not in ("+", "-"):
        return [(factor, rest)]
    signs = (factor, factor if rest[0] == "+" else -factor)
    return [(s * c, x) for s, side in zip(signs, rest[1:], strict=True) for c, x in summands(side)]


def scaled(factor: Fraction, formula: Formula) -> Formula:
    """Write a multiple as a person would: ``-x``, ``x / 2``, ``2 / x``."""
    own, rest = coefficient(formula)
    factor *= own
    if rest == ONE or not factor:
        return number(factor)
    if factor.denominator > 99 and Fraction(str(float(factor))) == factor:
        return ("*", number(factor), rest)
    if factor.denominator > 1:
        return ("/", scaled(Fraction(factor.numerator), rest), number(factor.denominator))
    if factor == 1:
        return rest
    if factor == -1 and rest[0] == "where":
        return (*rest[:2], *(total((-c, x) for c, x in summands(side)) for side in rest[2:]))
    if rest[0] in ("*", "/"):
        return (rest[0], scaled(factor, rest[1]), rest[2])
    return ("neg", rest) if factor == -1 else ("*", number(factor), rest)


def total(terms: Iterable[Summand]) -> Formula:
    kept = [term for term in terms if term[0]]
    if not kept:
        return ZERO
    found = scaled(*kept.pop(next((i for i, (c, _) in enumerate(kept) if c > 0), 0)))
    for factor, rest in kept:
        found = ("+" if factor > 0 else "-", found, scaled(abs(factor), rest))
    return found


def expanded(formula: Formula) -> Formula:
    """Multiply out and collect, so that what cancels is gone before anything is rounded."""

    def product(powers: Iterable[tuple[Formula, int]]) -> Formula:
        factors = [x if n == 1 else ("**", x, number(n)) for x, n in sorted(powers, key=repr)]
        return reduce(lambda a, b: ("*", a, b), factors) if factors else ONE

    terms = []
    for powers, factor in _polynomial(formula).items():
        above = product((x, n) for x, n in powers if n > 0)
        below = product((x, -n) for x, n in powers if n < 0)
        terms.append((factor, above if below == ONE else ("/", above, below)))
    return total(terms)


def _polynomial(formula: Formula) -> _Polynomial:
    if (value := rational(formula)) is not None:
        return {frozenset(): value} if value else {}
    match formula:
        case ("neg", x):
            return {powers: -factor for powers, factor in _polynomial(x).items()}
        case ("-", a, b):
            return _polynomial(("+", a, ("neg", b)))
        case ("+", a, b):
            return _collected([*_polynomial(a).items(), *_polynomial(b).items()])
        case ("**", ("sqrt", x), ("number", 2)):
            return _polynomial(x)
        case ("**", x, ("number", n)) if n in range(2, _MOST_POWER + 1):
            return _polynomial(reduce(lambda a, b: ("*", a, b), [x] * int(n)))
        case ("*" | "/" as operator, a, b):
            left, right = _polynomial(a), _polynomial(b)
            if operator == "/":
                single = right if len(right) == 1 else {frozenset({(b, 1)}): Fraction(1)}
                right = {frozenset((x, -n) for x, n in p): 1 / c for p, c in single.items()}
            if len(left) * len(right) <= _MOST_TERMS:
                return _collected(
                    (frozenset(_collected([*p, *q]).items()), c * d)
                    for p, c in left.items()
                    for q, d in right.items()
                )
    return {frozenset({(formula, 1)}): Fraction(1)}


def _collected(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    sums = Counter[Any]()
    for key, amount in pairs:
        sums[key] += amount
    return {key: amount for key, amount in sums.items() if amount}


def filled(template: str, names: Mapping[Formula, Formula]) -> Formula:
    """Fill in a template, and work out its three helpers.

    ``expand(x)`` multiplies out, ``tidy(x)`` does so if that is shorter, and ``kept(options)``
    keeps the axes that a reduction removes.
    """

    def fill(form: Formula) -> Formula:
        if not operands(form):
            return replaced(form, names)
        made = (form[0], *map(fill, operands(form)))
        match made:
            case ("expand", x):
                return expanded(x)
            case ("tidy", x):
                return min(x, expanded(x), key=size)
            case ("kept", (_, options)):
                return ("options", options and tuple({**dict(options), "keepdims": True}.items()))
            case ("where", (">", ("number", Fraction() as value), ("number", 0)), a, b):
                return tuple(a if value > 0 else b)
            case ("**", x, ("number", 1)):
                return tuple(x)
            case ("exp" | "cos" | "cosh", ("number", 0)):
                return ONE
            case ("abs" | "cos" | "cosh" as even, x) if coefficient(x)[0] < 0:
                return (even, scaled(Fraction(-1), x))
            case (">", x, ("number", 0)) if coefficient(x)[0] < 0:
                return ("<", scaled(Fraction(-1), x), ZERO)
            case ("+" | "-" as sign, a, b) if coefficient(b)[0] < 0:
                return ("-" if sign == "+" else "+", a, scaled(Fraction(-1), b))
            case ("neg", x):
                return scaled(Fraction(-1), x)
            case ("*" | "/", a, b) if "number" in (a[0], b[0]):
                return scaled(Fraction(1), made)
        return made

    return fill(pattern(template))
