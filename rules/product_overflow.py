"""A product of many factors leaves the range of a float long before its logarithm is large: 150
halves vanish in single precision, 1,075 in double. So does the product under a geometric mean, and
so do `x**n`, `y**n` and `factorial(n)`, whose ratios are moderate.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    addends,
    both_orders,
    contains,
    factors,
    first_formed,
    fractional_power,
    one_plus,
    operand,
    strip_views,
    unscaled,
    uses_past,
)
from qnumcheck.lint.analysis.dtypes import is_integer
from qnumcheck.lint.analysis.evidence import is_made_whole, is_result
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has, is_named
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.operations import COMPARISONS, CONSTRUCTORS, LOGS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, same, strip, strip_casts

HAZARD = HAZARDS["product-overflow"]
# 20! is the largest factorial in 64 bits, and 20 ordinary factors stay in range.
_SMALL = 20


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    if term.op not in LOGS:
        is_ratio = first_formed(term, _is_ratio_of_huge_numbers)
        is_long = is_ratio and (is_result(term) or _runs_over_levels(term))
        is_heuristic = term.uses and all(use.op in COMPARISONS for use in term.uses)
        if is_long or (_is_geometric_mean(term) and not is_heuristic):
            yield Hit(term)
        return
    if is_made_whole(term):
        return
    product = strip(term.args[0], ("abs", "real", "cast", "copy"))
    if product.op in ("prod", "det") and _is_long_product(product):
        [x] = product.args
        template = HAZARD.rewrites[f"log(abs({product.op}(x)))"]
        # Without abs, the logarithm has a phase, or a NaN that tells of a negative product.
        is_modulus = term.args[0].op == "abs" and term.args[0].args[0] is product
        is_simple = term.op == "log" and not product.keywords and x.op not in ("sequence", "each")
        yield Hit(term, rewrite(term, template, product, x=x) if is_modulus and is_simple else None)
    elif (
        _is_long_product(product)
        or _is_float_factorial(product)
        or _is_long_product(unscaled(product))
    ):
        yield Hit(term)


def _is_long_product(term: Term) -> bool:
    """Recognise ``prod`` and ``det`` of what may be large, and a product that a loop builds."""
    if term.op == "mul":
        return any(
            a.op == "carried" and a.args[0].number == 1 and not is_integer(b)
            for a, b in both_orders(term, "mul")
        )
    if term.op == "call" and term.text == "reduce" and len(term.args) > 1:
        return term.args[0].text == "operator.mul" and not _is_small(term.args[1])
    if term.op == "det" and has(term.args[0], Tag.GATE):
        return False  # Its modulus is 1.
    return term.op in ("prod", "det") and not _is_small(term.args[0])


def _is_geometric_mean(term: Term) -> bool:
    """Recognise ``prod(x) ** (1 / n)``. The determinant of a gate stays near 1."""
    if term.op != "pow" or not any(0 < (f.real or 0) <= 1 for f in factors(term.args[1]).above):
        return False
    base = fractional_power(term) if term.args[1].number is None else None
    found = [strip(f, ("abs", "real", "cast")) for f in (base, *factors(base).all)] if base else []
    return any(part.op != "det" and _is_long_product(part) for part in found)


def _is_ratio_of_huge_numbers(term: Term) -> bool:
    """Recognise ``x**n`` over ``factorial(n)``, ``(1 + x)**n`` or a range of ``y**n``."""
    if term.op == "pow":
        return False
    above, below = ([strip_casts(factor) for factor in side] for side in factors(term))
    powers = [p for p in above if p.op == "pow" and abs(p.args[0].number or 0) != 1]
    inverse = [p for p in powers if all(sign < 0 for sign, _ in addends(p.args[1]))]
    divisors = [p for p in below if p.op == "pow" and abs(p.args[0].number or 0) != 1] + inverse
    for power in (p for p in powers if p not in inverse):
        base, exponent = power.args[0], strip_views(unscaled(power.args[1]))
        counts = [_factorial_of(strip(factor, ("sqrt",))) for factor in below]
        for divisor in divisors:
            is_thermal = (x := one_plus(divisor.args[0])) and same(x, base)
            shifted = (strip_views(unscaled(part)) for _, part in addends(divisor.args[1]))
            counts += [n for n in shifted if is_thermal or n.op == "arange" or n.text == "range"]
        if any(n and not _is_small(n) and same(strip_views(n), exponent) for n in counts):
            return True
    return False


def _runs_over_levels(ratio: Term) -> bool:
    """Tell Fock amplitudes and populations, which run to a cutoff, from a short Taylor series."""
    scaled = (
        factor
        for term in (ratio, *uses_past(ratio, "each", "cast"))
        for factor in factors(term).all
    )
    found = [strip_casts(factor) for factor in scaled]
    is_thermal = any(f.op == "pow" and one_plus(f.args[0]) for f in found)
    is_normalised = is_thermal or any(f.op in ("sqrt", "exp") for f in found)
    return is_normalised or contains(ratio, _is_cutoff)


def _is_cutoff(term: Term) -> bool:
    is_long = term.text == "range" and any((end.real or 0) > _SMALL for end in term.args)
    return is_long or term.op == "arange" or is_named(term, "(?i)cutoff|trunc|fock|photon|level")


def _is_float_factorial(term: Term) -> bool:
    """Python's own factorial is exact, and so is its logarithm."""
    return term.op in ("gamma", "factorial") and term.library == "scipy" and not _is_small(term)


def _factorial_of(term: Term) -> Term | None:
    """Return ``n`` from ``factorial(n)`` or ``gamma(n + 1)``."""
    shifted = operand(term, "gamma")
    return one_plus(shifted) if shifted else operand(term, "factorial")


def _is_small(term: Term) -> bool:
    """Tell whether a count is small, or an array is a shape or has a small literal size."""
    if term.number is not None:
        return abs(term.number) <= _SMALL
    if term.op == "sequence":
        return len(term.args) <= _SMALL
    if is_named(term, "shape|dims|size"):
        return True
    if term.op in CONSTRUCTORS or term.text == "range":
        size = term.option("shape", "size")
        lengths = (size.args if size.op == "sequence" else [size]) if size else term.args
        return bool(lengths) and all(n.real is not None and _is_small(n) for n in lengths)
    if term.op == "index":
        end = term.args[1].option("upper")
        return bool(end and 0 < (end.real or 0) <= _SMALL) or _is_small(term.args[0])
    arrays = [arg for arg in term.args if arg.number is None]
    return term.op != "call" and term.depth < 12 and bool(arrays) and all(map(_is_small, arrays))


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=(*LOGS, "div", "mul", "pow"),
    fix="unsafe",
    bad="log_likelihood = np.log(np.prod(probabilities))",
    good="log_likelihood = np.sum(np.log(probabilities))",
    witness=Witness(
        setup="halves = np.full(1100, 0.5)",
        risky="np.log(np.prod(halves))",
        better="np.sum(np.log(halves))",
        exact="-1100 * mp.log(2)",
    ),
)
