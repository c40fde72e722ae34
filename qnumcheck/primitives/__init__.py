"""The exact rule for each JAX primitive, in tables by family.

A rule takes an engine, the step and its operands, and returns an array or a list of arrays.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from qnumcheck.exact.engine import Engine
from qnumcheck.primitives import (
    contractions,
    elementwise,
    factorisations,
    indexing,
    matrix_functions,
    movement,
    reductions,
    spectra,
)
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float, is_opaque, is_reference

Rule = Callable[..., Any]

#: Rules that compute nothing. They take no engine, and serve arrays of any dtype.
MOVES: dict[str, Rule] = movement.MOVES | indexing.MOVES
#: The operands of a move that say where the entries of the others go.
STEERING = {
    "dynamic_slice": range(1, 100),
    "dynamic_update_slice": range(2, 100),
    "gather": range(1, 2),
    "scatter": range(1, 2),
    "select_n": range(1),
}
RULES: dict[str, Rule] = (
    elementwise.RULES
    | reductions.RULES
    | indexing.RULES
    | contractions.RULES
    | factorisations.RULES
    | spectra.RULES
)

# These make floats out of nothing, out of bits or at random, so there is nothing more exact.
_NATIVE = frozenset(
    {
        "bitcast_convert_type",
        "iota",
        "nextafter",
        "random_gamma",
        "random_poisson",
        "rng_uniform",
    }
)
_FOREIGN = frozenset({"call_exported", "ffi_call", "io_callback", "pallas_call", "pure_callback"})


def is_foreign(step: Step) -> bool:
    return step.name in _FOREIGN


def is_move(step: Step) -> bool:
    # A scatter with a jaxpr applies it, as ``x.at[i].apply(f)`` does.
    return (
        step.name in MOVES
        and step.params.get("update_jaxpr") is None
        and not any(map(is_opaque, step.operands))
    )


def runs_natively(step: Step) -> bool:
    avals = [*step.operands, *step.results]
    return step.name in _NATIVE or not any(is_float(x) or is_reference(x) for x in avals)


def rule_for(step: Step) -> Rule | None:
    if matrix_functions.replaces(step):
        return matrix_functions.RULES[step.params["name"]]
    if is_move(step):
        return partial(_move, [place for place, aval in enumerate(step.operands) if is_float(aval)])
    if any(map(is_opaque, step.operands)):
        return None
    if any(map(is_float, [*step.operands, *step.results])):
        return RULES.get(step.name)
    return elementwise.INTEGER_RULES.get(step.name)


def _move(floats: list[int], engine: Engine, step: Step, *operands: Any) -> Any:
    if len(floats) < 2:
        return MOVES[step.name](step, *operands)
    joined = dict(zip(floats, engine.alike(*(operands[place] for place in floats)), strict=True))
    return MOVES[step.name](step, *(joined.get(place, x) for place, x in enumerate(operands)))
