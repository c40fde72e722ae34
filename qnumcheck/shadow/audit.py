"""Runs JAX and the exact replay side by side, to see where the two part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from qnumcheck.exact.floating import Array, Engine
from qnumcheck.shadow import causes, primitives, trails
from qnumcheck.shadow.causes import Cause, Incident
from qnumcheck.shadow.interpreter import Interpreter
from qnumcheck.shadow.native import Native
from qnumcheck.shadow.primitives import matrix_functions
from qnumcheck.shadow.program import Step, is_float, is_opaque
from qnumcheck.shadow.replay import Replay
from qnumcheck.shadow.settling import distances
from qnumcheck.targets import Target


@dataclass(frozen=True)
class Pair:
    """A value as JAX computed it and as it should be. ``maker`` names the step that made it."""

    native: Any
    exact: Any
    trail: Array
    maker: str = ""


class Audit(Interpreter[Pair]):
    """Where the two would take different branches, each goes its own way to the end of the step."""

    def __init__(self, engine: Engine, target: Target) -> None:
        super().__init__()
        #: Each step that took digits, with the cause. Trails number them from 1.
        self.sites: dict[tuple[Step, Cause], int] = {}
        self._engine = engine
        self._target = target
        self._native = Native()
        self._replay = Replay(engine, self._native.choices)

    def constant(self, array: Any) -> Pair:
        trail = trails.untouched(_as_doubles(array))
        return Pair(array, self._replay.constant(array), trail)

    def rearrange(self, move: Callable[..., Any], *values: Pair) -> Pair:
        return Pair(
            move(*(value.native for value in values)),
            self._replay.rearrange(move, *(value.exact for value in values)),
            move(*(value.trail for value in values)),
            values[0].maker,
        )

    def decide(self, condition: Pair) -> Array | None:
        return condition.native if np.array_equal(condition.native, condition.exact) else None

    def opens(self, step: Step) -> bool:
        return step.function not in matrix_functions.RULES

    def apply(self, step: Step, operands: list[Pair]) -> Sequence[Pair | None]:
        self._native.choices.clear()
        natives = [operand.native for operand in operands]
        if primitives.is_move(step):
            move = partial(_as_list, primitives.MOVES[step.name], step)
            computed = move(*natives)
        else:
            computed = list(self._native.execute(step, natives))
        exact = self._exactly(step, [operand.exact for operand in operands])
        if primitives.is_move(step) and not _is_steered_wrongly(step, operands):
            moved = move(*_trails_or_indices(step, operands))
            maker = next((operand.maker for operand in operands[::-1] if operand.maker), "")
            return [Pair(*parts, maker) for parts in zip(computed, exact, moved, strict=True)]
        # What JAX should have made of its own operands tells a step's error from what it inherits.
        ideal = exact
        if any(operand.trail["error"].any() for operand in operands):
            ideal = self._exactly(step, list(map(self._replay.constant, natives)))
        return [
            None if slot is None else self._pair(step, place, operands, *results)
            for place, (slot, *results) in enumerate(
                zip(step.outputs, computed, exact, ideal, strict=True)
            )
        ]

    def _exactly(self, step: Step, operands: list[Any]) -> Sequence[Any]:
        self._replay.visits.clear()
        return self._replay.execute(step, operands)

    def _pair(
        self, step: Step, place: int, operands: list[Pair], native: Any, exact: Any, ideal: Any
    ) -> Pair:
        aval, engine = step.results[place], self._engine
        if is_opaque(aval) or not aval.size:
            return self.constant(native)
        if is_float(aval):
            lifted, size = engine.lift(native), engine.sizes(exact)
            error = own = distances(engine, lifted, exact)
            if ideal is not exact:
                own = distances(engine, lifted, ideal)
        else:
            # An index or a truth value is either right or wholly wrong.
            size, own = np.ones(aval.shape), np.zeros(aval.shape)
            error = np.asarray(native != exact, float)
        doubles = _as_doubles(native)
        trail = trails.inherited(step, place, [operand.trail for operand in operands], size)
        height = trails.heights(doubles, error, size)
        is_own = (own > 0) & (2 * own >= error)
        is_own &= np.minimum(height, trail["height"]) <= trails.ALL_LOST
        is_own &= step.name not in ("cond", "while")
        start = np.where(is_own, 0, trail["height"])
        is_finite = height <= trails.ALL_LOST
        for group in (is_own & is_finite, ~is_own & is_finite, ~is_finite):
            climb = np.where(group, height - start, 0)
            if climb.any() and climb.max() > 0:
                at = np.unravel_index((climb + 1e-3 * height).argmax(), climb.shape)
                before = trail[at]
                incident = Incident(
                    step=step,
                    target=self._target,
                    is_own=bool(is_own[at]),
                    native=doubles[at],
                    ideal=engine.to_numpy(ideal[*at, ...]).item() if is_float(aval) else 0.0,
                    operands=[_entry(operand.native, at, aval.shape) for operand in operands],
                    makers=[operand.maker for operand in operands],
                    terms=before["terms"],
                    gain=error[at] / size[at] / (before["error"] / before["size"]),
                    was_finite=bool(before["height"] <= trails.ALL_LOST),
                )
                site = self.sites.setdefault((step, causes.of(incident)), len(self.sites) + 1)
                is_taken = (climb > 0)[..., None] & (np.arange(trails.NAN) >= start[..., None])
                trail["rungs"][is_taken] = site
        trail["size"], trail["error"], trail["height"] = size, error, height
        return Pair(native, exact, trail, causes.maker(step, [x.maker for x in operands]))


def _as_doubles(array: Any) -> Array:
    if is_float(array):
        return np.asarray(array, complex if array.dtype.kind == "c" else float)
    return np.ones(array.shape)


def _as_list(rule: Callable[..., Any], step: Step, *operands: Any) -> list[Any]:
    results = rule(step, *operands)
    return list(results) if isinstance(results, list | tuple) else [results]


def _steers(step: Step, place: int) -> bool:
    """Tell whether an operand of a move says where the entries of the others go."""
    return place in primitives.STEERING.get(step.name, ())


def _is_steered_wrongly(step: Step, operands: list[Pair]) -> bool:
    return any(_steers(step, place) and x.trail["error"].any() for place, x in enumerate(operands))


def _trails_or_indices(step: Step, operands: list[Pair]) -> list[Array]:
    return [x.native if _steers(step, place) else x.trail for place, x in enumerate(operands)]


def _entry(operand: Any, at: tuple[Any, ...], shape: tuple[int, ...]) -> Any:
    """Return the entry of an operand that an elementwise step reads for one of its result."""
    try:
        return _as_doubles(np.broadcast_to(operand, shape)[*at, ...]).item()
    except (TypeError, ValueError):
        return np.nan
