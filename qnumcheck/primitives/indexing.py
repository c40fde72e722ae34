"""Gathers, scatters and sorts. JAX moves arrays of positions, and the entries follow them."""

from functools import cmp_to_key, partial
from typing import Any

import numpy as np
from jax import lax

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives.spec import Primitive, Trait
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float

_NOWHERE = -1


def positions(shape: tuple[int, ...], start: int = 0) -> Array:
    """Return each entry's place in the flattened array."""
    return np.arange(start, start + np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)


def take(x: Array, places: Array) -> Array:
    return x.reshape(-1)[places.reshape(-1)].reshape(places.shape)


def _take(step: Step, places: Array, *sources: Array) -> Array:
    flat = [x.reshape(-1) for x in sources]
    return take(flat[0] if len(flat) == 1 else np.concatenate(flat), places)


def _gather(step: Step, x: Array, indices: Array) -> Array:
    params = {**step.params, "fill_value": _NOWHERE}
    places = np.asarray(lax.gather_p.bind(positions(x.shape), indices, **params))
    gathered = take(x, places)
    if (places == _NOWHERE).any():
        gathered[places == _NOWHERE] = _filler(step, gathered)
    return gathered


def _filler(step: Step, like: Array) -> Any:
    """Return what a gather gives out of bounds, in the storage of ``like``."""
    value = step.params["fill_value"]
    if like.dtype == object:
        return type(like.flat[0])(value)
    return np.zeros((), like.dtype) if like.dtype.names else value


def _scatter(step: Step, x: Array, indices: Array, updates: Array) -> Array:
    old, new = positions(x.shape), positions(updates.shape, x.size)
    places = np.asarray(lax.scatter_p.bind(old, indices, new, **step.params))
    return take(np.concatenate([x.reshape(-1), updates.reshape(-1)]), places)


def destinations(step: Step, indices: Array) -> Array:
    """Return the place that each update of a scatter goes to, by the gather that undoes it."""
    (x, _, updates), numbers = step.operands, step.params["dimension_numbers"]
    windows = iter(updates.shape[axis] for axis in numbers.update_window_dims)
    single = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
    sizes = [1 if axis in single else next(windows) for axis in range(x.ndim)]
    clips = step.params["mode"] == lax.GatherScatterMode.CLIP
    places = lax.gather(
        positions(x.shape),
        indices,
        lax.GatherDimensionNumbers(*numbers),
        sizes,
        mode="clip" if clips else "fill",
        fill_value=_NOWHERE,
    )
    return np.asarray(places).reshape(-1)


def combine_at(engine: Engine, function: str, x: Array, places: Array, updates: Array) -> Array:
    """Return ``x`` with each update combined into the entry at its place."""
    order = np.argsort(places, kind="stable")
    order = order[places[order] != _NOWHERE]
    if not order.size:
        return x
    places, updates = places[order], updates.reshape(-1)[order]
    total = x.reshape(-1)
    # Each round takes the next update of every place, so that no two in it collide.
    turns = np.arange(len(places)) - np.searchsorted(places, places)
    for chosen in np.split(np.argsort(turns, kind="stable"), np.cumsum(np.bincount(turns))[:-1]):
        combined = engine(function, total[places[chosen]], updates[chosen])
        total, combined = engine.alike(total, combined)
        total = total.copy() if np.may_share_memory(total, x) else total
        total[places[chosen]] = combined
    return total.reshape(x.shape)


def _combining_scatter(
    function: str, engine: Engine, step: Step, x: Array, indices: Array, updates: Array
) -> Array:
    return combine_at(engine, function, x, destinations(step, indices), updates)


def _add_at(engine: Engine, step: Step, x: Array, places: Array, terms: Array) -> Array:
    places, terms = np.broadcast_arrays(places, terms)
    return combine_at(engine, "add", x, places.reshape(-1), terms)


def _add_integers_at(engine: Engine, step: Step, x: Array, places: Array, terms: Array) -> Array:
    total = x.flatten()
    np.add.at(total, places, terms)
    return total.reshape(x.shape)


def ranks(engine: Engine, x: Array) -> Array:
    """Return integers that are ordered as the numbers are, with NaN above all."""
    rounded = engine.to_numpy(x).reshape(-1)
    _, coarse, counts = np.unique(rounded, return_inverse=True, return_counts=True)
    fine = np.zeros_like(coarse)

    def compare(i: int, j: int) -> int:
        a, b = x.flat[[i]], x.flat[[j]]
        return int(engine("lt", b, a).item()) - int(engine("lt", a, b).item())

    # Numbers that round to the same double may still differ.
    for tie in np.flatnonzero(counts > 1) if rounded.dtype != x.dtype else ():
        members = sorted(np.flatnonzero(coarse == tie).tolist(), key=cmp_to_key(compare))
        fine[members[1:]] = np.cumsum(list(map(compare, members[1:], members)))
    return (coarse * x.size + fine).reshape(x.shape)


def _sort(engine: Engine, step: Step, *operands: Array) -> list[Array]:
    axis = step.params["dimension"]
    keys = [
        ranks(engine, key) if is_float(aval) else key
        for key, aval in zip(operands[: step.params["num_keys"]], step.operands, strict=False)
    ]
    order = np.lexsort(keys[::-1], axis)
    return [np.take_along_axis(operand, order, axis) for operand in operands]


def _top_k(engine: Engine, step: Step, x: Array) -> list[Array]:
    axis = step.params["axis"]
    order = np.argsort(-ranks(engine, x), axis, stable=True).take(range(step.params["k"]), axis)
    return [np.take_along_axis(x, order, axis), order.astype(step.results[1].dtype)]


PRIMITIVES = {
    "add_at": Primitive(_add_at, Trait.LONG_SUM, on_integers=_add_integers_at),
    "gather": Primitive(move=_gather, steering=(1,)),
    "scatter": Primitive(move=_scatter, steering=(1,)),
    "scatter-add": Primitive(partial(_combining_scatter, "add"), Trait.LONG_SUM),
    **{
        f"scatter-{function}": Primitive(partial(_combining_scatter, function))
        for function in ("max", "min", "mul", "sub")
    },
    "sort": Primitive(_sort),
    "take": Primitive(move=_take, steering=(0,)),
    "top_k": Primitive(_top_k),
}
