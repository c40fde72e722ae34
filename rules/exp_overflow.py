"""`exp` overflows past 88 in single precision and 709 in double, and vanishes below their
negatives. A ratio or logarithm of sums is then NaN or infinite, although the true value is
moderate. Thermal weights reach that range at low temperature, also as `expm` over its trace.
"""

import itertools
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    addends,
    contains,
    factors,
    is_literal,
    one_plus,
    strip_views,
    traced,
)
from qnumcheck.lint.analysis.dtypes import is_complex, is_integer, seems_complex
from qnumcheck.lint.analysis.evidence import free_inputs
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has, is_named, multiplicands
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.operations import LOGS
from qnumcheck.lint.reading.sources import Fix
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts, same, strip_casts

HAZARD = HAZARDS["exp-overflow"]
_LARGEST = 88


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    inner = term.args[0] if term.op == "log1p" else one_plus(term.args[0])
    if term.op != "div" and inner and _may_overflow(exp := strip_casts(inner), may_vanish=True):
        fix = rewrite(term, HAZARD.rewrites["log(1 + exp(x))"], x=exp.args[0])
        yield Hit(term, fix if term.op in ("log", "log1p") and not seems_complex(exp) else None)
        return
    for total in factors(term.args[1] if term.op == "div" else term.args[0]).above:
        if matrix := traced(total):
            if any(_may_overflow(part) for part in _matrix_factors(matrix)):
                yield Hit(term)
        elif exps := [exp for exp in _summed(strip_views(total)) if _may_overflow(exp)]:
            yield Hit(exps[0], _shifted(exps[0], term))


def _matrix_factors(matrix: Term) -> list[Term]:
    """Return the matrix, or what is multiplied in ``(v * exp(x)) @ v†``."""
    found = (
        factor for part in multiplicands(strip_casts(matrix)) for factor in factors(part).above
    )
    return [strip_views(factor) for factor in found]


def _shifted(exp: Term, ratio: Term) -> Fix | None:
    """Subtract the largest exponent, if the weights go only into their own normalisation."""
    [x] = exp.args
    if ratio.op != "div" or x.op in ("sequence", "each") or seems_complex(x):
        return None
    weights, total = ratio.args
    # Along an axis, one shift for all would let whole rows vanish.
    is_plain_sum = total.op == "sum" and total.args[0].origin is exp.origin and not total.keywords
    is_private = weights.origin is exp.origin and (len(exp.uses), len(total.uses)) == (2, 1)
    return rewrite(x, "{x} - {x}.max()", x=x) if is_plain_sum and is_private else None


def _summed(total: Term) -> list[Term]:
    """Return the factors of what a sum adds up."""
    if total.op in ("sum", "mean"):
        return [strip_views(factor) for factor in factors(strip_views(total.args[0])).above]
    terms = [strip_views(part) for _, part in addends(total)]
    return terms if len(terms) > 1 and all(part.op == "exp" for part in terms) else []


def _may_overflow(exp: Term, may_vanish: bool = False) -> bool:
    """``may_vanish`` is for an exponential that is added to 1."""
    if exp.op not in ("exp", "expm") or is_complex(exp) or is_literal(exponent := exp.args[0]):
        return False
    low, high = bounds(exponent, exp)
    is_in_range = high <= _LARGEST and (may_vanish or low >= -_LARGEST)
    if is_in_range or high <= 0 or _is_gaussian(exponent) or exponent.text == "log_softmax":
        return False
    return _may_be_large(exponent) and not (_is_ladder(exponent) or _is_shifted(exponent))


def _may_be_large(exponent: Term) -> bool:
    """Look for a scale that the caller chooses, a large one, or logarithms to begin with."""
    above = factors(exponent).above
    has_scale = any(abs(f.number or 0) >= 10 or is_named(f, "(^|_)log") for f in above)
    return has_scale or not all(map(is_integer, free_inputs(exponent)))


def _is_ladder(exponent: Term) -> bool:
    """Recognise ``-beta * arange(n)``, which starts at 0 and falls."""
    levels = map(strip_views, factors(exponent).above)
    counts = any(level.op == "arange" and bounds(level, level).low == 0 for level in levels)
    return counts and contains(exponent, lambda part: part.op == "neg")


def _is_shifted(exponent: Term) -> bool:
    shifts = (side for part in parts(exponent) if part.op in ("sub", "add") for side in part.args)
    return any(contains(shift, _is_extreme) for shift in shifts)


def _is_extreme(term: Term) -> bool:
    if term.op == "index":
        return term.args[1].number in (0, -1) and has(term, Tag.EIGENVALUES)
    extremes = ("amax", "amin", "maximum", "minimum", "eye")  # A multiple of the identity shifts.
    return term.op in extremes or is_named(term, "max|min(?!us|al)|ground|logsumexp")


def _is_gaussian(exponent: Term) -> bool:
    """Recognise ``-x**2``, whatever its width."""
    above = factors(exponent).variable
    has_square = any(same(a, b) for a, b in itertools.combinations(above, 2))
    return has_square and contains(exponent, lambda part: part.op == "neg")


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("div", "log1p", *LOGS),
    beats=("QNC606",),
    fix="unsafe",
    bad="""
        weights = np.exp(-beta * energies)
        gibbs = weights / weights.sum()
    """,
    good="""
        weights = np.exp(-beta * (energies - energies.min()))
        gibbs = weights / weights.sum()
    """,
    witness=Witness(
        setup="""
            def ground_weight(exponents):
                return np.exp(exponents[0]) / np.exp(exponents).sum()

            exponents = np.float32([100, 99])
        """,
        risky="ground_weight(exponents)",
        better="ground_weight(exponents - exponents.max())",
        exact="1 / (1 + mp.exp(-1))",
    ),
)
