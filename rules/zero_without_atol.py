"""`math.isclose` and `assert_allclose` have only a relative tolerance by default. Relative to zero
that is no tolerance at all, so any rounding error fails.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import is_zero
from qnumcheck.lint.analysis.closeness import closeness
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    test = closeness(term)
    if test and not test.has_atol and test.atol == 0 and any(map(is_zero, test.values)):
        yield Hit(term)


RULE = Rule(
    hazard=HAZARDS["zero-without-atol"],
    reason=__doc__,
    check=check,
    on=("isclose", "assert_allclose"),
    default=False,
    bad="np.testing.assert_allclose(expectation, 0)",
    good="np.testing.assert_allclose(expectation, 0, atol=1e-12)",
    witness=Witness(
        risky="math.isclose(math.cos(math.pi / 2), 0)",
        better="math.isclose(math.cos(math.pi / 2), 0, abs_tol=1e-12)",
        exact="mp.cospi(0.5) == 0",
    ),
)
