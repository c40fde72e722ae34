"""The lines that can have made a derivative wrong, along one direction."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from qnumcheck import primitives
from qnumcheck.accuracy.blame import lines
from qnumcheck.accuracy.diagnosis import Blame
from qnumcheck.accuracy.gradient.bends import Bends
from qnumcheck.accuracy.gradient.derivative import CheckedDerivative
from qnumcheck.accuracy.gradient.differences import Differences
from qnumcheck.core.frames import is_user_file
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.front_end import FrontEnd
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float

_MOST_TRIED = 12

#: Tells whether a function's derivative, by some of its arguments, exists and is wrong.
IsWrong = Callable[[FrontEnd, Sequence[Any], Sequence[int]], bool]


class Suspects:
    def __init__(self, derivative: CheckedDerivative, steps: Differences, direction: Array) -> None:
        self._derivative, self._steps, self._direction = derivative, steps, direction
        self._run = Bends(derivative.function, steps, direction)

    @property
    def unresolved(self) -> Step | None:
        """A step that the replay leaves to the framework, which cannot feel so small a change."""
        plain = (s for s in self._run.reached if not s.bodies and not primitives.rule_for(s))
        return next(filter(primitives.runs_natively, plain), None)

    def of_a_kink(self) -> list[Blame]:
        lasting = [output.bend for output in self._run.outputs if output and output.bend]
        return lines.distinct([_at_bend(step, "kink") for step in lasting or self._run.bends])

    def of_a_wrong_value(self, is_wrong: IsWrong) -> list[Blame]:
        found = [*self._wrong_rules(is_wrong), *self._stops()]
        found = found or [_at_bend(step, "hidden-kink") for step in reversed(self._run.bends)]
        return lines.distinct(found or self._unchecked_rules())

    def _wrong_rules(self, is_wrong: IsWrong) -> Iterator[Blame]:
        """Check each custom rule by itself, on the operands that it has here."""
        front_end, capture = self._derivative.front_end, self._derivative.function.capture
        rules = [
            (s, rule) for s in self._run.reached if (rule := front_end.custom_rule(capture, s))
        ]
        rules.sort(key=lambda pair: not (pair[1].place and is_user_file(pair[1].place.file)))
        for step, rule in rules[:_MOST_TRIED]:
            if is_wrong(rule.front_end, *self._run.reached[step]):
                if rule.place:
                    cause = f"the custom rule {rule.place.function} does not match its function"
                    yield Blame(rule.place.file, rule.place.line, cause, hazard="wrong-rule")
                cause = "a function with a wrong custom derivative rule is called"
                yield lines.at(step, cause, None if rule.place else "wrong-rule")

    def _stops(self) -> Iterator[Blame]:
        """A stop is harmless where the result does not depend on its value, as in softmax."""
        function = self._derivative.function
        stops = (step for step in self._run.reached if step.name == "stop_gradient")
        for step in islice(stops, _MOST_TRIED):
            frozen = Bends(function, self._steps, self._direction, step)
            if frozen.differs_from(self._run, function.capture.results):
                cause = "the gradient is stopped at a value that the result depends on"
                yield lines.at(step, cause, "stopped-gradient")

    def _unchecked_rules(self) -> list[Blame]:
        """Name the lines that only the derivative runs, and failing those the function's last."""
        function, derivative = self._derivative.function, self._derivative.call
        known = set(map(lines.line_of, function.capture.program.walk()))
        own = [s for s in derivative.capture.program.walk() if lines.line_of(s) not in known]
        if own := [step for step in own if any(is_user_file(x.file) for x in step.frames[:1])]:
            return [lines.at(s, "a custom derivative rule runs here", "wrong-rule") for s in own]
        last = [s for s in self._run.reached if any(map(is_float, s.results))][-1:]
        return [lines.at(s, "the derivative goes wrong on the way to this line") for s in last]


def _at_bend(step: Step, hazard: str) -> Blame:
    is_modulus = step.name == "abs" and step.operands[0].dtype.kind == "c"
    outer = next((each.function for each in reversed([*step.callers()]) if each.function), None)
    name = outer or (step.name if is_float(step.results[0]) else None)
    cause = f"{name} is not smooth at this point" if name else "a test flips at this point"
    if hazard == "hidden-kink" and is_modulus:
        hazard = "abs-squared-hessian"
    blame = lines.at(step, cause, hazard)
    return replace(blame, rule=HAZARDS[hazard].rule)
