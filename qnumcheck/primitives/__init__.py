"""The primitives that a program is made of: one ``Primitive`` each, in a file for each family."""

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
    reflections,
    schur,
    spectra,
    without_rules,
)
from qnumcheck.primitives.spec import ExactRule, Primitive, Trait
from qnumcheck.program.steps import Program, Step
from qnumcheck.program.types import is_float, is_opaque

PRIMITIVES = (
    movement.PRIMITIVES
    | elementwise.PRIMITIVES
    | reductions.PRIMITIVES
    | indexing.PRIMITIVES
    | contractions.PRIMITIVES
    | factorisations.PRIMITIVES
    | reflections.PRIMITIVES
    | schur.PRIMITIVES
    | spectra.PRIMITIVES
    | without_rules.PRIMITIVES
)
_UNKNOWN = Primitive()


def named(name: str) -> Primitive:
    return PRIMITIVES.get(name, _UNKNOWN)


def of(step: Step) -> Primitive:
    if step.function and matrix_functions.replaces(step):
        return matrix_functions.FUNCTIONS[step.function]
    return named(step.name)


def has(step: Step, traits: Trait) -> bool:
    """Tell whether a step has any of some traits."""
    return bool(of(step).traits & traits)


def move_of(step: Step) -> ExactRule | None:
    """Return the rule of a step that only moves entries."""
    move = of(step).move
    return move if move and not any(map(is_opaque, step.operands)) else None


def has_free_choice(step: Step) -> bool:
    """Tell whether a step makes a free choice that the program goes on to use."""
    free = of(step).free_results
    if free is None:
        return False
    return any(output is not None for output in step.outputs[free])


def is_followed(step: Step) -> bool:
    """Tell whether a replay needs to know what the framework made of a step."""
    return (step.steers_solver or has_free_choice(step)) and not _only_stands_in(step)


def is_watched(step: Step) -> bool:
    """Tell whether only a run shows what a step chooses, or how often its bodies run."""
    if step.name == "cond" and not step.is_internal:
        is_open = any(caller.name in ("scan", "while") for caller in step.callers())
    else:
        is_open = step.name == "while"
    return (is_open and not _only_stands_in(step)) or is_followed(step)


def holds_watched(part: Step | Program) -> bool:
    return any(map(is_watched, part.walk()))


def _only_stands_in(step: Step) -> bool:
    return any(caller.has_stand_in for caller in step.callers())


def runs_natively(step: Step) -> bool:
    kinds = [*step.operands, *step.results]
    return has(step, Trait.NATIVE) or not any(is_float(x) or x.is_mutable for x in kinds)


def rule_for(step: Step) -> ExactRule | None:
    if move := move_of(step):
        return partial(_moved, move, [i for i, x in enumerate(step.operands) if is_float(x)])
    if any(map(is_opaque, step.operands)):
        return None
    has_floats = any(map(is_float, [*step.operands, *step.results]))
    return of(step).exact if has_floats else of(step).on_integers


def _moved(move: ExactRule, floats: list[int], engine: Engine, step: Step, *operands: Any) -> Any:
    if len(floats) < 2:
        return move(step, *operands)
    joined = dict(zip(floats, engine.alike(*(operands[place] for place in floats)), strict=True))
    return move(step, *(joined.get(place, x) for place, x in enumerate(operands)))
