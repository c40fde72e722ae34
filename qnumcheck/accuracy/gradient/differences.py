"""The true derivative along some directions, from differences of the exact function.

The step is far smaller than any number that the function meets, and the replay has the bits to
afford that. Step and bits are refined until the quotients on each side stop changing.

A step is 2⁻⁴⁸ times the smallest number, or the inverse of the largest, that the function meets.
The replay has the bits to leave a quotient as accurate as that. One-sided quotients are taken to
the right and to the left, and for a second derivative also across the point. The step then shrinks,
at most four times and by up to 2⁻⁹⁶⁰, until each quotient holds 12 digits or tends to zero. Sides
that differ by more than ``rtol`` are a kink, and so is a quotient that never settles. A direction
is first tried in float64, which is enough if it agrees.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from math import prod
from typing import Any

import numpy as np

from qnumcheck.accuracy.gradient import layout
from qnumcheck.accuracy.gradient.derivative import CheckedDerivative
from qnumcheck.accuracy.replay.inputs import Input
from qnumcheck.core.formats import FLOAT64
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.exact.float64 import Float64Engine
from qnumcheck.exact.multiprecision import MpmathEngine
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float

# A step is 2**-depth. These are added to the largest exponent, up or down, that the function meets.
_DEPTHS = (48, 112, 240, 496, 1008)
_FLOAT64_DEPTHS = (26, 22)
# The first derivative has a side to the right and one to the left. The second has the way across
# too, which alone shows that the first one jumps.
_SIDES: dict[int, list[tuple[int, ...]]] = {1: [(1,), (-1,)], 2: [(1, 1), (-1, -1), (1, -1)]}
# A gap is real if it is so many times what another step changes.
_CLEARLY = 10
_STEADY, _DOUBLE_NOISE = 2.0**-40, 2.0**-48
# A quotient tends to zero if it shrinks as the step does, or twice in a row as this power of it.
_FULL_POWER, _LEAST_POWER = 0.95, 1 / 8
# What moving a coordinate costs in mpmath, in units of work.
_MOVE = 1000


@dataclass(frozen=True)
class Slopes:
    """The limit on each side, for each row of the tensor, and how far it may be off.

    A side is NaN where it lies outside the function's domain, and infinite where it has no limit.
    """

    sides: Array
    doubt: Array

    def value(self, rtol: float) -> Array:
        """Return the derivative, or NaN where the sides differ by more than ``rtol``."""
        low, high = np.fmin.reduce(self.sides), np.fmax.reduce(self.sides)
        agree = high - low <= max(rtol, _STEADY) * np.maximum(-low, high) + 2 * self.doubt
        return np.where(agree & np.isfinite(high - low), low / 2 + high / 2 + 0.0, np.nan)


class Differences:
    """``spent`` counts the work of all replays so far."""

    def __init__(self, derivative: CheckedDerivative) -> None:
        self._call, self._weights = derivative.function, derivative.weights
        self._lead = [] if derivative.lead is None else [derivative.lead]
        self.order = len(derivative.shape) - 1 + len(self._lead)
        inputs, capture = self._call.inputs.arguments, self._call.capture
        self._arrays = {inputs[place]: block for place, block in derivative.by.items()}
        self._dtypes = {
            place: complex if kind.dtype.kind == "c" else float
            for place, kind in enumerate(capture.results)
            if is_float(kind)
        }
        self._count = derivative.shape[-1]
        self._engines: dict[int, Engine] = dict.fromkeys(_FLOAT64_DEPTHS, Float64Engine())
        self._results: dict[tuple[object, ...], list[Any]] = {}
        self.spent = 0.0

    @property
    def cost(self) -> float:
        """About the work of one call of ``along``."""
        return 2 * len(_SIDES[self.order]) * self._cost(4 * FLOAT64.bits)

    @cached_property
    def depths(self) -> list[int]:
        engine = MpmathEngine(2 * FLOAT64.bits)
        self._call.replay(engine)
        return [depth + int(min(engine.reach, FLOAT64.subnormal_bits)) for depth in _DEPTHS]

    def along(self, directions: Sequence[Array]) -> Slopes:
        old, old_noise = self._quotients(directions, self.depths[0])
        sides, doubt = np.zeros(old.shape), np.zeros(old.shape)
        is_open, has_shrunk = np.ones(old.shape, bool), np.zeros(old.shape, bool)
        for coarse, fine in pairwise(self.depths):
            new, noise = self._quotients(directions, fine)
            is_steady = abs(new - old) <= _STEADY * abs(new) + old_noise
            power = np.log2(abs(old / new)) / (fine - coarse)
            shrinks = power >= _LEAST_POWER
            vanishes = (power >= _FULL_POWER) | (shrinks & has_shrunk)
            sides = np.where(is_open, np.where(vanishes, 0, new), sides)
            doubt = np.where(is_open, noise + np.where(vanishes, abs(new), 0), doubt)
            is_open &= ~(
                (is_steady & np.isfinite(new)) | vanishes | (np.isnan(old) & np.isnan(new))
            )
            if not is_open.any():
                break
            old, old_noise, has_shrunk = new, noise, shrinks
        sides = np.where(is_open, np.copysign(np.inf, sides), sides)
        return Slopes(sides, np.max(doubt, 0, where=np.isfinite(sides), initial=0))

    def confirm(self, directions: Sequence[Array], claimed: Array, slack: Array) -> bool:
        """Tell whether every side has a claimed slope. A coarse step that shows so will do."""

        before = np.full((), np.nan)
        for depth in self._coarse_depths():
            sides, noise = self._quotients(directions, depth)
            gaps = abs(sides - claimed)
            if (gaps + noise < slack).all():
                return True
            if (gaps > slack + _CLEARLY * (noise + abs(sides - before))).any():
                return False
            before = sides
        slopes = self.along(directions)
        return bool((abs(slopes.sides - claimed) <= slack + slopes.doubt).all())

    def changed_decision(self) -> Step | None:
        """Return a place where Python would go another way, a step to either side."""
        if self._call.capture.decisions is None:
            return None
        shift, depth = np.random.default_rng(0).uniform(-1, 1, self._count), self.depths[0]
        sides = (self.moved([side * shift], depth) for side in (1, -1))
        changes = (self._call.changed_decision(self.engine(depth), moved) for moved in sides)
        return next(filter(None, changes), None)

    def engine(self, depth: int) -> Engine:
        """Return an engine that leaves a quotient as many trusted bits as its step is deep."""
        if depth not in self._engines:
            self._engines[depth] = MpmathEngine((self.order + 1) * depth * 4 // 3 + 8)
        return self._engines[depth]

    def moved(self, steps: Sequence[Array], depth: int) -> dict[Input, Array]:
        """Return the differentiated arrays after a step in each of some directions."""
        engine, moved = self.engine(depth), dict[Input, Array]()
        for direction, (each, block) in product(steps, self._arrays.items()):
            if (own := block.read(direction)).any():
                step = engine("mul", engine.lift(own), engine.power_of_two(-depth))
                moved[each] = engine("add", moved.get(each, engine.lift(each.written)), step)
        return moved

    def _coarse_depths(self) -> Iterator[int]:
        yield from _FLOAT64_DEPTHS if self.order == 1 else ()
        yield self.depths[0]

    def _cost(self, bits: int) -> float:
        return self._call.cost(bits) + _MOVE * self._count * (bits != Float64Engine.bits)

    def _after(self, steps: Sequence[Array], depth: int) -> list[Any]:
        if (key := (depth, *sorted(step.tobytes() for step in steps))) not in self._results:
            engine = self.engine(depth)
            outputs = self._call.replay(engine, self.moved(steps, depth)).outputs
            self._results[key] = [outputs[place] for place in self._dtypes]
            self.spent += self._cost(engine.bits)
        return self._results[key]

    def _quotient(self, taken: list[Array], steps: list[Array], depth: int) -> list[Any]:
        if not steps:
            return self._after(taken, depth)
        far, near = (self._quotient(x, steps[1:], depth) for x in ([*taken, steps[0]], taken))
        engine = self.engine(depth)
        over_step = engine.power_of_two(depth)
        return [engine("mul", engine("sub", *y), over_step) for y in zip(far, near, strict=True)]

    def _quotients(self, directions: Sequence[Array], depth: int) -> tuple[Array, Array]:
        """Return the quotient of each side and row, and what the engine's rounding may add."""

        def rows(*signs: int) -> Array:
            steps = list(map(np.multiply, signs, [*self._lead, *directions]))
            doubles = map(self.engine(depth).to_numpy, self._quotient([], steps, depth))
            return prod(signs) * layout.flattened(map(np.asarray, doubles, self._dtypes.values()))

        sides, values = np.array([rows(*signs) for signs in _SIDES[self.order]]), abs(rows())
        noise = np.ldexp(values, -depth) + _DOUBLE_NOISE * np.nan_to_num(abs(sides), posinf=0)
        sides[:, ~np.isfinite(values)] = np.nan
        if self._weights is None:
            return sides, noise
        return (sides @ self._weights)[:, None], (noise @ abs(self._weights))[:, None]
