"""The cosine of an angle below 1e-8 is exactly 1 in double precision, and below 2e-4 in single. The
error that a small over-rotation causes then comes out as zero. So does `1 - cos(x)**2`.
"""

import math
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import factors, gap_to_one, is_literal, is_on_grid, operand
from qnumcheck.lint.analysis.relevance import is_absorbed, is_moderate, outside_tests
from qnumcheck.lint.fixes.edits import restate
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term

HAZARD = HAZARDS["one-minus-cos"]


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    gap = gap_to_one(term)
    squared = gap and operand(gap.value, "square")
    if not gap or not (x := operand(squared or gap.value, "cos")):
        return
    if is_literal(x) or is_moderate(x, term) or is_absorbed(term):
        return
    if is_on_grid(x) and any(factor.number == math.pi for factor in factors(x).above):
        return  # Equal parts of a turn, as in a window function.
    if squared:
        yield Hit(term)
        return
    template = HAZARD.rewrites["1 - cos(x)" if gap.one_first else "cos(x) - 1"]
    fix = restate(term, template, gap.value, x)
    is_list = x.op in ("sequence", "each")  # A list has a cosine, but no half.
    yield Hit(term, None if is_list else fix)


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("sub", "add"),
    fix="safe",
    bad="error = 1 - np.cos(delta)",
    good="error = 2 * np.sin(delta / 2) ** 2",
    witness=Witness(
        setup="x = np.float32(1e-4)",
        risky="1 - np.cos(x)",
        better="2 * np.sin(x / 2) ** 2",
        exact="1 - mp.cos(float(x))",
    ),
)
