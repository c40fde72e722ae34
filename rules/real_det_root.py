"""X, Z, H, CNOT and SWAP are often stored as real arrays, and each has determinant -1. A real root
of a negative number is NaN, so code that removes a global phase fails on the commonest gates.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import REARRANGING, factors, fractional_power, uses_past
from qnumcheck.lint.analysis.dtypes import asked_dtype, is_complex, is_real
from qnumcheck.lint.analysis.evidence import free_inputs
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, same, strip


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    base = fractional_power(term)
    if not base or is_complex(term) or bounds(base, term).low >= 0:
        return
    # ``det(m).real`` is not looked through: it is how a positive definite complex m is treated.
    found = (strip(factor, (*REARRANGING, "cast")) for factor in factors(base).all)
    determinants = [factor for factor in found if factor.op == "det"]
    if any(
        _may_be_real_and_negative(det.args[0]) for det in determinants if _is_of_gate(det, term)
    ):
        yield Hit(term, None if term.library == "math" else rewrite(base, "{x} + 0j", x=base))


def _is_of_gate(det: Term, root: Term) -> bool:
    """A gate is known by its name, or by being scaled with the root, as no covariance is."""
    [matrix] = det.args
    uses = uses_past(root, "cast", "copy")
    scaled = (arg for use in uses if use.op in ("mul", "div") for arg in use.args)
    return has(matrix, Tag.GATE) or any(same(arg, matrix) for arg in scaled)


def _may_be_real_and_negative(matrix: Term) -> bool:
    """A caller may pass a real gate. What an object holds or a backend casts is likely complex."""
    is_cast = matrix.text == "cast" or (matrix.op == "cast" and matrix.option("dtype"))
    is_open = is_cast and not asked_dtype(matrix)
    is_passed = any(given.op != "attribute" for given in free_inputs(matrix))
    may_be_real = is_real(matrix) or (is_passed and not is_open)
    return may_be_real and not has(matrix, Tag.COVARIANCE, Tag.DENSITY)


RULE = Rule(
    hazard=HAZARDS["real-det-root"],
    reason=__doc__,
    check=check,
    on=("sqrt", "pow"),
    fix="unsafe",
    bad="special = u / np.linalg.det(u) ** (1 / len(u))",
    good="special = u / complex(np.linalg.det(u)) ** (1 / len(u))",
    witness=Witness(
        setup="x = np.array([[0.0, 1.0], [1.0, 0.0]])",
        risky="np.linalg.det(x) ** -0.5",
        better="complex(np.linalg.det(x)) ** -0.5",
        exact="mp.power(-1, -0.5)",
    ),
)
