"""`jax.default_matmul_precision` and `jax.enable_x64` are context managers, and torch's `set_`
names are functions. Python lets a program assign to them, or to a name that the module does not
have, or to call a context manager and never enter it. The precision stays what it was.
"""

import re
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.switches import switch
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term

_SETTING = re.compile(
    r"(jax\.(jax_|config\.|experimental\.)?(enable_x64|default_matmul_precision))"
    r"|torch\.(set_)?(default_dtype|default_tensor_type|float32_matmul_precision)"
    r"|torch\.backends\.(cuda\.)?allow_tf32"
)


def check(term: Term) -> Iterator[Hit]:
    if term.op == "assign":
        target, value = term.args
        is_patch = value.function or value.op in ("call", "unknown") or value.text == target.text
        if _SETTING.fullmatch(target.text) and not is_patch:
            yield Hit(term)
    elif (setting := switch(term)) and setting.means == "context" and _is_discarded(term):
        yield Hit(term)


def _is_discarded(call: Term) -> bool:
    """Recognise a context manager that is called as a statement of its own, and never entered."""
    if (
        call.uses
        or call.names
        or any(call in term.place.contexts for term in call.scope.host.terms)
    ):
        return False
    (line, column), _ = call.scope.syntax.span(call.node)
    return not call.scope.module.lines[line - 1][:column].strip()


RULE = Rule(
    hazard=HAZARDS["setting-assigned"],
    reason=__doc__,
    check=check,
    on=("assign", "call"),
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
