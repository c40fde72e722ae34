"""The x64 switch acts on arrays made after it. Those made before stay in single precision, and
carry their rounding into every later result. JAX reads `JAX_ENABLE_X64` only while it is imported.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.dtypes import is_integer, library
from qnumcheck.lint.analysis.switches import switch
from qnumcheck.lint.fixes.edits import move_first
from qnumcheck.lint.reading.facts import X64
from qnumcheck.lint.reading.operations import CONSTRUCTORS, ELEMENTARY
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    setting = switch(term)
    if not (setting and setting.name == X64 and setting.is_on and setting.means != "context"):
        return
    by_environment = setting.means == "environment"
    is_too_early = _imports_jax if by_environment else _makes_float_array
    for earlier in term.scope.terms_before(term):
        if (before := switch(earlier)) and before.name == X64 and before.means != "context":
            return
        if is_too_early(earlier):
            yield Hit(term, move_first(term, before_imports=by_environment))
            return


def _imports_jax(term: Term) -> bool:
    return term.op == "import" and term.text.partition(".")[0] == "jax"


def _makes_float_array(term: Term) -> bool:
    makes_array = term.op in (*CONSTRUCTORS, *ELEMENTARY, "cast", "mul", "div")
    return makes_array and library(term) == "jax" and not is_integer(term)


RULE = Rule(
    hazard=HAZARDS["x64-too-late"],
    reason=__doc__,
    check=check,
    on=("call", "stored", "assign"),
    fix="unsafe",
    bad="""
        import jax
        import jax.numpy as jnp

        times = jnp.linspace(0.0, 250.0, 2001)
        jax.config.update("jax_enable_x64", True)
    """,
    good="""
        import jax
        import jax.numpy as jnp

        jax.config.update("jax_enable_x64", True)
        times = jnp.linspace(0.0, 250.0, 2001)
    """,
    witness=Witness(
        setup="""
            with jax.enable_x64(False):
                early = jnp.asarray(1000.1)
            with jax.enable_x64(True):
                late = jnp.asarray(1000.1)
                cosines = [float(jnp.cos(x.astype("float64"))) for x in (early, late)]
        """,
        risky="cosines[0]",
        better="cosines[1]",
        exact="mp.cos(1000.1)",
    ),
)
