"""The quotient forgets the signs of `x` and `y`, so the angle is off by π wherever `x` is negative,
and it is undefined where `x` is 0.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import is_literal, unscaled
from qnumcheck.lint.analysis.dtypes import seems_complex
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip_casts

HAZARD = HAZARDS["arctan-quotient"]


def check(term: Term) -> Iterator[Hit]:
    quotient = strip_casts(term.args[0])
    if unscaled(quotient).op != "div" or is_literal(quotient):
        return
    y, x = unscaled(quotient).args
    if x.number is None and bounds(x, term).low < 0:
        template = HAZARD.rewrites["atan(y / x)" if term.library == "math" else "arctan(y / x)"]
        is_whole = unscaled(quotient) is quotient and not seems_complex(quotient)
        yield Hit(term, rewrite(term, template, y=y, x=x) if is_whole else None)


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("arctan",),
    fix="unsafe",
    default=False,
    bad="azimuth = np.arctan(y / x)",
    good="azimuth = np.arctan2(y, x)",
    witness=Witness(
        setup="x, y = -0.8, 0.6",
        risky="np.arctan(y / x)",
        better="np.arctan2(y, x)",
        exact="mp.atan2(y, x)",
    ),
)
