"""What the framework itself computes, step by step."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from qnumcheck import primitives
from qnumcheck.accuracy.replay import limits
from qnumcheck.accuracy.replay.interpreter import Interpreter
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.capture import Capture, Choices
from qnumcheck.program.steps import Program, Step


class NativeInterpreter(Interpreter[Any]):
    """Hands each step to the framework, whole unless it holds a free choice outside any solver.

    A loop is stopped at the limit of steps. The choices are recorded, and so are the ``runs`` of
    each body whose count the program does not tell.
    """

    def __init__(self, capture: Capture, choices: Choices) -> None:
        super().__init__()
        self.choices = choices
        self.runs: Counter[Program] = Counter()
        self._capture = capture
        self._opened: dict[Step, bool] = {}
        self._watched: dict[Step | Program, bool] = {}

    def constant(self, array: Any) -> Any:
        return array

    def rearrange(self, move: Callable[..., Any], *values: Any) -> Any:
        return move(*values)

    def decide(self, condition: Array) -> Array:
        return condition

    def opens(self, step: Step) -> bool:
        if step not in self._opened:
            followed = list(filter(primitives.is_followed, step.walk()))
            self._opened[step] = bool(followed) and not any(x.steers_solver for x in followed)
            self.runs.update(dict.fromkeys(step.bodies if self._opened[step] else (), 0))
        return self._opened[step]

    def run(self, program: Program, arguments: Sequence[Any]) -> list[Any]:
        self.runs[program] += 1
        return super().run(program, arguments)

    def iterate(self, loop: Step, operands: list[Any]) -> list[Any]:
        if self.opens(loop):
            return super().iterate(loop, operands)
        if self._needs_watching(loop.bodies[-1]):
            return self._watch(loop.bodies[-1], operands)
        return self._capture.iterate(loop, operands)

    def apply(self, step: Step, operands: list[Any]) -> Sequence[Any]:
        if step.bodies and self._needs_watching(step):
            return self._watch(step, operands)
        results = self._capture.compute(step, operands)
        if primitives.is_followed(step):
            self.choices.setdefault(step, []).append(results)
        return results

    def _needs_watching(self, part: Step | Program) -> bool:
        if part not in self._watched:
            self._watched[part] = primitives.holds_watched(part)
        return self._watched[part]

    def _watch(self, part: Step | Program, operands: list[Any]) -> list[Any]:
        watched = self._capture.watch(part, operands, limits.WHILE_STEPS)
        if watched.endless:
            raise limits.endless_loop(watched.endless)
        self.runs.update(watched.runs)
        for step, visits in watched.choices.items():
            self.choices.setdefault(step, []).extend(visits)
        return watched.results
