"""`jax.default_matmul_precision` and `jax.enable_x64` are context managers, and torch's `set_`
names are functions. Python lets a program assign to them, or to a name that the module does not
have, and the precision stays what it was.
"""

import re
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.dtypes import named_dtype
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term

_SETTING = re.compile(
    r"(jax\.(jax_|config\.|experimental\.)?(enable_x64|default_matmul_precision))"
    r"|torch\.(set_)?(default_dtype|float32_matmul_precision)"
    r"|torch\.backends\.(cuda\.)?allow_tf32"
)


def check(term: Term) -> Iterator[Hit]:
    target, value = term.args
    is_setting = value.op == "literal" or named_dtype(value)  # A function would be a patch.
    if is_setting and _SETTING.fullmatch(target.text):
        yield Hit(term)


RULE = Rule(
    hazard=HAZARDS["setting-assigned"],
    reason=__doc__,
    check=check,
    on=("assign",),
    bad="""
        import jax

        jax.enable_x64 = True
    """,
    good="""
        import jax

        jax.config.update("jax_enable_x64", True)
    """,
    witness=Witness(
        note="The assignment is undone afterwards.",
        setup="""
            switch, jax.enable_x64 = jax.enable_x64, True
            assigned = float(jnp.cos(1000.1))
            jax.enable_x64 = switch
            with jax.enable_x64(True):
                switched = float(jnp.cos(1000.1))
        """,
        risky="assigned",
        better="switched",
        exact="mp.cos(1000.1)",
    ),
)
