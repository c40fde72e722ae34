"""When the spread is small beside the mean, as for the energy of a nearly converged state, the two
moments agree in most of their digits. Their difference is then noise, and can be negative.
"""

import re
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    both_orders,
    contains,
    difference,
    factors,
    is_literal,
    operand,
    squared_modulus,
)
from qnumcheck.lint.analysis.naming import Tag, tags_of_name
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has, is_named, multiplicands
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.operations import PRODUCTS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, same, strip, strip_casts

HAZARD = HAZARDS["variance-by-moments"]
_AVERAGES = ("mean", "sum", "average", "trace", "vdot", "inner", "norm", *PRODUCTS)
_SQUARES = r"sq(?!rt)|second|^ss$|[a-z]_?2($|_)"
_TRANSPARENT = ("mul", "div", "conj", "adjoint", "transpose", "real", "abs", "cast", "copy", "each")


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    if not (pair := difference(term)):
        return
    second = strip_casts(pair[0])
    first = _squared(pair[1])
    if first and _are_running_moments(strip(first, ("abs",)), second):
        yield Hit(term)
        return
    if not first or not all(contains(m, _is_average) for m in (first, second)):
        return
    quantity = _extra_factor(_ingredients(second), _ingredients(first))
    if quantity and not is_literal(quantity) and not _is_centred(quantity):
        are_means = pair[1].op == "square" and _are_plain_means(first, second)
        template = HAZARD.rewrites["mean(x ** 2) - mean(x) ** 2"]
        yield Hit(term, rewrite(term, template, first, x=first.args[0]) if are_means else None)


def _squared(term: Term) -> Term | None:
    """Return ``m`` from ``m**2``, ``abs(m)**2`` or ``n * m**2``."""
    term = strip(term, ("div", "abs", "real"))
    squares = [square for _, square in both_orders(term, "mul") if square.op == "square"]
    return squared_modulus(term) or operand(squares[0] if squares else term, "square")


def _are_running_moments(first: Term, second: Term) -> bool:
    """Recognise a sum and a sum of squares that were taken in a loop, or out of sight."""
    if first.op == second.op == "div" and not same(first.args[1], second.args[1]):
        return False
    total = strip(first, ("div", "cast"))
    unseen = ("attribute", "parameter", "unknown", "carried", "index", "add")
    found = factors(strip(second, ("div", "cast"))).variable
    for squares in found:
        if squares.op in unseen and not same(total, squares) and found.count(squares) == 1:
            if _sums_squares(squares) or _is_named_as_square_of(squares, total):
                return True
            is_mean = first.op == "div" or has(first, Tag.AVERAGE)
            if is_mean and (is_named(squares, _SQUARES) or is_named(second, _SQUARES)):
                return True
    return False


def _sums_squares(total: Term) -> bool:
    """Recognise a variable or an attribute that grows by ``+= x**2``."""
    if total.op == "attribute":
        grows = rf"\.{total.text} \+= (.+ ?\*\* ?2|\w+\.square\(.+|(\w+) ?\* ?\2)$"
        return bool(re.search(grows, total.scope.module.text, re.M))
    return any(a.op == "carried" and b.op == "square" for a, b in both_orders(total, "add"))


def _is_named_as_square_of(squares: Term, total: Term) -> bool:
    """Recognise ``total_sq`` beside ``total``, and ``m2`` beside ``m1``."""
    stems = {re.sub(r"_?(2|sq|sqr|squared?|squares)$", "", name) for name in squares.names}
    stems |= {
        name[:-1] + "1" for name in squares.names if re.fullmatch("(m|mu|s|sum|moment)_?2", name)
    }
    return not stems.difference(squares.names).isdisjoint(total.names)


def _are_plain_means(first: Term, second: Term) -> bool:
    """Recognise ``mean(x)`` and ``mean(x**2)``, with no weights and no axis."""
    if not first.op == second.op == "mean" or first.keywords or second.keywords:
        return False
    return second.args[0].op == "square" and same(second.args[0].args[0], first.args[0])


def _is_average(term: Term) -> bool:
    return term.op in _AVERAGES or (term.op == "call" and Tag.AVERAGE in tags_of_name(term.text))


def _ingredients(moment: Term, depth: int = 8) -> list[Term]:
    """Return what a moment multiplies: ``⟨ψ|H·H|ψ⟩`` has ψ twice and H twice."""
    is_matrix_square = moment.op == "matrix_power" and moment.args[1].number == 2
    if depth and (moment.op == "square" or is_matrix_square):
        return 2 * _ingredients(moment.args[0], depth - 1)
    if moment.op == "index" and moment.args[1].op == "unknown":
        return [moment.args[0]]
    operands = multiplicands(moment) if moment.op == "einsum" else moment.args
    if (moment.op in _TRANSPARENT or _is_average(moment)) and operands and depth:
        weights = filter(None, [moment.option("weights")])
        return [leaf for part in (*operands, *weights) for leaf in _ingredients(part, depth - 1)]
    return [moment]


def _extra_factor(second: list[Term], first: list[Term]) -> Term | None:
    """Return the quantity that the second moment has once more than the first."""
    rest = list(second)
    for factor in first:
        twin = next((other for other in rest if same(other, factor)), None)
        if twin is None:
            return None
        rest.remove(twin)
    is_repeat = rest and all(any(same(extra, factor) for factor in first) for extra in rest)
    return rest[0] if is_repeat and len(rest) < max(2, len(first)) else None


def _is_centred(quantity: Term) -> bool:
    pair = difference(quantity)
    return pair is not None and contains(pair[1], _is_average)


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("sub", "add"),
    fix="unsafe",
    bad="variance = np.mean(energies**2) - np.mean(energies) ** 2",
    good="variance = np.mean((energies - np.mean(energies)) ** 2)",
    witness=Witness(
        setup="""
            e = np.float32([-100.01, -100, -99.97])
            values = [mp.mpf(float(x)) for x in e]
        """,
        risky="np.mean(e**2) - np.mean(e) ** 2",
        better="np.mean((e - np.mean(e)) ** 2)",
        exact="mp.fdot(values, values) / 3 - (mp.fsum(values) / 3) ** 2",
    ),
)
