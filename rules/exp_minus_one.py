"""For a small `x`, such as a gate time over T1, `exp(x)` is close to 1, and subtracting 1 leaves
only its last few digits.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import gap_to_one, operand, scaled_gap
from qnumcheck.lint.analysis.derivatives import derivative_order
from qnumcheck.lint.analysis.dtypes import seems_complex
from qnumcheck.lint.analysis.evidence import loses_digits
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.fixes.edits import restate
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term

HAZARD = HAZARDS["exp-minus-one"]


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    gap = gap_to_one(term)
    value = gap.value if gap else scaled_gap(term)
    if not value or not (x := operand(value, "exp")) or seems_complex(value):
        return
    if not loses_digits(term, x):
        return
    if not gap:
        yield Hit(term)
    else:
        template = HAZARD.rewrites["1 - exp(x)" if gap.one_first else "exp(x) - 1"]
        # JAX 0.10, torch and autograd take the slope of expm1 as expm1(x) + 1: 0 far below 0.
        fix = None if derivative_order(term) else restate(term, template, gap.value, x)
        yield Hit(term, fix, is_safe=gap.value.library in ("numpy", "math"))


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("sub", "add"),
    fix="safe",
    bad="decay = 1 - np.exp(-gate_time / t1)",
    good="decay = -np.expm1(-gate_time / t1)",
    witness=Witness(
        setup="x = np.float32(-1e-6)",
        risky="1 - np.exp(x)",
        better="-np.expm1(x)",
        exact="1 - mp.exp(float(x))",
    ),
)
