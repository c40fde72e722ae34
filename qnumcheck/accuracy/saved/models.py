"""The arithmetics that may have made a saved result, and how well each explains its error.

A model explains the error by its values if it gives every bit, or has TF32 or bfloat16 products and
leaves at most half of the error. It does so by size if its error is as large, within a factor of 3.
With products of rounded operands, size counts only in a long chain, where a change in the
arguments' last bit scatters the values. A model of functions or of split operands may err 30 times
more than the device. For fewer than 16 numbers, those limits are a tenth and a factor of 10. Values
count for more than size, and this CPU comes first among the models that fit by size.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from qnumcheck.accuracy.comparison import OutputComparison
from qnumcheck.accuracy.gradient.layout import flattened
from qnumcheck.core import progress
from qnumcheck.emulation import arithmetic
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.capture import Capture
from qnumcheck.frontends.front_end import FrontEnd
from qnumcheck.program.types import is_float
from qnumcheck.targets import PRECISIONS, Arithmetic, Target, is_emulated, product_arithmetic
from qnumcheck.targets.function_errors import function_of
from qnumcheck.targets.products import PRODUCTS

# Fewer numbers than this say little, so they must agree better and may differ more in size.
_FEW = 16
#: A model has the values if it leaves this share of the error. Unrelated errors leave all of it.
_LEFT, _LEFT_OF_FEW = 0.5, 0.1
_SIZE, _SIZE_OF_FEW = 3, 10
# Other models, such as those of functions, err as a device does at its worst: up to so much more.
_WORST_CASE = 30
# A model's values mean little once a change in the last bit moves them by this share of the error.
_SCATTER = 0.2
_NUDGES = 3


@dataclass(frozen=True)
class Model:
    """A target at a precision of products. ``None`` is the precision in force."""

    target: Target
    precision: str | None = None

    @property
    def setting(self) -> str:
        return self.precision or jax.config.values["jax_default_matmul_precision"] or "default"

    def in_force(self) -> AbstractContextManager[object]:
        return arithmetic(None, self.target, self.precision)


@dataclass(frozen=True)
class Fit:
    """``models`` compute this program alike.

    ``left`` is the share of the saved error that remains beside their values, if they have them.
    ``ratio`` is the size of the saved error over that of theirs.
    """

    models: list[Model]
    explains: bool
    left: float | None
    ratio: float


@dataclass(frozen=True)
class _Effect:
    """What a model does to one program: to each product, and to each kind of function in it."""

    products: tuple[Arithmetic | None, ...]
    by_three_real_products: bool
    ulps: tuple[float, ...]

    @property
    def reduced(self) -> list[Arithmetic]:
        return [each for each in self.products if each and each.reduced]

    @property
    def has_known_values(self) -> bool:
        """Whether operands are simply rounded. How a device splits them is known less well."""
        return any(each.pieces in (None, (1, 1)) for each in self.reduced)

    @property
    def is_modelled_closely(self) -> bool:
        return self.has_known_values or not (self.reduced or self.ulps)


def fits(
    front_end: FrontEnd,
    arguments: Sequence[Any],
    targets: Sequence[Target],
    comparison: OutputComparison,
    entries: dict[int, Array],
) -> Iterator[Fit]:
    """Try each model on some ``entries`` of the outputs, and stop at one that has every bit."""
    errors = _Errors(comparison, entries)
    saved = errors.of(comparison.call.values)
    for effect, models in _distinct(front_end, arguments, targets).items():
        progress.report(f"trying {models[0].target} at {models[0].setting} precision")
        with models[0].in_force():
            capture, arrays = front_end(arguments)
            runs = [errors.of(capture.run(each)) for each in _nudged(arrays)]
        yield (fit := _fit(models, effect, saved, runs))
        if fit.left == 0:
            return


def _fit(models: list[Model], effect: _Effect, saved: Array, runs: list[Array]) -> Fit:
    finite = np.isfinite(saved)
    if not np.array_equal(finite, np.isfinite(runs[0])):
        return Fit(models, False, None, math.inf)
    saved, runs = saved[finite], [np.where(np.isfinite(x), x, 0)[finite] for x in runs]
    size, sizes, is_few = _norm(saved), list(map(_norm, runs)), saved.size < _FEW
    typical = np.mean(sizes) if is_few or not sizes[0] else sizes[0]
    ratio, left = size / typical if size else 0.0, _norm(saved - runs[0])
    # Any two devices may round to nearest alike, so that shows nothing short of every bit.
    if left <= bool(effect.reduced) * (_LEFT_OF_FEW if is_few else _LEFT) * size:
        return Fit(models, True, left and left / size, ratio)
    scatters = max(_norm(run - runs[0]) for run in runs) >= _SCATTER * sizes[0]
    factor = _SIZE_OF_FEW if is_few else _SIZE
    least = min(sizes) / factor / (1 if effect.is_modelled_closely else _WORST_CASE)
    is_as_large = is_emulated(models[0].target) * least <= size <= factor * max(sizes)
    # One wrong entry may weigh as much as the rounding of many.
    is_as_even = abs(saved).max() <= _SIZE_OF_FEW * np.abs(runs).max()
    may_differ = scatters or not effect.has_known_values
    return Fit(models, bool(may_differ and is_as_large and is_as_even), None, ratio)


class _Errors:
    """Gives the errors of some entries as one vector, with each output in units of its scale."""

    def __init__(self, comparison: OutputComparison, entries: dict[int, Array]) -> None:
        self._outputs = [(p, comparison.output(p), marked) for p, marked in entries.items()]

    def of(self, values: Sequence[Any]) -> Array:
        return flattened(
            (np.asarray(values[place] - 1.0 * output.exact) / (output.scale or 1))[marked]
            for place, output, marked in self._outputs
        )


def _distinct(
    front_end: FrontEnd, arguments: Sequence[Any], targets: Sequence[Target]
) -> dict[_Effect, list[Model]]:
    """Group the models by what they do to this program's products and functions."""
    groups: dict[_Effect, list[Model]] = {}
    settings = [each for each in PRECISIONS if each != Model(targets[0]).setting]
    for target in targets:
        for precision in (None, *settings) if len(set(target.products)) > 1 else (None,):
            with arithmetic(None, None, precision):
                capture, _ = front_end(arguments)
            groups.setdefault(_effect(capture, target), []).append(Model(target, precision))
    return groups


def _effect(capture: Capture, target: Target) -> _Effect:
    products, by_three, functions = [], False, set()
    for step in capture.program.walk():
        dtypes = {str(kind.dtype) for kind in step.operands}
        if step.name in PRODUCTS:
            left, right = step.operands
            products.append(product_arithmetic(target, left, right, step.params))
            by_three |= target.three_real_products and "complex64" in dtypes
        may_be_one = step.name == "div" and not step.operands[0].shape
        name = function_of(step.name, step.params, may_be_one)
        if name and dtypes & {"float32", "complex64"}:
            functions |= {name, "sin", "cos"} if "complex64" in dtypes else {name}
    return _Effect(tuple(products), by_three, tuple(map(target.ulps, sorted(functions))))


def _nudged(arrays: list[Any]) -> Iterator[list[Any]]:
    """Yield the arguments, and then copies whose last bits differ, as a device's sums would."""
    yield arrays
    random = np.random.default_rng(0)

    def moved(array: Any) -> Any:
        if not is_float(array) or array.dtype.itemsize < 4:
            return array
        parts = np.array(array, order="C").reshape(-1).view(array.real.dtype)
        towards = parts * random.integers(3, size=parts.size).astype(parts.dtype)
        return np.nextafter(parts, towards).view(array.dtype).reshape(array.shape)

    for _ in range(_NUDGES):
        yield list(map(moved, arrays))


def _norm(vector: Array) -> float:
    return float(np.hypot.reduce(vector, initial=0))
