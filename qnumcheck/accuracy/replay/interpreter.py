"""The walk over a program: calls, loops and branches. What a value is, a subclass says."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from qnumcheck.accuracy.replay import limits
from qnumcheck.core import progress
from qnumcheck.exact.engine import Array
from qnumcheck.primitives.movement import keep_going
from qnumcheck.primitives.reductions import axes_first
from qnumcheck.program.steps import Program, Step

Value = TypeVar("Value")


class Interpreter(ABC, Generic[Value]):
    """Runs programs on values of one kind. A result that nothing uses may be ``None``."""

    def __init__(self) -> None:
        self._starts: dict[Program, list[Any]] = {}

    @abstractmethod
    def constant(self, array: Any) -> Value:
        """Take in an array of JAX's."""

    @abstractmethod
    def apply(self, step: Step, operands: list[Value]) -> Sequence[Value | None]:
        """Compute a step as a whole."""

    @abstractmethod
    def rearrange(self, move: Callable[..., Any], *values: Value) -> Value:
        """Apply a NumPy function that moves entries and computes nothing."""

    @abstractmethod
    def decide(self, condition: Value) -> Array | None:
        """Read a condition. ``None`` hands the rest of the branch or loop to ``apply``."""

    def stored(self, array: Any) -> Value:
        """Take in one of a program's constants."""
        return self.constant(array)

    def opens(self, step: Step) -> bool:
        """Tell whether to walk through a step's bodies, rather than ``apply`` it."""
        return True

    def iterate(self, loop: Step, operands: list[Value]) -> list[Any]:
        """Make one pass through the body of a loop."""
        return self.run(loop.bodies[-1], operands)

    def run(self, program: Program, arguments: Sequence[Value]) -> list[Any]:
        if program not in self._starts:
            known = {number: self.stored(array) for number, array in program.constants.items()}
            self._starts[program] = list(map(known.get, range(program.slots)))
        slots = self._starts[program].copy()
        _store(slots, program.inputs, arguments)
        for step in program.steps:
            _store(slots, step.outputs, self.execute(step, [slots[i] for i in step.inputs]))
            for number in step.frees:
                slots[number] = None
            progress.advance()
        return [None if number is None else slots[number] for number in program.outputs]

    def execute(self, step: Step, operands: list[Value]) -> Sequence[Any]:
        if not (step.bodies and self.opens(step)):
            return self.apply(step, operands)
        match step.name:
            case "cond":
                return self._cond(step, operands)
            case "scan":
                return self._scan(step, operands)
            case "while":
                return self._while(step, operands)
            case "reduce":
                return self._reduce(step, operands)
        if "passed" in step.params:
            operands = [operands[place] for place in step.params["passed"]]
        return self.run(step.bodies[0], operands)

    def _cond(self, step: Step, operands: list[Value]) -> Sequence[Any]:
        index = self.decide(operands[0])
        if index is None:
            return self.apply(step, operands)
        return self.run(step.bodies[int(index)], operands[1:])

    def _scan(self, step: Step, operands: list[Value]) -> Sequence[Any]:
        fixed, carried = step.params["fixed"], step.params["carried"]
        constants, carry = operands[:fixed], operands[fixed : fixed + carried]
        length, reverse = step.params["length"], step.params["reverse"]
        rows: dict[int, list[Value]] = {
            place: [] for place, slot in enumerate(step.outputs[carried:]) if slot is not None
        }
        for index in reversed(range(length)) if reverse else range(length):
            row = partial(_pick, (index,))
            slices = [self.rearrange(row, whole) for whole in operands[fixed + carried :]]
            results = self.iterate(step, constants + carry + slices)
            carry = results[:carried]
            for place, collected in rows.items():
                collected.append(results[carried + place])
        stacks: list[Value | None] = [None] * (len(step.outputs) - carried)
        for place, collected in rows.items():
            aval = step.results[carried + place]
            stacks[place] = (
                self.rearrange(_stack, *(collected[::-1] if reverse else collected))
                if collected
                else self.constant(np.zeros(aval.shape, aval.dtype))
            )
        return [*carry, *stacks]

    def _reduce(self, step: Step, operands: list[Value]) -> Sequence[Any]:
        count, axes = len(step.outputs), step.params["dimensions"]
        merged = [self.rearrange(lambda x: axes_first(x, axes), x) for x in operands[:count]]
        terms, shape = prod(step.operands[0].shape[axis] for axis in axes), step.results[0].shape
        totals = []
        for index in np.ndindex(shape):
            total = operands[count:]
            for term in range(terms):
                entries = [self.rearrange(partial(_pick, (term, *index)), x) for x in merged]
                total = self.run(step.bodies[0], total + entries)
            totals.append(total)
        stacks = zip(*totals, strict=True)
        return [self.rearrange(lambda *xs: _stack(*xs).reshape(shape), *xs) for xs in stacks]

    def _while(self, step: Step, operands: list[Value]) -> Sequence[Any]:
        tested, fixed = step.params["tested"], step.params["fixed"]
        carry = operands[fixed:]
        for _ in range(limits.WHILE_STEPS + 1):
            going = self.decide(self.run(step.bodies[0], operands[:tested] + carry)[0])
            if going is None:
                return self.apply(step, operands[:fixed] + carry)
            if not going.any():
                return carry
            following = self.iterate(step, operands[tested:fixed] + carry)
            if not going.all():
                pairs = zip(following, carry, strict=True)
                following = [self.rearrange(partial(keep_going, going), *pair) for pair in pairs]
            carry = following
        raise limits.endless_loop(step)


def _store(slots: list[Any], numbers: Sequence[int | None], values: Sequence[Any]) -> None:
    for number, value in zip(numbers, values, strict=True):
        if number is not None:
            slots[number] = value


def _pick(index: tuple[int, ...], array: Any) -> Any:
    return array[*index, ...]


def _stack(*rows: Any) -> Any:
    return jnp.stack(rows) if isinstance(rows[0], jax.Array) else np.stack(rows)
