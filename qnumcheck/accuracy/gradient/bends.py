"""Replays a function at three nearby points side by side, to see where it is not smooth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qnumcheck.accuracy.gradient.differences import Differences
from qnumcheck.accuracy.replay.call import CheckedCall
from qnumcheck.accuracy.replay.interpreter import Interpreter
from qnumcheck.exact.engine import Array
from qnumcheck.primitives import matrix_functions
from qnumcheck.program.steps import Step
from qnumcheck.program.types import ArrayType, is_float, is_opaque

# Unequal steps to the two sides, since a jump such as that of sign looks straight to equal ones.
_STEPS = (0, 1, -2)


@dataclass(frozen=True)
class Triple:
    """A value at the three points. ``bend`` is the step since which they lie on no line."""

    values: Sequence[Any]
    bend: Step | None = None


class Bends(Interpreter[Triple]):
    """``bends`` are the steps at which a smooth value stops being so.

    ``reached`` has the steps that the direction moves, each with its operands at the first such
    visit and the places of those that move. A ``frozen`` step's results are kept from moving.
    """

    def __init__(
        self, call: CheckedCall, steps: Differences, direction: Array, frozen: Step | None = None
    ) -> None:
        super().__init__()
        self._depth, self._frozen = steps.depths[0], frozen
        self._engine = engine = steps.engine(self._depth)
        self._replays = [call.new_replay(engine) for _ in _STEPS]
        self.bends: dict[Step, None] = {}
        self.reached: dict[Step, tuple[list[Any], list[int]]] = {}
        points = [steps.moved([count * direction], self._depth) for count in _STEPS]
        arguments = list(map(self.constant, call.arguments))
        for place, each in call.inputs.arguments.items():
            arguments[place] = Triple([x.get(each, engine.lift(each.written)) for x in points])
        self.outputs: list[Triple] = self.run(call.capture.program, arguments)

    def constant(self, array: Any) -> Triple:
        return Triple([self._replays[0].constant(array)] * len(_STEPS))

    def stored(self, array: Any) -> Triple:
        return Triple([self._replays[0].stored(array)] * len(_STEPS))

    def rearrange(self, move: Callable[..., Any], *values: Triple) -> Triple:
        at_points = zip(*(each.values for each in values), strict=True)
        return Triple([self._replays[0].rearrange(move, *x) for x in at_points], _bend_in(values))

    def decide(self, condition: Triple) -> Array | None:
        return None if condition.bend else condition.values[0]

    def opens(self, step: Step) -> bool:
        return not matrix_functions.replaces(step)

    def execute(self, step: Step, operands: list[Triple]) -> Sequence[Any]:
        pairs = list(zip(operands, step.operands, strict=True))
        moving = [i for i, (x, kind) in enumerate(pairs) if is_float(kind) and self._moves(x)]
        if moving and step not in self.reached:
            self.reached[step] = [self._plain(x.values[0], kind) for x, kind in pairs], moving
        return super().execute(step, operands)

    def apply(self, step: Step, operands: list[Triple]) -> Sequence[Triple | None]:
        at_points = [
            replay.execute(step, [x.values[point] for x in operands])
            for point, replay in enumerate(self._replays)
        ]
        if step is self._frozen:
            at_points = at_points[:1] * len(_STEPS)
        results: list[Triple | None] = []
        for slot, kind, *values in zip(step.outputs, step.results, *at_points, strict=True):
            bend = None
            if slot is not None and self._is_bent(values, kind):
                bend = _bend_in(operands) or step
                self.bends[bend] = None
            results.append(None if slot is None else Triple(values, bend))
        return results

    def differs_from(self, other: "Bends", kinds: Sequence[ArrayType]) -> bool:
        """Tell whether the results of two runs part by more than a smooth curve's own bend."""
        pairs = zip(self.outputs, other.outputs, kinds, strict=True)
        return any(
            self._is_felt(self._engine("sub", a.values[1], b.values[1]))
            for a, b, kind in pairs
            if is_float(kind)
        )

    def _moves(self, value: Triple) -> bool:
        first, *others = value.values
        return any(
            x is not first and self._engine.sizes(self._engine("sub", x, first)).any()
            for x in others
        )

    def _is_bent(self, values: list[Any], kind: ArrayType) -> bool:
        if not is_float(kind):
            return not (is_opaque(kind) or all(np.array_equal(values[0], x) for x in values[1:]))
        right, left = (self._engine("sub", x, values[0]) for x in values[1:])
        return self._is_felt(self._engine("add", self._engine("add", right, right), left))

    def _is_felt(self, change: Array) -> bool:
        """Tell a change in proportion to the step from one in proportion to its square."""
        scaled = self._engine("mul", change, self._engine.power_of_two(self._depth * 8 // 5))
        return bool((self._engine.sizes(scaled) > 1).any())

    def _plain(self, value: Any, kind: ArrayType) -> Any:
        return self._engine.to_numpy(value).astype(kind.dtype) if is_float(kind) else value


def _bend_in(values: Sequence[Triple]) -> Step | None:
    return next((value.bend for value in values if value.bend), None)
