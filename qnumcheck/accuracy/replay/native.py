"""What the framework itself computes, step by step."""

from collections.abc import Callable, Sequence
from typing import Any

from qnumcheck import primitives
from qnumcheck.accuracy.replay import limits
from qnumcheck.accuracy.replay.interpreter import Interpreter
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.capture import Capture
from qnumcheck.program.steps import Step

#: For each step that makes a free choice, such as of phases: the framework's results at each visit.
Choices = dict[Step, list[Sequence[Any]]]


class NativeInterpreter(Interpreter[Any]):
    """Hands each step to the framework, whole unless it holds a ``while`` loop or a free choice.

    A loop is stopped at the limit of steps. Its most ``trips`` are recorded, as are the choices.
    """

    def __init__(self, capture: Capture, choices: Choices) -> None:
        super().__init__()
        self.choices = choices
        self.trips: dict[Step, int] = {}
        self._capture = capture
        self._opened: dict[Step, bool] = {}

    def constant(self, array: Any) -> Any:
        return array

    def rearrange(self, move: Callable[..., Any], *values: Any) -> Any:
        return move(*values)

    def decide(self, condition: Array) -> Array:
        return condition

    def opens(self, step: Step) -> bool:
        if step not in self._opened:
            inside = (inner for body in step.bodies for inner in body.walk())
            self._opened[step] = any(map(needs_watching, inside))
        return self._opened[step]

    def iterate(self, loop: Step, operands: list[Any]) -> list[Any]:
        if self.opens(loop):
            return super().iterate(loop, operands)
        return self._capture.iterate(loop, operands)

    def apply(self, step: Step, operands: list[Any]) -> Sequence[Any]:
        if step.name == "while":
            count, results = self._capture.repeat(step, operands, limits.WHILE_STEPS + 1)
            if count > limits.WHILE_STEPS:
                raise limits.endless_loop(step)
            self.trips[step] = max(self.trips.get(step, 0), count)
            return results
        results = self._capture.compute(step, operands)
        if primitives.has_free_choice(step):
            self.choices.setdefault(step, []).append(results)
        return results


def needs_watching(step: Step) -> bool:
    return step.name == "while" or primitives.has_free_choice(step)
