"""The derivative of an eigenvector or a singular vector divides by the gaps between the values. At
a degeneracy, which any symmetry brings, it is NaN, even if the final result is smooth there.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.derivatives import derivative_order
from qnumcheck.lint.analysis.tags import uses_vectors
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    vectors = term.option("compute_uv")
    only_values = term.option("eigvals_only") or (vectors and vectors.text == "False")
    if not only_values and uses_vectors(term) and derivative_order(term):
        yield Hit(term)


RULE = Rule(
    hazard=HAZARDS["eigh-gradient"],
    reason=__doc__,
    check=check,
    on=("eigh", "svd"),
    default=False,
    bad="""
        import jax

        def propagator(g):
            energies, vectors = jnp.linalg.eigh(h0 + g * h1)
            return (vectors * jnp.exp(-energies)) @ vectors.T

        slope = jax.jacfwd(propagator)
    """,
    good="""
        import jax

        def propagator(g):
            return jax.scipy.linalg.expm(-(h0 + g * h1))

        slope = jax.jacfwd(propagator)
    """,
    witness=Witness(
        note="The slope of an entry of exp(-(ZZ + g·XI)) at g = 0.",
        setup="""
            zz, xi = np.diag([1.0, -1, -1, 1]), np.kron([[0.0, 1], [1, 0]], np.eye(2))

            def by_eigh(g):
                energies, vectors = jnp.linalg.eigh(zz + g * xi)
                return jnp.sum(vectors[0] * jnp.exp(-energies) * vectors[2])
        """,
        risky="jax.grad(by_eigh)(0.0)",
        better="jax.grad(lambda g: jax.scipy.linalg.expm(-(zz + g * xi))[0, 2])(0.0)",
        exact="-mp.sinh(1)",
    ),
)
