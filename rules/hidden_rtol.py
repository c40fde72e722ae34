"""The test is `abs(a - b) <= atol + rtol * abs(b)`, and `rtol` has a default: 1e-5 in `allclose`.
Beside it a tight `atol` has no effect on values near 1, so the check is far looser than it reads.
`atol=0` asks for a purely relative test, and is not flagged.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import is_zero
from qnumcheck.lint.analysis.closeness import closeness
from qnumcheck.lint.fixes.edits import add_argument
from qnumcheck.lint.reading.operations import CLOSENESS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    test = closeness(term)
    if not test or test.has_rtol or not test.has_atol or any(map(is_zero, test.values)):
        return
    # The margin lets 1e-9 count as a hundredth of 1e-7, which in floats it is not quite.
    if test.rtol and test.atol and test.atol <= test.rtol / 99.999:
        is_scalar = term.library in ("math", "cmath")
        yield Hit(term, add_argument(term, "rel_tol=0" if is_scalar else "rtol=0"))


RULE = Rule(
    hazard=HAZARDS["hidden-rtol"],
    reason=__doc__,
    check=check,
    on=CLOSENESS,
    fix="unsafe",
    bad="assert np.allclose(np.trace(rho), 1, atol=1e-10)",
    good="assert np.allclose(np.trace(rho), 1, atol=1e-10, rtol=0)",
    witness=Witness(
        risky="np.allclose(1 + 9e-6, 1, atol=1e-10)",
        better="np.allclose(1 + 9e-6, 1, atol=1e-10, rtol=0)",
        exact="abs(mp.mpf(1 + 9e-6) - 1) <= 1e-10",
    ),
)
