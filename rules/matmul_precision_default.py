"""Unless told otherwise, JAX rounds the operands of a single-precision matrix product to bfloat16
on a TPU and to TF32 on a GPU. A circuit then loses three or four digits at every gate, though it is
accurate on a CPU. A matrix times a vector is not flagged, even if `vmap` batches it.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import REARRANGING
from qnumcheck.lint.analysis.products import (
    is_matrix_matrix,
    quantum_product_library,
    takes_default_precision,
)
from qnumcheck.lint.analysis.relevance import is_in_tests
from qnumcheck.lint.analysis.tags import multiplicands
from qnumcheck.lint.fixes.edits import add_argument, rewrite
from qnumcheck.lint.reading.operations import CLOSENESS, PRODUCTS
from qnumcheck.lint.reading.sources import Fix
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term

HAZARD = HAZARDS["matmul-precision-default"]


def check(term: Term) -> Iterator[Hit]:
    if (
        quantum_product_library(term) == "jax"
        and is_matrix_matrix(term)
        and not _loses_nothing(term)
        and not is_in_tests(term)
        and takes_default_precision(term)
        and not term.scope.module.project.matmul_default
    ):
        yield Hit(term, _with_highest_precision(term))


def _loses_nothing(product: Term) -> bool:
    """Recognise exact operands, and ``a @ z`` compared with ``z @ a``: both sides round alike."""
    exact = [_has_exact_entries(factor) for factor in multiplicands(product)]
    tests = [use.args for use in product.uses if use.op in (*CLOSENESS, "equal", "sub")]
    is_commutator = 0 < len(tests) == len(product.uses) and all(
        side.op == product.op for sides in tests for side in sides
    )
    return all(exact) or (any(exact) and is_commutator)


def _has_exact_entries(matrix: Term) -> bool:
    """Recognise a matrix of 0, ±1 and ±i, such as a Pauli string or a permutation."""
    if matrix.number is not None:
        return matrix.number in (0, 1, -1, 1j, -1j)
    if matrix.op in ("sequence", "kron"):
        return all(map(_has_exact_entries, matrix.args))
    if matrix.op == "where":
        return all(map(_has_exact_entries, matrix.args[1:]))
    keeps = matrix.op in (*REARRANGING, "cast", "conj", "adjoint", "neg")
    return matrix.op == "eye" or (keeps and _has_exact_entries(matrix.args[0]))


def _with_highest_precision(product: Term) -> Fix | None:
    if product.text == "reduce":
        return None
    if product.library == "jax":
        return add_argument(product, 'precision="highest"')
    template = HAZARD.rewrites.get(f"{product.op}(a, b)")
    return rewrite(product, template, a=product.args[0], b=product.args[1]) if template else None


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=PRODUCTS,
    fix="unsafe",
    bad="unitary = jnp.matmul(gate, unitary)",
    good='unitary = jnp.matmul(gate, unitary, precision="highest")',
    witness=Witness(
        note="100 turns of RY(0.3), with a TPU's rounding of the operands modelled in software.",
        setup="""
            def turned(operand_dtype):
                c, s = np.cos(0.15), np.sin(0.15)
                gate, unitary = np.float32([[c, -s], [s, c]]), np.eye(2, dtype=np.float32)
                for _ in range(100):
                    a, b = (m.astype(operand_dtype).astype(np.float32) for m in (gate, unitary))
                    unitary = a @ b
                return unitary[0, 0]
        """,
        risky="turned(jnp.bfloat16)",
        better="turned(np.float32)",
        exact="mp.cos(15)",
    ),
)
