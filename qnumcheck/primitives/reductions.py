"""Primitives that combine the entries along axes, or within windows."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np
from jax import lax
from numpy.lib.stride_tricks import sliding_window_view

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives.indexing import combine_at, positions, ranks, take
from qnumcheck.primitives.movement import pad
from qnumcheck.primitives.spec import Primitive, Trait
from qnumcheck.program.steps import Step

_FUNCTIONS = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}
_IDENTITIES = {"add": 0.0, "mul": 1.0, "max": -np.inf, "min": np.inf}


def axes_first(x: Array, axes: Sequence[int]) -> Array:
    """Return the array with these axes merged into one, which comes first."""
    rest = [size for axis, size in enumerate(x.shape) if axis not in axes]
    merged = prod(x.shape[axis] for axis in axes)
    return np.moveaxis(x, axes, range(len(axes))).reshape(merged, *rest)


def _identity(engine: Engine, function: str, step: Step, shape: tuple[int, ...] = ()) -> Array:
    return engine.lift(np.full(shape, _IDENTITIES[function], step.results[0].dtype))


def _reduce(function: str, engine: Engine, step: Step, x: Array) -> Array:
    if not x.size:
        return _identity(engine, function, step, step.results[0].shape)
    return engine.fold(function, axes_first(x, step.params["axes"]))


def _position_of_extreme(sign: int, engine: Engine, step: Step, x: Array) -> Array:
    keys = np.where(np.isnan(engine.to_numpy(x)), x.size**2, sign * ranks(engine, x))
    return np.asarray(keys.argmax(step.params["axes"][0]), step.params["index_dtype"])


def _cumulative(function: str, engine: Engine, step: Step, x: Array) -> Array:
    order = slice(None, None, -1 if step.params["reverse"] else 1)
    totals = _prefixes(engine, function, np.moveaxis(x, step.params["axis"], 0)[order])
    return np.moveaxis(totals[order], 0, step.params["axis"])


def _prefixes(engine: Engine, function: str, x: Array) -> Array:
    """Accumulate along the first axis, in twice the work of a loop but a logarithm of its calls."""
    if len(x) < 2:
        return x
    odd = _prefixes(engine, function, engine(function, x[:-1:2], x[1::2]))
    even = engine(function, odd[: len(x[2::2])], x[2::2])
    first, odd, even = engine.alike(x[:1], odd, even)
    totals = np.empty(x.shape, odd.dtype)
    totals[:1], totals[1::2], totals[2::2] = first, odd, even
    return totals


def windows(
    shape: tuple[int, ...],
    sizes: Sequence[int],
    strides: Sequence[int],
    padding: Sequence[tuple[int, int]],
    base_dilation: Sequence[int],
    window_dilation: Sequence[int],
) -> Array:
    """Return the places in each window, with -1 for padding. The first axis runs over a window."""
    widths = [(*ends, gap - 1) for ends, gap in zip(padding, base_dilation, strict=True)]
    padded = pad(positions(shape), np.array(-1, np.int32), widths)
    spans = [(size - 1) * gap + 1 for size, gap in zip(sizes, window_dilation, strict=True)]
    steps = tuple(slice(None, None, stride) for stride in (*strides, *window_dilation))
    view = sliding_window_view(padded, tuple(spans))[steps]
    return axes_first(view, range(len(shape), 2 * len(shape)))


def _windows_of(step: Step, shape: tuple[int, ...]) -> Array:
    params, plain = step.params, [1] * len(shape)
    return windows(
        shape,
        params["window_dimensions"],
        params["window_strides"],
        params["padding"],
        params.get("base_dilation", plain),
        params.get("window_dilation", plain),
    )


def _reduce_window(function: str, engine: Engine, step: Step, x: Array) -> Array:
    padded = np.concatenate(engine.alike(x.reshape(-1), _identity(engine, function, step, (1,))))
    return engine.fold(function, take(padded, _windows_of(step, x.shape)))


def _selected(engine: Engine, step: Step, x: Array) -> Array:
    """Return the place of the largest entry in each window, or of the smallest."""
    places = _windows_of(step, x.shape)
    keys = ranks(engine, x) * (1 if step.params["select_prim"] is lax.ge_p else -1)
    best = np.where(places < 0, keys.min() - 1, take(keys, places)).argmax(0)
    return np.take_along_axis(places, best[None], 0)[0, ...]


def _select_and_scatter_add(engine: Engine, step: Step, source: Array, x: Array) -> Array:
    zeros = _identity(engine, "add", step, x.shape)
    return combine_at(engine, "add", zeros, _selected(engine, step, x).reshape(-1), source)


_RULES: dict[str, Callable[..., Any]] = {
    **{f"reduce_{name}": partial(_reduce, f) for name, f in _FUNCTIONS.items()},
    **{f"cum{name}": partial(_cumulative, f) for name, f in _FUNCTIONS.items()},
    **{f"reduce_window_{n}": partial(_reduce_window, _FUNCTIONS[n]) for n in ("sum", "max", "min")},
    "argmax": partial(_position_of_extreme, 1),
    "argmin": partial(_position_of_extreme, -1),
    "select_and_gather_add": lambda e, step, tangents, x: take(tangents, _selected(e, step, x)),
    "select_and_scatter_add": _select_and_scatter_add,
}
PRIMITIVES = {
    name: Primitive(rule, Trait.LONG_SUM if name in ("cumsum", "reduce_sum") else Trait.NONE)
    for name, rule in _RULES.items()
}
PRIMITIVES["cumlogsumexp"] = Primitive(
    partial(_cumulative, "logaddexp"), unmodelled="function with no error bound"
)
