"""A computed norm, trace, overlap or sine is exact only by luck, so `==` on it depends on the
input, the order of a sum and the machine.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import both_orders, is_zero, strip_views
from qnumcheck.lint.analysis.closeness import is_order_one
from qnumcheck.lint.analysis.dtypes import is_integer
from qnumcheck.lint.reading.operations import TRIG
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip


def check(term: Term) -> Iterator[Hit]:
    for value, other in both_orders(term, term.op):
        is_computed = is_order_one(value) or strip(strip_views(value), ("abs", "square")).op in TRIG
        if is_computed and not is_integer(value) and not is_zero(other) and not other.is_none:
            yield Hit(term)


RULE = Rule(
    hazard=HAZARDS["float-equality"],
    reason=__doc__,
    check=check,
    on=("equal", "not_equal"),
    default=False,
    bad="is_normalised = np.linalg.norm(psi) == 1",
    good="is_normalised = abs(np.linalg.norm(psi) - 1) < 1e-12",
    witness=Witness(
        note="Whether |+⟩ is normalised.",
        setup="norm = np.sum(np.full(2, np.sqrt(0.5)) ** 2)",
        risky="norm == 1",
        better="abs(norm - 1) < 1e-12",
        exact="mp.almosteq(2 * mp.sqrt(0.5) ** 2, 1)",
    ),
)
