"""`abs(z)**2` is smooth, but `abs` is not, and autodiff takes its slope at zero to be 0. The first
derivative comes out right by luck; the second is silently wrong wherever an amplitude vanishes. An
overlap in `qml.math` is flagged without a transform in sight, since callers differentiate it.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.derivatives import derivative_order
from qnumcheck.lint.analysis.dtypes import is_real, library, seems_complex
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip_casts

HAZARD = HAZARDS["abs-squared-hessian"]


def check(term: Term) -> Iterator[Hit]:
    modulus = strip_casts(term.args[0])
    if modulus.op != "abs" or is_real(z := modulus.args[0]):
        return
    is_overlap = has(z, Tag.OVERLAP)
    is_amplitude = is_overlap or seems_complex(z) or has(z, Tag.STATE)
    if (is_overlap and library(modulus) == "qml") or (is_amplitude and derivative_order(term) >= 2):
        yield Hit(term, rewrite(term, HAZARD.rewrites["abs(z) ** 2"], modulus, z=z))


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("square",),
    fix="unsafe",
    bad="""
        import jax

        curvature = jax.hessian(lambda t: jnp.abs(-1j * jnp.sin(t / 2)) ** 2)
    """,
    good="""
        import jax

        def probability(t):
            z = -1j * jnp.sin(t / 2)
            return jnp.real(z) ** 2 + jnp.imag(z) ** 2

        curvature = jax.hessian(probability)
    """,
    witness=Witness(
        setup="""
            def curvature(squared_modulus):
                return jax.hessian(lambda t: squared_modulus(-1j * jnp.sin(t / 2)))(0.0)
        """,
        risky="curvature(lambda z: jnp.abs(z) ** 2)",
        better="curvature(lambda z: jnp.real(z) ** 2 + jnp.imag(z) ** 2)",
        exact="mp.diff(lambda t: mp.sin(t / 2) ** 2, 0, 2)",
    ),
)
