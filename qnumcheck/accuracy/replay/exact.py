"""A program in high precision. Floats belong to an engine, and integers do not wrap around."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from qnumcheck import primitives
from qnumcheck.accuracy.replay.interpreter import Interpreter
from qnumcheck.core.errors import UnsupportedError
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.frontends.capture import Capture, Choices
from qnumcheck.primitives import degeneracy, integers, matrix_functions
from qnumcheck.primitives.spec import Trait, as_list
from qnumcheck.program.steps import Program, Step
from qnumcheck.program.types import is_float, is_opaque


class Unreplayable(UnsupportedError):
    """Some steps have no rule, so the exact result is not known. One of each line is kept."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = list({(step.name, step.place): step for step in steps}.values())
        reasons = "; ".join(map(_reason, self.steps))
        if not all(map(_is_foreign, self.steps)):
            reasons += ". Say what one computes with qn.register_primitive(primitive, like=...)"
        super().__init__(reasons)


def _is_foreign(step: Step) -> bool:
    return primitives.has(step, Trait.FOREIGN) or "reason" in step.params


def _reason(step: Step) -> str:
    what = "runs code outside JAX" if _is_foreign(step) else "has no exact rule"
    return str(step.params.get("reason", f"the primitive {step.name}{step.place} {what}"))


class ExactInterpreter(Interpreter[Any]):
    """Runs a program on an engine, making each free choice and solver's step as JAX made it.

    ``truncation`` bounds the relative error that remains however many bits the engine has.
    ``undersquared_expm`` holds the steps at which JAX's ``expm`` chose too few squarings, and
    ``degenerate`` those that met repeated or zero levels.
    """

    def __init__(
        self,
        capture: Capture,
        engine: Engine,
        choices: Choices,
        *,
        splitting: degeneracy.Splitting,
        extra_squarings: bool,
    ) -> None:
        super().__init__()
        self._capture = capture
        self.engine = engine
        #: What to take for some of the constants, by the ``id`` of each.
        self.substitutes: dict[int, Array] = {}
        self.choices = choices
        self.visits: Counter[Step] = Counter()
        self.truncation = 0.0
        self.undersquared_expm: dict[Step, None] = {}
        self.degenerate: dict[Step, None] = {}
        self._splitting = splitting
        self._extra_squarings = extra_squarings
        self._rules: dict[Step, Callable[..., Any]] = {}

    def constant(self, array: Any) -> Any:
        return self.engine.lift(array) if is_float(array) else array

    def stored(self, array: Any) -> Any:
        substitute = self.substitutes.get(id(array))
        return self.constant(array) if substitute is None else substitute

    def rearrange(self, move: Callable[..., Any], *values: Any) -> Any:
        is_whole = any(value.dtype.kind in "iu" for value in values[len(values) == 1 :])
        return move(*(values if is_whole else self.engine.alike(*values)))

    def decide(self, condition: Array) -> Array:
        return condition

    def opens(self, step: Step) -> bool:
        return not matrix_functions.replaces(step)

    def apply(self, step: Step, operands: list[Any]) -> Sequence[Any]:
        if step not in self._rules:
            if (rule := self._rule(step)) is None:
                raise Unreplayable([*self._without_rules(self._capture.program), step])
            self._rules[step] = integers.without_wrapping(step, primitives.of(step), rule)
        return as_list(self._rules[step](*operands))

    def _without_rules(self, program: Program) -> Iterator[Step]:
        for step in program.steps:
            if step.bodies and self.opens(step):
                for body in step.bodies:
                    yield from self._without_rules(body)
            elif self._rule(step) is None:
                yield step

    def _rule(self, step: Step) -> Callable[..., Any] | None:
        if _is_foreign(step):
            return None
        if not any(is_opaque(aval) or aval.size for aval in step.results):
            return lambda *_: [self.constant(np.zeros(a.shape, a.dtype)) for a in step.results]
        if self._extra_squarings and matrix_functions.counts_squarings(step):
            return partial(self._square_more, step)
        if rule := primitives.rule_for(step):
            if step.steers_solver:
                return partial(self._follow_solver, rule, step)
            if primitives.has_free_choice(step):
                return partial(self._follow_choice, rule, step)
            return partial(rule, self.engine, step)
        return partial(self._natively, step) if primitives.runs_natively(step) else None

    def _natively(self, step: Step, *operands: Any) -> list[Any]:
        rounded = [
            self.engine.to_numpy(operand).astype(aval.dtype) if is_float(aval) else operand
            for operand, aval in zip(operands, step.operands, strict=True)
        ]
        return list(map(self.constant, self._capture.compute(step, rounded)))

    def _recorded(self, step: Step) -> Sequence[Any]:
        """Return the framework's results at this visit, or none if it made fewer visits."""
        recorded, visit = self.choices.get(step, []), self.visits[step]
        self.visits[step] += 1
        return recorded[visit] if visit < len(recorded) else ()

    def _follow_solver(self, rule: Callable[..., Any], step: Step, *operands: Array) -> Any:
        taken = self._recorded(step)
        if taken and np.isfinite(taken[0]).all():
            return self.constant(taken[0])
        return rule(self.engine, step, *operands)

    def _follow_choice(self, rule: Callable[..., Any], step: Step, *operands: Array) -> Any:
        results = rule(self.engine, step, *operands, guide=self._recorded(step))
        if step not in self.degenerate and degeneracy.is_degenerate(self.engine, step, results):
            self.degenerate[step] = None
        if step in self._splitting.steps:
            return degeneracy.split(self.engine, step, results, self._splitting)
        return results

    def _square_more(self, step: Step, *operands: Array) -> Array:
        counts, truncation = matrix_functions.more_squarings(self.engine, step, *operands)
        self.truncation = max(self.truncation, truncation)
        if (self.engine.to_numpy(operands[1]) >= 0).any():
            self.undersquared_expm[step] = None
        return counts
