"""The cosine of an angle below 1e-8 is exactly 1 in double precision, and below 2e-4 in single. The
error that a small over-rotation causes then comes out as zero. So does `1 - cos(x)**2`, and
`1 - sin(x)**2` near a quarter turn.
"""

import math
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    factors,
    gap_to_one,
    is_on_grid,
    operand,
    scaled_gap,
)
from qnumcheck.lint.analysis.dtypes import is_complex
from qnumcheck.lint.analysis.evidence import loses_digits
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.fixes.edits import restate
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip

HAZARD = HAZARDS["one-minus-cos"]


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    gap = gap_to_one(term)
    value = gap.value if gap else scaled_gap(term)
    if not value:
        return
    wave = strip(value, ("cast", "copy", "abs", "square", "pow"))
    # Near a quarter turn the sine is 1 too, but nobody takes 1 - sin(x) there.
    if wave.op != "cos" and not (wave.op == "sin" and operand(value, "square")):
        return
    [x] = wave.args
    if is_complex(wave) or not loses_digits(term, x if wave.op == "cos" else value):
        return
    if any(factor.op == "arccos" for factor in factors(x).above):
        return  # An angle that comes from a cosine has no more digits than that had.
    if any(factor.number == math.pi for factor in factors(x).above) and (
        is_on_grid(x) or any(factor.number is None for factor in factors(x).below)
    ):
        return  # Parts of a turn, as in a window function or a ramp.
    if not gap or not operand(value, "cos"):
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
