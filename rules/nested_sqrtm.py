"""For a state of low rank the inner product has eigenvalues that should be 0 and are about eps. The
outer root lifts them to 1e-8, so half of the fidelity's digits are lost. The singular values of
`√ρ·√σ` give the same sum without that root. The root of a state of exactly low rank, as here, must
also drop its own noise. A nearly pure state's small eigenvalues are real, and dropping them loses
digits: cut only its negative ones.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import contains, factors, strip_views
from qnumcheck.lint.analysis.guards import unclamped
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.reading.operations import PRODUCTS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    inner = strip_views(term.args[0])
    if term.op == "sqrt":  # The same root, taken of the eigenvalues. A clamp leaves their noise.
        values = strip_views(unclamped(strip(inner, ("abs",))))
        if values.op not in ("eigvals", "eigvalsh", "eigh", "eig"):
            return
        inner = strip_views(values.args[0])
    # The operators of QuTiP and its like multiply with `*`.
    if inner.op not in PRODUCTS and len(factors(inner).variable) < 3:
        return
    are_states = all(has(factor, Tag.DENSITY) or "sigma" in factor.names for factor in inner.args)
    if are_states or contains(inner, _is_matrix_root):
        yield Hit(term)


def _is_matrix_root(term: Term) -> bool:
    if term.op == "sqrt":
        return has(term.args[0], Tag.EIGENVALUES)
    return term.op == "sqrtm" or (term.op == "call" and "sqrt" in term.text)


RULE = Rule(
    hazard=HAZARDS["nested-sqrtm"],
    reason=__doc__,
    check=check,
    on=("sqrtm", "sqrt"),
    beats=("QNC302",),
    bad="""
        from scipy.linalg import sqrtm

        fidelity = np.trace(sqrtm(sqrtm(rho) @ sigma @ sqrtm(rho))).real ** 2
    """,
    good="""
        def root(matrix):
            values, vectors = np.linalg.eigh(matrix)
            floor = len(values) * np.finfo(float).eps * values.max()
            return (vectors * np.sqrt(np.where(values > floor, values, 0))) @ vectors.conj().T

        fidelity = np.linalg.svdvals(root(rho) @ root(sigma)).sum() ** 2
    """,
    witness=Witness(
        setup="""
            psi = np.array([1, 2, 3, 4]) / np.sqrt(30)
            rho, sigma = np.outer(psi, psi), np.diag([0.1, 0.2, 0.3, 0.4])
            sqrtm = scipy.linalg.sqrtm

            def root(matrix):
                w, v = np.linalg.eigh(matrix)
                return (v * np.sqrt(np.where(w > 1e-15, w, 0))) @ v.T
        """,
        risky="np.trace(sqrtm(sqrtm(rho) @ sigma @ sqrtm(rho))).real ** 2",
        better="np.linalg.svdvals(root(rho) @ root(sigma)).sum() ** 2",
        exact="mp.mpf(1) / 3",
    ),
)
