"""In the tail, where a readout error or a rare event lies, `erf` is ±1 to all its digits. Adding or
subtracting 1 then gives zero. `1 + erf(x)` is mostly a distribution function that is read near its
middle, so it is flagged only with a minus sign in `x`.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import gap_to_one, is_literal, one_plus, operand
from qnumcheck.lint.analysis.evidence import needs_digits
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.fixes.edits import restate
from qnumcheck.lint.fixes.proofs import must_be_real
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts

HAZARD = HAZARDS["one-plus-erf"]


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    gap = gap_to_one(term)
    erf = gap.value if gap else one_plus(term)
    if not erf or not (x := operand(erf, "erf")) or is_literal(x) or not needs_digits(term):
        return
    low, high = bounds(x, term)
    if gap and high > 0:
        template = HAZARD.rewrites["1 - erf(x)" if gap.one_first else "erf(x) - 1"]
        yield Hit(term, restate(term, template, erf, x))
    elif not gap and low < 0 and (high <= 0 or _is_negated(x)):
        # An unsigned integer has no negative.
        fix = restate(term, HAZARD.rewrites["1 + erf(x)"], erf, x)
        yield Hit(term, fix, is_safe=erf.library == "math" or must_be_real(x) or x.op == "div")


def _is_negated(x: Term) -> bool:
    return any(part.op == "neg" for part in parts(x, lambda part: part.op in ("mul", "div")))


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("sub", "add"),
    fix="safe",
    bad="""
        import math

        error = (1 - math.erf(snr)) / 2
    """,
    good="""
        import math

        error = math.erfc(snr) / 2
    """,
    witness=Witness(
        risky="1 - math.erf(6)",
        better="math.erfc(6)",
        exact="1 - mp.erf(6)",
    ),
)
