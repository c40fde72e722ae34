"""In the tail, where a readout error or a rare event lies, `erf` is ±1 to all its digits. Adding or
subtracting 1 then gives zero.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import gap_to_one, is_literal, one_plus, operand
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.analysis.relevance import is_absorbed, outside_tests
from qnumcheck.lint.fixes.edits import restate
from qnumcheck.lint.fixes.proofs import must_be_real
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term

HAZARD = HAZARDS["one-plus-erf"]


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    gap = gap_to_one(term)
    erf = gap.value if gap else one_plus(term)
    if not erf or not (x := operand(erf, "erf")) or is_literal(x) or is_absorbed(term):
        return
    low, high = bounds(x, term)
    if gap and high > 0:
        template = HAZARD.rewrites["1 - erf(x)" if gap.one_first else "erf(x) - 1"]
        yield Hit(term, restate(term, template, erf, x))
    elif not gap and low < 0:
        # An unsigned integer has no negative.
        fix = restate(term, HAZARD.rewrites["1 + erf(x)"], erf, x)
        yield Hit(term, fix, is_safe=erf.library == "math" or must_be_real(x) or x.op == "div")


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
