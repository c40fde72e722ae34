"""A program in high precision. Floats belong to an engine; everything else stays as JAX has it."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from qnumcheck import primitives
from qnumcheck.accuracy.replay import native
from qnumcheck.accuracy.replay.interpreter import Interpreter, as_list
from qnumcheck.core.errors import UnsupportedError
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.frontends.capture import Capture
from qnumcheck.primitives import matrix_functions, spectra
from qnumcheck.primitives.spec import Trait
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float, is_opaque


class Unreplayable(UnsupportedError):
    """A step has no rule, so the exact result is not known."""

    def __init__(self, step: Step) -> None:
        what = (
            "runs code outside JAX" if primitives.has(step, Trait.FOREIGN) else "has no exact rule"
        )
        super().__init__(step.params.get("reason", f"the primitive {step.name}{step.place} {what}"))
        self.step = step


class ExactInterpreter(Interpreter[Any]):
    """Runs a program on an engine, making each free choice as JAX made it.

    ``truncation`` bounds the relative error that remains however many bits the engine has.
    ``strained`` holds the steps at which JAX's ``expm`` chose too few squarings.
    """

    def __init__(
        self,
        capture: Capture,
        engine: Engine,
        choices: native.Choices,
        *,
        split_degeneracies: bool,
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
        self._split_degeneracies = split_degeneracies
        self._extra_squarings = extra_squarings
        self._rules: dict[Step, Callable[..., Any]] = {}

    def constant(self, array: Any) -> Any:
        return self.engine.lift(array) if is_float(array) else array

    def stored(self, array: Any) -> Any:
        substitute = self.substitutes.get(id(array))
        return self.constant(array) if substitute is None else substitute

    def rearrange(self, move: Callable[..., Any], *values: Any) -> Any:
        return move(*self.engine.alike(*values))

    def decide(self, condition: Array) -> Array:
        return condition

    def opens(self, step: Step) -> bool:
        return not matrix_functions.replaces(step)

    def apply(self, step: Step, operands: list[Any]) -> Sequence[Any]:
        if step not in self._rules:
            self._rules[step] = self._rule(step)
        return as_list(self._rules[step](*operands))

    def _rule(self, step: Step) -> Callable[..., Any]:
        if primitives.has(step, Trait.FOREIGN) or "reason" in step.params:
            raise Unreplayable(step)
        if not any(is_opaque(aval) or aval.size for aval in step.results):
            return lambda *_: [self.constant(np.zeros(a.shape, a.dtype)) for a in step.results]
        if self._extra_squarings and matrix_functions.counts_squarings(step):
            return partial(self._square_more, step)
        if rule := primitives.rule_for(step):
            if primitives.has_free_choice(step):
                return partial(self._follow_choice, rule, step)
            return partial(rule, self.engine, step)
        if primitives.runs_natively(step):
            return partial(self._natively, step)
        raise Unreplayable(step)

    def _natively(self, step: Step, *operands: Any) -> list[Any]:
        rounded = [
            self.engine.to_numpy(operand).astype(aval.dtype) if is_float(aval) else operand
            for operand, aval in zip(operands, step.operands, strict=True)
        ]
        return list(map(self.constant, self._capture.compute(step, rounded)))

    def _follow_choice(self, rule: Callable[..., Any], step: Step, matrix: Array) -> Any:
        recorded, visit = self.choices.get(step, []), self.visits[step]
        self.visits[step] += 1
        guide = recorded[visit] if visit < len(recorded) else ()
        results = rule(self.engine, step, matrix, guide)
        return (
            spectra.split_levels(self.engine, step, results)
            if self._split_degeneracies
            else results
        )

    def _square_more(self, step: Step, *operands: Array) -> Array:
        counts, truncation = matrix_functions.more_squarings(self.engine, step, *operands)
        self.truncation = max(self.truncation, truncation)
        if (self.engine.to_numpy(operands[1]) >= 0).any():
            self.undersquared_expm[step] = None
        return counts
