"""JAX has no 64-bit floats until `jax_enable_x64` is set. Asked for one, it warns once and gives 32
bits, so code that reads as double precision runs in single. A switch in any file of the project
makes this rule quiet.
"""

from collections.abc import Iterator

from qnumcheck.core.formats import FLOAT64
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.conditions import tested_around
from qnumcheck.lint.analysis.dtypes import asked_dtype, library, named_dtype
from qnumcheck.lint.fixes.edits import run_first
from qnumcheck.lint.reading.operations import EVERY_OPERATION
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    is_double = (asked := asked_dtype(term)) and asked.format is FLOAT64
    if not is_double or term.scope.module.project.x64:
        return
    if _is_jax_array(term) and not _is_checked(term):
        switch_on = 'jax.config.update("jax_enable_x64", True)'
        is_imported = "jax" in term.scope.module.top.variables
        yield Hit(term, run_first(term, switch_on if is_imported else f"import jax\n{switch_on}"))


def _is_jax_array(term: Term) -> bool:
    is_class = term.op == "call" and term.text[:1].isupper()
    return library(term) == "jax" and not is_class


def _is_checked(term: Term) -> bool:
    """Recognise a branch that runs only once the dtype or the switch has been looked at."""
    return any("x64" in part.text or named_dtype(part) for part in tested_around(term))


RULE = Rule(
    hazard=HAZARDS["x64-not-enabled"],
    reason=__doc__,
    check=check,
    on=EVERY_OPERATION,
    fix="unsafe",
    bad="""
        import jax.numpy as jnp

        psi = jnp.zeros(4, dtype=jnp.complex128)
    """,
    good="""
        import jax
        import jax.numpy as jnp

        jax.config.update("jax_enable_x64", True)
        psi = jnp.zeros(4, dtype=jnp.complex128)
    """,
    witness=Witness(
        setup="""
            def cosine(x64):
                with jax.enable_x64(x64):
                    return float(jnp.cos(jnp.asarray(1000.1, dtype="float64")))
        """,
        risky="cosine(x64=False)",
        better="cosine(x64=True)",
        exact="mp.cos(1000.1)",
    ),
)
