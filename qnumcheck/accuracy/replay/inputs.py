"""The floating-point arguments and constants of a call, and what rounding has done to them.

A Python float among the arguments means the float that JAX makes of it. The true value of a
single-precision constant in double code is not known, so its error is what its rounding can have
done.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qnumcheck.core.formats import FLOAT32, FLOAT64, Format, format_of
from qnumcheck.exact.engine import Array
from qnumcheck.program.steps import Program, Step
from qnumcheck.program.types import is_float

# A number that needs more bits than this was rounded, where 1, 0.5 and 4096.25 were not.
_SHORT_BITS = 16


@dataclass(frozen=True, eq=False)
class Input:
    """An array as the framework ``held`` it, and as the user had ``written`` it if that is known.

    ``reader`` is the first step that uses it.
    """

    noun: str
    held: Array
    written: Array
    reader: Step | None

    @property
    def is_narrowed(self) -> bool:
        return self.written is not self.held

    @cached_property
    def parts(self) -> Array:
        """The real and imaginary parts as doubles, along a last axis."""
        return np.stack([self.written.real, self.written.imag], -1).astype(float)

    @cached_property
    def rounded(self) -> Array:
        """Which of ``parts`` have been rounded, as far as their bits tell."""
        bits = min(_SHORT_BITS, 2 * format_of(self.held.dtype).bits // 3)
        is_count = (self.parts == np.rint(self.parts)) & (abs(self.parts) < 2**FLOAT32.bits)
        return np.asarray(_needs_more_than(bits, self.parts) & ~is_count)

    @cached_property
    def format(self) -> Format:
        """The format that it was rounded to before the replay got it."""
        stored = format_of(self.written.dtype)
        if stored is not FLOAT64 or _needs_more_than(FLOAT32.bits, self.parts).any():
            return stored
        return FLOAT32 if _were_rounded_to_single(self.parts[self.rounded]) else stored

    def __str__(self) -> str:
        if self.held.ndim:
            return f"{self.noun} of shape {self.held.shape}"
        return f"{self.noun} {self.written.item():.{16 if self.format is FLOAT64 else 8}g}"


@dataclass(frozen=True)
class Inputs:
    """``arguments`` go by their place, and the user's ``constants`` by the ``id`` of the array."""

    arguments: dict[int, Input]
    constants: dict[int, Input]

    @cached_property
    def rounded_constants(self) -> list[Input]:
        return [constant for constant in self.constants.values() if constant.rounded.any()]


def inputs_of(program: Program, arrays: Sequence[Any], narrowed: Mapping[int, Array]) -> Inputs:
    def described(noun: str, held: Array, reader: Step | None) -> Input:
        written = narrowed.get(id(held), held)
        is_same = written is held or np.array_equal(written, held, equal_nan=True)
        return Input(noun, held, held if is_same else written, reader)

    readers: Mapping[int | None, Step] = dict(program.readers().items())
    arguments = {
        place: described("argument", array, readers.get(slot))
        for place, (array, slot) in enumerate(zip(arrays, program.inputs, strict=True))
        if is_float(array)
    }
    # In ``t <= 0.1`` at t = 0.1, both are the same number, and the argument is known only rounded.
    given = [x for x in arguments.values() if not x.is_narrowed]
    constants: dict[int, Input] = {}
    for array, reader in program.read_constants():
        if is_float(array) and not reader.is_internal and id(array) not in constants:
            constant = described("constant", array, reader)
            if constant.is_narrowed and not array.ndim:
                as_held = Input("constant", array, array, reader)
                is_given = (array in x.held and x.rounded.any() for x in given)
                constant = as_held if as_held.rounded.any() and any(is_given) else constant
            constants[id(array)] = constant
    return Inputs(arguments, constants)


def _were_rounded_to_single(numbers: Array) -> bool:
    """Tell widened float32 from doubles that merely fit it, as 1e9, 12! and 1 + 2**-20 do."""
    sizes = np.unique(abs(numbers[2 * numbers % 1 != 0]))
    digits = np.ldexp(np.frexp(sizes)[0], FLOAT32.bits).astype(int)
    digits = digits[np.bitwise_count(digits ^ digits << 1) > 4]  # More than two runs of ones.
    # Rounding leaves each last bit 0 only half of the time, so many of those show an exact grid.
    spare = np.bitwise_count((digits & -digits) - 1)
    return bool(len(digits)) and len(digits) * int(spare.min()) < FLOAT32.bits - _SHORT_BITS


def _needs_more_than(bits: int, numbers: Array) -> Array:
    return np.asarray(
        np.modf(np.frexp(np.nan_to_num(numbers, posinf=0, neginf=0))[0] * 2**bits)[0] != 0
    )
