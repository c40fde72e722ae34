"""The shape of a formula, whatever the order of its operands and the wrappers around them."""

import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from qnumcheck.lint.reading.operations import ELEMENTARY, PRODUCTS
from qnumcheck.lint.terms import Term, consumers, parts, same, strip, strip_casts

# Operations that move, copy or select the values of their first operand and change none.
REARRANGING = frozenset(
    {"index", "each", "copy", "flatten", "reshape", "squeeze", "expand_dims", "sort", "flip"}
    | {"transpose", "stop_gradient", "diag", "diagonal"}
)
_VIEWS = REARRANGING | {"cast", "real"}
# A product or sum with more parts than this is looked at no further.
_MOST_PARTS = 24


def strip_views(term: Term, *more: str) -> Term:
    """Look through casts, real parts, indexing and reshaping, and any more operations."""
    return strip(term, _VIEWS.union(more) if more else _VIEWS)


def uses_past(term: Term, *ops: str) -> list[Term]:
    """Return what uses a value in the end, looking past these operations."""
    return consumers(term, through=lambda use: use.op in ops)


def operand(term: Term, *ops: str) -> Term | None:
    """Return ``x`` if the term is one of these operations on ``x``, casts and copies aside."""
    inner = term if term.op in ops else strip_casts(term)
    return inner.args[0] if inner.op in ops and inner.args else None


def both_orders(term: Term, *ops: str) -> Iterator[tuple[Term, Term]]:
    """Yield the two operands of one of these operations, both ways round."""
    if term.op in ops and len(term.args) >= 2:
        yield term.args[0], term.args[1]
        yield term.args[1], term.args[0]


def unsigned(term: Term) -> tuple[int, Term]:
    """Split ``-x`` or ``-1 * x`` into a sign and ``x``."""
    if term.op == "neg":
        sign, inner = unsigned(term.args[0])
        return -sign, inner
    for factor, rest in both_orders(term, "mul"):
        if factor.number == -1:
            sign, inner = unsigned(rest)
            return -sign, inner
    return 1, term


def difference(term: Term) -> tuple[Term, Term] | None:
    """Return ``a`` and ``b`` from ``a - b``, ``-b + a`` or ``a + -b``."""
    if term.op == "sub":
        return term.args[0], term.args[1]
    for kept, other in both_orders(term, "add"):
        sign, taken = unsigned(other)
        if sign < 0 < unsigned(kept)[0]:
            return kept, taken
    return None


def one_minus(term: Term) -> Term | None:
    """Return ``x`` from ``1 - x``."""
    pair = difference(term)
    return pair[1] if pair and strip_casts(pair[0]).real == 1 else None


def one_plus(term: Term) -> Term | None:
    """Return ``x`` from ``1 + x``."""
    return next((x for one, x in both_orders(term, "add") if strip_casts(one).real == 1), None)


class GapToOne(NamedTuple):
    """``1 - value`` if ``one_first``, and else ``value - 1``."""

    value: Term
    one_first: bool


def gap_to_one(term: Term) -> GapToOne | None:
    if value := one_minus(term):
        return GapToOne(value, one_first=True)
    pair = difference(term)
    return GapToOne(pair[0], one_first=False) if pair and strip_casts(pair[1]).real == 1 else None


def scaled_gap(term: Term) -> Term | None:
    """Return ``x`` from ``c - c * x`` or ``c * x - c``."""
    pair = difference(term) or ()
    for scale, scaled in (pair, pair[::-1]) if pair else ():
        above, below = factors(scaled)
        for x in above:
            rest = [factor for factor in above if factor is not x]
            if len(rest) == 1 and not below and same(rest[0], scale):
                return x
            if not rest and len(below) == 1 and (scale.number or 0) * (below[0].number or 0) == 1:
                return x
    return None


def addends(term: Term) -> list[tuple[int, Term]]:
    """Return the parts of a sum, each with its sign."""
    found: list[tuple[int, Term]] = []
    pending = [(1, term)]
    while pending:
        sign, part = pending.pop()
        if part.op == "neg":
            pending.append((-sign, part.args[0]))
        elif part.op in ("add", "sub") and len(found) + len(pending) < _MOST_PARTS:
            pending += (sign if part.op == "add" else -sign, part.args[1]), (sign, part.args[0])
        else:
            found.append((sign, part))
    return found


class Factors(NamedTuple):
    """The factors above and below the line of a fraction. Signs are dropped."""

    above: list[Term]
    below: list[Term]

    @property
    def all(self) -> list[Term]:
        return self.above + self.below

    @property
    def variable(self) -> list[Term]:
        """The factors above the line that are not numbers."""
        return [factor for factor in self.above if factor.number is None]


def factors(term: Term) -> Factors:
    """Return the factors of a product or quotient. A square counts as two."""
    product = Factors([], [])
    pending = [(term, True)]
    while pending:
        part, above = pending.pop()
        is_small = len(product.all) + len(pending) < _MOST_PARTS
        if is_small and part.op in ("mul", "div", "square", "neg"):
            if part.op != "neg":
                pending.append((part.args[-1], above != (part.op == "div")))
            pending.append((part.args[0], above))
        elif part.op == "pow" and part.args[1].number == -1:
            pending.append((part.args[0], not above))
        else:
            (product.above if above else product.below).append(part)
    return product


def unscaled(term: Term) -> Term:
    """Look through multiplication and division by numbers, and through casts."""
    while True:
        term = strip_casts(term)
        variable = [arg for arg in term.args if arg.number is None]
        scales = term.op in ("mul", "neg") or (term.op == "div" and term.args[1].number is not None)
        if not scales or len(variable) != 1:
            return term
        term = variable[0]


def squared_modulus(term: Term) -> Term | None:
    """Return ``z`` from ``abs(z)**2``, ``z * conj(z)`` or ``z.real**2 + z.imag**2``."""
    term = strip(term, ("cast", "copy", "real"))
    if base := operand(term, "square"):
        return operand(base, "abs")
    for z, other in both_orders(term, "mul"):
        if (conjugated := operand(other, "conj")) and same(z, conjugated):
            return z
    for first, second in both_orders(term, "add"):
        match first, second:
            case Term("square", [Term("real", [z])]), Term("square", [Term("imag", [w])]):
                return z if same(z, w) else None
    return None


def fractional_power(term: Term) -> Term | None:
    """Return ``x`` from a root of it, or from a power whose exponent is not a whole number."""
    if term.op == "sqrt":
        return term.args[0]
    if term.op != "pow":
        return None
    base, exponent = term.args
    if exponent.real is not None:
        return base if exponent.real % 1 else None
    is_quotient = factors(exponent).below or any(
        factor.real is not None and factor.real % 1 for factor in factors(exponent).above
    )
    return base if is_quotient else None


def traced(term: Term) -> Term | None:
    """Return ``m`` from ``trace(m)``, ``diag(m).sum()`` or ``einsum("ii", m)``."""
    term = strip(term, ("cast", "copy", "real"))
    if term.op == "sum":
        return operand(strip(term.args[0], ("real",)), "diag", "diagonal")
    if term.op == "einsum" and re.fullmatch(r"(\w)\1(->)?", term.args[0].text):
        return term.args[-1]
    return operand(term, "trace")


def first_formed(term: Term, test: Callable[[Term], object]) -> bool:
    """Tell whether a product passes a test that neither of its operands passes alone."""
    return bool(test(term)) and not any(map(test, term.args))


def contains(term: Term, test: Callable[[Term], bool]) -> bool:
    """Tell whether a term or anything that it is computed from passes a test."""
    return any(map(test, parts(term)))


def number_or_default(term: Term) -> float | None:
    """Return a real value, also that of a parameter left at its default."""
    term = strip_casts(term)
    return term.keywords.get("default", term).real if term.op == "parameter" else term.real


def nearest_power_of_ten(size: float) -> float:
    """Round a threshold to the number that people write for it."""
    return float(f"1e{round(math.log10(size))}")


def is_literal(term: Term) -> bool:
    """Tell whether a value is a number, or an array of numbers written out."""
    term = strip_casts(term)
    return term.number is not None or (term.op == "sequence" and all(map(is_literal, term.args)))


def is_on_grid(term: Term) -> bool:
    """Recognise a value such as ``2 * k / n - 1``, made by arithmetic from a counter."""
    arithmetic = ("add", "sub", "mul", "div", "neg", "cast", "index")
    ends = [p for p in parts(term, lambda p: p.op in arithmetic) if p.op not in arithmetic]
    counts = any(end.op in ("arange", "linspace") or end.text in ("range", "count") for end in ends)
    is_computed = any(end.op in (*PRODUCTS, *ELEMENTARY, "abs", "vdot") for end in ends)
    return counts and not is_computed


def is_zero(term: Term) -> bool:
    term = strip_casts(term)
    if term.op == "sequence":
        return bool(term.args) and all(map(is_zero, term.args))
    if term.op == "sub" and term.args[1].op == "stop_gradient":
        return same(term.args[0], term.args[1].args[0])
    return term.number == 0 or term.op in ("zeros", "zeros_like")
