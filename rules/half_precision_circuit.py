"""bfloat16 keeps two or three digits and float16 about three. That suits a neural network's layers,
but an angle, a gate or a state in it is wrong in the third digit, and `torch.autocast` puts them
there unasked.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.dtypes import asked_dtype, is_half
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    if term.op == "cast":
        asked = asked_dtype(term)
        if asked and is_half(asked.format) and has(term, Tag.ANGLE, Tag.GATE, Tag.STATE):
            yield Hit(term)
    elif term.callee and _is_autocast(term) and _is_circuit(term.callee):
        yield Hit(term)


def _is_autocast(term: Term) -> bool:
    for context in reversed(term.place.contexts):
        if context.library == "torch" and context.text == "autocast":
            enabled = context.option("enabled")
            asked = asked_dtype(context)
            is_off = enabled and enabled.text == "False"
            return not is_off and (asked is None or is_half(asked.format))
    return False


def _is_circuit(callee: Term) -> bool:
    if callee.function:
        return "qnode" in callee.scope.module.decorator_names(callee.function)
    if callee.op == "call":
        return callee.text in ("QNode", "TorchLayer", "TorchConnector") or (
            callee.callee is not None and callee.callee.text == "qnode"
        )
    return not callee.library and has(callee, Tag.CIRCUIT)


RULE = Rule(
    hazard=HAZARDS["half-precision-circuit"],
    reason=__doc__,
    check=check,
    on=("cast", "call"),
    beats=("QNC105",),
    bad="""
        import torch

        with torch.autocast("cuda"):
            result = circuit(encoder(images))
    """,
    good="""
        import torch

        with torch.autocast("cuda"):
            features = encoder(images)
        result = circuit(features.float())
    """,
    witness=Witness(
        risky="math.cos(jnp.bfloat16(1.7))",
        better="math.cos(np.float32(1.7))",
        exact="mp.cos(1.7)",
    ),
)
