"""Floats near 1 are about 8e-3 apart in bfloat16, 1e-3 in float16, 1e-7 in single precision and
2e-16 in double. A smaller tolerance asks for equality to the last bit, which holds or fails by luck
and changes with the machine.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import is_zero, nearest_power_of_ten
from qnumcheck.lint.analysis.closeness import closeness, is_order_one
from qnumcheck.lint.analysis.dtypes import common_precision
from qnumcheck.lint.reading.operations import CLOSENESS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip_casts


def check(term: Term) -> Iterator[Hit]:
    test = closeness(term)
    if not test or test.slack is None or any(map(is_zero, test.values)):
        return
    values = list(filter(is_order_one, test.values))
    # Widening a result, as float(norm) does, brings back none of its digits.
    held = common_precision([*values, *map(strip_casts, values)])
    is_below = held and test.slack < min(held.eps, nearest_power_of_ten(held.eps))
    if is_below and (test.slack or term.option("rtol")):
        yield Hit(term)


RULE = Rule(
    hazard=HAZARDS["tolerance-below-resolution"],
    reason=__doc__,
    check=check,
    on=(*CLOSENESS, "less", "less_equal"),
    beats=("QNC501",),
    bad="""
        psi = np.asarray(amplitudes, dtype=np.complex64)
        assert abs(np.linalg.norm(psi) - 1) < 1e-10
    """,
    good="""
        psi = np.asarray(amplitudes, dtype=np.complex64)
        assert abs(np.linalg.norm(psi) - 1) < 100 * np.finfo(psi.dtype).eps
    """,
    witness=Witness(
        note="Whether |+⟩ is normalised.",
        setup="gap = abs(np.sum(np.full(2, np.sqrt(0.5), np.float32) ** 2) - 1)",
        risky="gap < 1e-10",
        better="gap < 100 * np.finfo(np.float32).eps",
        exact="mp.almosteq(2 * mp.sqrt(0.5) ** 2, 1)",
    ),
)
