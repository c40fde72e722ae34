"""How far each entry of the exact result moves when the arguments or the constants move."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from qnumcheck.accuracy.replay.call import CheckedCall, Replayed
from qnumcheck.accuracy.replay.inputs import Input
from qnumcheck.accuracy.sizes import distances, largest
from qnumcheck.core.errors import LimitError
from qnumcheck.core.formats import Format, format_of
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.program.types import is_float

# With one draw of signs, x - y stays put half the time. More are tried, as the work allows.
_FEWEST_DRAWS, _MOST_DRAWS = 3, 8
_WORK_FOR_DRAWS = 2e8
# An argument that is moved far changes by up to the first share, and becomes at least the second.
_FAR_SHARE, FAR_SIZE = 1 / 16, 1 / 8


class Changes:
    """The largest change of each entry, over draws that are made only while they could matter."""

    def __init__(self, draws: Iterator[list[Array]]) -> None:
        self._draws = draws
        self._so_far: dict[int, Array] = {}

    def entries(self, place: int, wanted: Array) -> Array:
        """Draw until every entry of an output has changed by as much as is ``wanted``."""
        return self._until(place, lambda changes: bool((changes >= wanted).all()))

    def largest(self, place: int, wanted: float = 0.0) -> float:
        return largest(self._until(place, lambda changes: largest(changes) >= wanted))

    def _until(self, place: int, suffices: Callable[[Array], bool]) -> Array:
        none = np.zeros(())
        while not suffices(self._so_far.get(place, none)) and (draw := next(self._draws, None)):
            for each, changes in enumerate(draw):
                finite = np.where(np.isfinite(changes), changes, 0)
                self._so_far[each] = np.maximum(self._so_far.get(each, none), finite)
        return self._so_far.get(place, none)


class Sensitivity:
    """``to_arguments`` and ``to_constants`` move them by the eps of the dtype that holds them.

    ``to_stored_constants`` moves each by the eps of the widest form in which it is known, and so
    shows how much of the exact result is only what the rounding of constants has left.
    """

    def __init__(self, call: CheckedCall, exact: Replayed, engine: Engine, seed: int) -> None:
        self._call, self._exact, self._engine, self._seed = call, exact, engine, abs(seed)
        constants = call.inputs.rounded_constants
        self.to_arguments = Changes(map(self._changes, self._moved_arguments()))
        self.to_constants = self.to(constants, lambda each: format_of(each.held.dtype))
        coarse = [each for each in constants if each.format.bits < engine.bits]
        self.to_stored_constants = self.to(coarse, lambda each: each.format)

    def to(self, constants: Sequence[Input], held_in: Callable[[Input], Format]) -> Changes:
        """Move the rounded entries of some constants. Equal constants move alike, as they round."""

        def draws() -> Iterator[list[Array]]:
            random = np.random.default_rng(self._seed)
            keys = random.integers(2**64, size=_FEWEST_DRAWS, dtype=np.uint64)
            for key in keys if constants else ():
                shifts = {x: held_in(x).eps * _scatter(x.parts, key) * x.rounded for x in constants}
                yield self._changes(shifts)

        return Changes(draws())

    @cached_property
    def far_sizes(self) -> dict[int, Array]:
        """The size of each entry once the arguments, other than those that are 0, have moved far.

        Small arguments are made large too, unless that leaves the function's domain.
        """
        random, sizes = np.random.default_rng(self._seed), dict[int, Array]()
        for least in (FAR_SIZE, 0):
            moved = {}
            for argument in self._call.inputs.arguments.values():
                parts, share = argument.parts, random.uniform(0.5, 1, argument.parts.shape)
                grown = np.where(abs(parts) < least, np.sign(parts) * least, parts)
                parts = grown * (1 - _FAR_SHARE * share)
                moved[argument] = self._joined(argument, self._engine.lift(parts))
            with suppress(LimitError):
                outputs = self._call.replay(self._engine, moved).outputs
                results = enumerate(self._call.capture.results)
                sizes = {i: self._engine.sizes(outputs[i]) for i, x in results if is_float(x)}
                if all(np.isfinite(each).all() for each in sizes.values()):
                    break
        return sizes

    def _moved_arguments(self) -> Iterator[dict[Input, Array]]:
        arguments = list(self._call.inputs.arguments.values())
        counts = [2 * argument.held.size for argument in arguments]
        if not any(counts):
            return
        affordable = int(_WORK_FOR_DRAWS / max(self._call.cost(self._engine.bits), 1))
        draws = min(max(affordable, _FEWEST_DRAWS), _MOST_DRAWS)
        for signs in _signs(sum(counts), draws, self._seed):
            shares = zip(arguments, np.split(signs, np.cumsum(counts)[:-1]), strict=True)
            yield {x: format_of(x.held.dtype).eps * s.reshape(x.parts.shape) for x, s in shares}

    def _changes(self, shifts: Mapping[Input, Array]) -> list[Array]:
        """Return the change of each entry when each part of some inputs grows by a given share."""
        engine, moved = self._engine, {}
        for each, shift in shifts.items():
            parts = engine("mul", engine.lift(each.parts), engine("add", 1.0, engine.lift(shift)))
            moved[each] = self._joined(each, parts)
        outputs = self._call.replay(engine, moved).outputs
        results: Iterable[Any] = self._call.capture.results
        return [
            distances(self._exact.engine, old, new) if is_float(kind) else _jumps(old, new)
            for old, new, kind in zip(self._exact.outputs, outputs, results, strict=True)
        ]

    def _joined(self, like: Input, parts: Array) -> Array:
        real, imaginary = parts[..., 0], parts[..., 1]
        return self._engine("complex", real, imaginary) if like.held.dtype.kind == "c" else real


def _signs(count: int, draws: int, seed: int) -> Iterator[Array]:
    """Yield random signs, two for each entry, then variations that part each pair of entries.

    The second draw is the opposite of the first, which may have left the function's domain.
    """
    random = np.random.default_rng(seed)
    signs = random.choice([-1.0, 1.0], count)
    yield signs
    yield -signs
    entries = np.arange(count) // 2
    for bit in range(draws - 2):
        if count <= 2 << (draws - 2) and count > 2 << bit:
            yield np.where(entries >> bit & 1, -signs, signs)
        elif count > 2:
            yield random.choice([-1.0, 1.0], count)


def _scatter(numbers: Array, key: np.uint64) -> Array:
    """Hash the size and the place of each number to a share from ½ to 1, of either sign."""
    bits = abs(numbers).astype(np.float32).view(np.uint32)
    places = np.arange(bits.size, dtype=np.uint64).reshape(bits.shape)
    mixed = (bits + (places << 32)) * (key | np.uint64(1))
    share = ((mixed ^ mixed >> 32) * (key | np.uint64(1))) / 2.0**64
    return np.where(share < 0.5, share - 1, share)


def _jumps(old: Any, new: Any) -> Array:
    is_whole = isinstance(old, np.ndarray) and old.dtype.kind in "biuO"
    return np.asarray(np.abs(old.astype(float) - new.astype(float))) if is_whole else np.zeros(())
