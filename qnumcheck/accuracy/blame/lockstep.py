"""Runs JAX and the exact replay side by side, to see where the two part."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from qnumcheck import primitives
from qnumcheck.accuracy.blame import causes, provenance
from qnumcheck.accuracy.blame.loss_sites import LossSites, Pair
from qnumcheck.accuracy.replay.exact import ExactInterpreter
from qnumcheck.accuracy.replay.inputs import Input
from qnumcheck.accuracy.replay.interpreter import Interpreter
from qnumcheck.accuracy.replay.native import NativeInterpreter
from qnumcheck.accuracy.sizes import as_doubles, distances
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.capture import Capture
from qnumcheck.primitives import matrix_functions
from qnumcheck.primitives.spec import as_list
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float, is_opaque

# Past this many passes through a loop, only those in which an error doubles are followed.
_FOLLOWED_PASSES = 50


class Lockstep(Interpreter[Pair]):
    """Where the two would take different branches, each goes its own way to the end of the step.

    What JAX makes of an ``excused`` step is taken as right.
    """

    def __init__(
        self,
        capture: Capture,
        replay: ExactInterpreter,
        losses: LossSites,
        constants: Mapping[int, Input],
        excused: set[Step],
    ) -> None:
        super().__init__()
        self._excused = excused
        self._losses = losses
        self._constants = constants
        self._program = capture.program
        self._native = NativeInterpreter(capture, replay.choices)
        self._replay = replay
        self._passes: Counter[Step] = Counter()
        self._last_followed: dict[Step, list[Pair | None]] = {}

    def constant(self, array: Any) -> Pair:
        return Pair(array, self._replay.constant(array), provenance.untouched(as_doubles(array)))

    def stored(self, array: Any) -> Pair:
        if is_float(array) and np.isnan(array).any() and (step := self._readers.get(id(array))):
            return self._losses.begin(self.constant(array), step, causes.chosen_nan(step))
        return self.given(array, self._constants.get(id(array)))

    def given(self, array: Any, given: Input | None) -> Pair:
        """Take in an argument or a constant, with the error that narrowing it has made."""
        if given is None or given.reader is None or not given.is_narrowed:
            return self.constant(array)
        exact = self._replay.constant(given.written)
        origin = provenance.untouched(as_doubles(array))
        origin["size"], origin["error"] = self._sizes(array, exact), self._errors(array, exact)
        origin["level"] = provenance.levels(as_doubles(array), origin["error"], origin["size"])
        return self._losses.begin(Pair(array, exact, origin), given.reader, causes.narrowed(given))

    @cached_property
    def _readers(self) -> dict[int, Step]:
        return {id(array): step for array, step in self._program.read_constants()}

    def rearrange(self, move: Callable[..., Any], *values: Pair) -> Pair:
        return replace(
            values[0],
            native=move(*(value.native for value in values)),
            exact=self._replay.rearrange(move, *(value.exact for value in values)),
            origin=move(*(value.origin for value in values)),
        )

    def decide(self, condition: Pair) -> Array | None:
        return condition.native if np.array_equal(condition.native, condition.exact) else None

    def opens(self, step: Step) -> bool:
        return step.function not in matrix_functions.FUNCTIONS and not step.has_stand_in

    def iterate(self, loop: Step, operands: list[Pair]) -> list[Any]:
        self._passes[loop] += 1
        if self._passes[loop] > _FOLLOWED_PASSES and (results := self._skimmed(loop, operands)):
            return results
        self._last_followed[loop] = super().iterate(loop, operands)
        return self._last_followed[loop]

    def apply(self, step: Step, operands: list[Pair]) -> Sequence[Pair | None]:
        natives = [operand.native for operand in operands]
        exacts = [operand.exact for operand in operands]
        self._native.choices.clear()
        if move := primitives.move_of(step):
            computed = as_list(move(step, *natives))
        else:
            computed = self._native.execute(step, natives)
            if step in self._excused:
                return [None if value is None else self.constant(value) for value in computed]
        exact = self._exactly(step, exacts)
        if move and (moved := _moved_origins(move, step, operands)):
            source = next((x for x in operands[::-1] if x.maker), operands[0])
            return [
                replace(source, native=native, exact=value, origin=origin)
                for native, value, origin in zip(computed, exact, moved, strict=True)
            ]
        # What JAX should have made of its own operands tells a step's error from what it inherits.
        ideal = exact
        if any(operand.origin["error"].any() for operand in operands):
            lifted = list(map(self._replay.constant, natives))
            ideal = self._exactly(step, lifted)
        return [
            None if slot is None else self._pair(step, place, operands, *results)
            for place, (slot, *results) in enumerate(
                zip(step.outputs, computed, exact, ideal, strict=True)
            )
        ]

    def _exactly(self, step: Step, operands: list[Any]) -> Sequence[Any]:
        """Replay, following the choices that JAX has just made."""
        self._replay.visits.clear()
        return self._replay.execute(step, operands)

    def _pair(
        self, step: Step, place: int, operands: list[Pair], native: Any, exact: Any, ideal: Any
    ) -> Pair:
        aval, engine = step.results[place], self._replay.engine
        if is_opaque(aval) or not aval.size:
            return self.constant(native)
        size, origins = self._sizes(native, exact), [x.origin for x in operands]
        origin = provenance.inherited(step, place, origins, as_doubles(native), size)
        error = self._errors(native, exact)
        own = error if ideal is exact else self._errors(native, ideal)
        is_own = (own > 0) & (2 * own >= error) & is_float(aval)
        return self._losses.record(
            step,
            operands,
            Pair(native, exact, origin),
            size=size,
            error=error,
            is_own=is_own & (step.name not in ("cond", "while")),
            ideal=engine.to_numpy(ideal) if is_float(aval) else ideal,
        )

    def _sizes(self, native: Any, exact: Any) -> Array:
        return self._replay.engine.sizes(exact) if is_float(native) else np.ones(native.shape)

    def _errors(self, native: Any, exact: Any) -> Array:
        if is_float(native):
            return distances(self._replay.engine, self._replay.constant(native), exact)
        # An index or a truth value is either right or wholly wrong.
        return np.zeros(native.shape) if is_opaque(native) else np.asarray(native != exact, float)

    def _skimmed(self, loop: Step, operands: list[Pair]) -> list[Pair | None] | None:
        """Make a pass without following provenance, unless an error turns out to have doubled."""
        self._native.choices.clear()
        computed = self._native.iterate(loop, [operand.native for operand in operands])
        self._replay.visits.clear()
        exact = self._replay.iterate(loop, [x.exact for x in operands])
        results: list[Pair | None] = []
        for last, native, value in zip(self._last_followed[loop], computed, exact, strict=True):
            if last is not None:
                origin = last.origin.copy()
                origin["size"] = self._sizes(native, value)
                origin["error"] = self._errors(native, value)
                if provenance.is_worse(origin, last.origin):
                    return None
                last = replace(last, native=native, exact=value, origin=origin)
            results.append(last)
        return results


def _moved_origins(
    move: Callable[..., Any], step: Step, operands: list[Pair]
) -> Sequence[Array] | None:
    """Move the provenance as the entries move, unless an index or a condition is itself wrong."""
    steering = primitives.of(step).steering
    if any(x.origin["error"].any() for place, x in enumerate(operands) if place in steering):
        return None
    arrays = (x.native if place in steering else x.origin for place, x in enumerate(operands))
    return as_list(move(step, *arrays))
