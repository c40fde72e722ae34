"""A `DotAlgorithmPreset` names real types for the operands, and JAX converts to them. A complex
operand loses its imaginary part, on a CPU too.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.dtypes import seems_complex
from qnumcheck.lint.analysis.switches import enclosing_precision, is_preset
from qnumcheck.lint.analysis.tags import multiplicands
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.operations import PRODUCTS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    context = enclosing_precision(term)
    asked = term.option("precision") or (context.args[0] if context and context.args else None)
    if asked and is_preset(asked) and any(map(seems_complex, multiplicands(term))):
        is_own = term.option("precision") is not None
        yield Hit(term, rewrite(asked, '"highest"') if is_own else None, covers=term.place.contexts)


RULE = Rule(
    hazard=HAZARDS["preset-on-complex"],
    reason=__doc__,
    check=check,
    on=PRODUCTS,
    beats=("QNC203",),
    fix="unsafe",
    bad="""
        from jax.lax import DotAlgorithmPreset

        y = jnp.array([[0, -1j], [1j, 0]])
        identity = jnp.matmul(y, y, precision=DotAlgorithmPreset.F32_F32_F32)
    """,
    good="""
        y = jnp.array([[0, -1j], [1j, 0]])
        identity = jnp.matmul(y, y, precision="highest")
    """,
    witness=Witness(
        setup="y = jnp.array([[0, -1j], [1j, 0]], dtype=jnp.complex64)",
        risky="jnp.matmul(y, y, precision=jax.lax.DotAlgorithmPreset.F32_F32_F32)[0, 0]",
        better='jnp.matmul(y, y, precision="highest")[0, 0]',
        exact="1",
    ),
)
