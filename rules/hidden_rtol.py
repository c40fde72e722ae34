"""The test is `abs(a - b) <= atol + rtol * abs(b)`, and `rtol` has a default: 1e-5 in `allclose`.
Beside it a tight `atol` has no effect on values near 1, so the check is far looser than it reads.
`atol=0` asks for a purely relative test, and is not flagged. Nor is a matrix that is mostly zeros,
which are what `atol` is for. In a file of tests, one side must be a number that is written out, or
a norm, a trace or an overlap.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import is_literal, is_zero, unscaled
from qnumcheck.lint.analysis.closeness import closeness, is_order_one
from qnumcheck.lint.analysis.relevance import is_in_tests
from qnumcheck.lint.fixes.edits import add_argument
from qnumcheck.lint.reading.operations import CLOSENESS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip, strip_casts


def check(term: Term) -> Iterator[Hit]:
    # A helper's tolerance is its own affair: it would be reported again at each of its calls.
    test = None if term.scope.caller else closeness(term)
    if not test or test.has_rtol or not test.has_atol or any(map(is_zero, test.values)):
        return
    if any(map(_is_mostly_zero, test.values)):
        return
    if is_in_tests(term) and not any(is_literal(v) or is_order_one(v) for v in test.values):
        return
    # The margin lets 1e-9 count as a hundredth of 1e-7, which in floats it is not quite.
    if test.rtol and test.atol and test.atol <= test.rtol / 99.999:
        is_scalar = term.library in ("math", "cmath")
        yield Hit(term, add_argument(term, "rel_tol=0" if is_scalar else "rtol=0"))


def _is_mostly_zero(value: Term) -> bool:
    matrix = strip(unscaled(value), ("reshape", "transpose", "stored", "flip"))
    if matrix.op == "sequence" and is_literal(matrix):
        entries = [
            entry for row in matrix.args for entry in (row.args if row.op == "sequence" else [row])
        ]
        return 0 < len(entries) <= 2 * sum(map(is_zero, entries))
    if (matrix.op == "index" or matrix.text == "roll") and matrix.args:
        return strip_casts(matrix.args[0]).op == "eye"
    is_sparse = value.text in ("toarray", "todense", "to_dense", "triu", "tril", "block_diag")
    return is_sparse or matrix.op in ("eye", "kron", "zeros", "diag")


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
