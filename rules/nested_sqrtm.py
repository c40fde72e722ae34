"""For a state of low rank the inner product has eigenvalues that should be 0 and are about eps. The
outer root lifts them to 1e-8, so half of the fidelity's digits are lost. The singular values of
`√ρ·√σ` give the same sum without that root. The root of a state of exactly low rank, as here, must
also drop its own noise. A nearly pure state's small eigenvalues are real, and dropping them loses
digits: cut only its negative ones.
"""

import itertools
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import contains, factors, strip_views, unscaled
from qnumcheck.lint.analysis.guards import is_nonzero, unclamped
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import adjoint_of, has, meets_its_adjoint, multiplicands
from qnumcheck.lint.reading.operations import PRODUCTS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts, same, strip


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    inner = _rooted_matrix(term)
    inner = inner and (meets_its_adjoint(unscaled(inner), "add") or inner)
    # The operators of QuTiP and its like multiply with `*`.
    if not inner or (inner.op not in PRODUCTS and len(factors(inner).variable) < 3):
        return
    are_states = all(has(factor, Tag.DENSITY) or "sigma" in factor.names for factor in inner.args)
    if are_states or _is_between_roots(inner):
        yield Hit(term)


def _is_between_roots(product: Term) -> bool:
    """Recognise ``r @ b @ r``, where ``r`` comes from the root of a matrix."""
    chain = multiplicands(product) if product.op in ("einsum", "multi_dot") else product.args
    for end, rest in itertools.permutations([*chain[:1], *chain[-1:]], 2):
        root = adjoint_of(end) or end
        if contains(root, _is_matrix_root) and any(same(root, part) for part in parts(rest)):
            return True
    return False


def _rooted_matrix(root: Term) -> Term | None:
    """Return the matrix whose root this is, or whose eigenvalues' root. A clamp is no cure."""
    if root.op != "sqrt":
        return strip_views(root.args[0]) if _is_sqrtm(root) else None
    values = strip(root.args[0], ("abs",))
    if is_nonzero(values, root) and not _keeps_all_positive(values):
        return None
    for _ in range(4):
        values = strip(strip_views(unclamped(values)), ("stored", "abs"))
        if values.op in ("where", "add"):
            values = next((arg for arg in values.args[-2:] if arg.number is None), values)
    if values.op == "call" and values.text == "eigenenergies" and values.callee:
        return next(iter(values.callee.args), None)
    return (
        strip_views(values.args[0]) if values.op in ("eigvals", "eigvalsh", "eigh", "eig") else None
    )


def _keeps_all_positive(values: Term) -> bool:
    """Tell ``w[w > 0]``, which keeps half of the noise, from a cut above it."""
    tests = (part for part in parts(values, lambda p: p.op != "less") if part.op == "less")
    return any(side.number == 0 for test in tests for side in test.args)


def _is_sqrtm(term: Term) -> bool:
    is_half = term.text == "fractional_matrix_power" and [a.number for a in term.args[1:]] == [0.5]
    return term.op == "sqrtm" or is_half


def _is_matrix_root(term: Term) -> bool:
    if term.op == "sqrt":
        return has(term.args[0], Tag.EIGENVALUES)
    return _is_sqrtm(term) or (term.op == "call" and "sqrt" in term.text)


RULE = Rule(
    hazard=HAZARDS["nested-sqrtm"],
    reason=__doc__,
    check=check,
    on=("sqrtm", "sqrt", "call"),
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
