"""A program in high precision. Floats belong to an engine; everything else stays as JAX has it."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from qnumcheck.core.errors import UnsupportedError
from qnumcheck.exact.floating import Array, Engine
from qnumcheck.shadow import native, primitives
from qnumcheck.shadow.dtypes import is_float, is_opaque
from qnumcheck.shadow.interpreter import Interpreter, as_list
from qnumcheck.shadow.primitives import matrix_functions, spectra
from qnumcheck.shadow.program import Step


class Unreplayable(UnsupportedError):
    """A step has no rule, so the exact result is not known."""

    def __init__(self, step: Step) -> None:
        what = "runs code outside JAX" if primitives.is_foreign(step) else "has no exact rule"
        super().__init__(f"the primitive {step.name}{step.place} {what}")
        self.step = step


class Replay(Interpreter[Any]):
    """Runs a program on an engine, making each free choice as JAX made it.

    ``truncation`` bounds the relative error that remains however many bits the engine has.
    ``strained`` holds the steps at which JAX's ``expm`` chose too few squarings.
    """

    def __init__(
        self, engine: Engine, choices: native.Choices, *, parts_levels: bool, squares_more: bool
    ) -> None:
        super().__init__()
        self.engine = engine
        self.choices = choices
        self.visits: Counter[Step] = Counter()
        self.truncation = 0.0
        self.strained: dict[Step, None] = {}
        self._parts_levels = parts_levels
        self._squares_more = squares_more
        self._rules: dict[Step, Callable[..., Any]] = {}

    def constant(self, array: Any) -> Any:
        return self.engine.lift(array) if is_float(array) else array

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
        if primitives.is_foreign(step):
            raise Unreplayable(step)
        if not any(is_opaque(aval) or aval.size for aval in step.results):
            return lambda *_: [self.constant(np.zeros(a.shape, a.dtype)) for a in step.results]
        if spectra.has_gauge(step):
            return partial(self._follow_choice, step)
        if self._squares_more and matrix_functions.counts_squarings(step):
            return partial(self._square_more, step)
        if rule := primitives.rule_for(step):
            return partial(rule, self.engine, step)
        if primitives.runs_natively(step):
            return partial(self._natively, step)
        raise Unreplayable(step)

    def _natively(self, step: Step, *operands: Any) -> list[Any]:
        rounded = [
            self.engine.to_numpy(operand).astype(aval.dtype) if is_float(aval) else operand
            for operand, aval in zip(operands, step.operands, strict=True)
        ]
        return list(map(self.constant, native.bind(step, rounded)))

    def _follow_choice(self, step: Step, matrix: Array) -> Any:
        recorded, visit = self.choices.get(step, []), self.visits[step]
        self.visits[step] += 1
        guide = recorded[visit] if visit < len(recorded) else ()
        results = spectra.RULES[step.name](self.engine, step, matrix, guide)
        return spectra.parted(self.engine, step, results) if self._parts_levels else results

    def _square_more(self, step: Step, *operands: Array) -> Array:
        counts, truncation = matrix_functions.more_squarings(self.engine, step, *operands)
        self.truncation = max(self.truncation, truncation)
        if (self.engine.to_numpy(operands[1]) >= 0).any():
            self.strained[step] = None
        return counts
