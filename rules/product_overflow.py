"""A product of many factors leaves the range of a float long before its logarithm is large: 150
halves vanish in single precision, 1,075 in double. So does the product under a geometric mean, and
so do `x**n`, `y**n` and `factorial(n)`, whose ratios are moderate.
"""

import re
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    addends,
    factors,
    first_formed,
    fractional_power,
    operand,
    strip_views,
)
from qnumcheck.lint.analysis.relevance import is_made_whole, outside_tests
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.operations import CONSTRUCTORS, LOGS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, same, strip, strip_casts

HAZARD = HAZARDS["product-overflow"]
# 20! is the largest factorial in 64 bits, and 20 ordinary factors stay in range.
_SMALL = 20


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    if term.op not in LOGS:
        if _is_geometric_mean(term) or first_formed(term, _is_ratio_of_huge_numbers):
            yield Hit(term)
        return
    if is_made_whole(term):
        return
    product = strip(term.args[0], ("abs", "real", "cast", "copy"))
    if product.op in ("prod", "det") and not _is_small(x := product.args[0]):
        template = HAZARD.rewrites[f"log(abs({product.op}(x)))"]
        # Without abs, the logarithm has a phase, or a NaN that tells of a negative product.
        is_modulus = term.args[0].op == "abs" and term.args[0].args[0] is product
        is_simple = term.op == "log" and not product.keywords and x.op not in ("sequence", "each")
        yield Hit(term, rewrite(term, template, product, x=x) if is_modulus and is_simple else None)


def _is_geometric_mean(term: Term) -> bool:
    """Recognise ``prod(x) ** (1 / n)``."""
    base = fractional_power(term) if term.op == "pow" and term.args[1].number is None else None
    found = [strip(factor, ("abs", "real", "cast")) for factor in factors(base).all] if base else []
    return any(part.op == "prod" and not _is_small(part.args[0]) for part in found)


def _is_ratio_of_huge_numbers(term: Term) -> bool:
    """Recognise ``x**n`` over ``factorial(n)``, or over ``y**n`` as ``n`` runs through a range."""
    if term.op == "pow":
        return False
    above, below = factors(term)
    exponents = _exponents(above)
    counts = [operand(strip(strip_casts(factor), ("sqrt",)), "factorial") for factor in below]
    shifted = (strip_views(part) for e in _exponents(below) for _, part in addends(e))
    counts += [n for n in shifted if n.op == "arange" or n.text == "range"]
    return any(
        n and not _is_small(n) and same(strip_views(n), strip_views(e))
        for n in counts
        for e in exponents
    )


def _exponents(powers: list[Term]) -> list[Term]:
    """Return the exponents of the powers that can leave the range, as that of -1 cannot."""
    found = (power for power in map(strip_casts, powers) if power.op == "pow")
    return [power.args[1] for power in found if abs(power.args[0].number or 0) != 1]


def _is_small(term: Term) -> bool:
    """Tell whether a count is small, or an array is a shape or has a small literal size."""
    if term.number is not None:
        return abs(term.number) <= _SMALL
    if term.op == "sequence":
        return len(term.args) <= _SMALL
    if any(re.search("shape|dims|size", name) for name in (term.text, *term.names)):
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
