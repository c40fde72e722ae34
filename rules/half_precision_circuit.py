"""bfloat16 keeps two or three digits and float16 about three. That suits a neural network's layers,
but an angle, a gate or a state in it is wrong in the third digit, and `torch.autocast` puts them
there unasked.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.dtypes import asked_dtype, is_half
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.reading.members import call_methods
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip

_CONTAINERS = (
    *("Sequential", "ModuleList", "ModuleDict", "OrderedDict"),
    *("DataParallel", "DistributedDataParallel", "compile"),
)


def check(term: Term) -> Iterator[Hit]:
    if term.op == "cast":
        asked = asked_dtype(term)
        if asked and is_half(asked.format):
            is_model = term.args[0].op == "call" and term.args[0].text in _CONTAINERS
            if _runs_circuit(term, 4) if is_model else has(term, Tag.ANGLE, Tag.GATE, Tag.STATE):
                yield Hit(term)
    elif _calls_circuit(term):
        yield Hit(term)


def _calls_circuit(call: Term, in_autocast: bool = False, depth: int = 4) -> bool:
    """A helper that was read in its place is judged by its own calls."""
    if not call.callee or call.facts.get("inlined") or not _is_autocast(call, in_autocast):
        return False
    return _runs_circuit(call.callee, depth)


def _is_autocast(term: Term, otherwise: bool = False) -> bool:
    for context in reversed(term.place.contexts):
        if context.library == "torch" and context.text == "autocast":
            enabled = context.option("enabled")
            asked = asked_dtype(context)
            is_off = enabled and enabled.text == "False"
            return not is_off and (asked is None or is_half(asked.format))
    return otherwise


def _runs_circuit(callee: Term, depth: int) -> bool:
    """Recognise a circuit, and a model or function that calls one without turning autocast off."""
    callee = strip(callee, ("cast", "copy", "index", "each"))  # As in ``model.to(device)``.
    if callee.op == "attribute" and callee.text == "forward":
        return _runs_circuit(callee.args[0], depth)
    if callee.op in ("sequence", "dictionary") or (
        callee.op == "call" and callee.text in _CONTAINERS
    ):
        layers = (*callee.args, *callee.keywords.values())
        return any(_runs_circuit(layer, depth) for layer in layers)
    functions = [callee.function] if callee.function else call_methods(callee)
    if _is_circuit(callee) and (callee.function or not functions):
        return True
    scopes = map(callee.scope.module.read, functions if depth else ())
    calls = (term for scope in scopes for term in scope.terms if term.op == "call")
    return any(_calls_circuit(call, True, depth - 1) for call in calls)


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
