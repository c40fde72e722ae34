"""Primitives that move entries in a pattern that NumPy can follow directly."""

from collections.abc import Callable, Iterable, Sequence
from types import EllipsisType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from qnumcheck.exact.engine import Array
from qnumcheck.primitives.spec import Primitive
from qnumcheck.program.steps import Step

_Region = tuple[slice | EllipsisType, ...]


def _region(slices: Iterable[slice]) -> _Region:
    """Return an index that gives an array, even of no dimensions, and never a bare entry."""
    return (*slices, ...)


def _broadcast_in_dim(step: Step, x: Array) -> Array:
    shape = [1] * len(step.params["shape"])
    for axis, size in zip(step.params["broadcast_dimensions"], x.shape, strict=True):
        shape[axis] = size
    order = np.argsort(step.params["broadcast_dimensions"])
    return np.broadcast_to(x.transpose(order).reshape(shape), step.params["shape"])


def _reshape(step: Step, x: Array) -> Array:
    order = step.params.get("dimensions") if step.name == "reshape" else None
    return (x if order is None else x.transpose(order)).reshape(step.results[0].shape)


def _slice(step: Step, x: Array) -> Array:
    params = step.params
    strides = params["strides"] or [1] * x.ndim
    return x[_region(map(slice, params["start_indices"], params["limit_indices"], strides))]


def _window(x: Array, starts: Sequence[Array], sizes: Sequence[int]) -> _Region:
    """Return the index of a window, moved inside the array where it sticks out."""
    corner = [
        max(0, min(int(start), whole - size))
        for start, whole, size in zip(starts, x.shape, sizes, strict=True)
    ]
    return _region(slice(start, start + size) for start, size in zip(corner, sizes, strict=True))


def _dynamic_update_slice(step: Step, x: Array, update: Array, *starts: Array) -> Array:
    updated = x.copy()
    updated[_window(x, starts, update.shape)] = update
    return updated


def pad(x: Array, filler: Array, widths: Sequence[tuple[int, int, int]]) -> Array:
    """Add entries before, after and between those of each axis. A negative width removes some."""
    shape, inside, kept = [], [], []
    for size, (before, after, between) in zip(x.shape, widths, strict=True):
        start, spread = max(before, 0), max(size * (between + 1) - between, 0)
        shape.append(start + spread + max(after, 0))
        inside.append(slice(start, start + spread, between + 1))
        kept.append(slice(start - before, start + spread + after))
    padded = np.broadcast_to(filler, shape).copy()
    padded[_region(inside)] = x
    return padded[_region(kept)]


def _select_n(step: Step, which: Array, *cases: Array) -> Array:
    chosen = cases[0]
    for index, case in enumerate(cases[1:], 1):
        chosen = np.where(which >= index, case, chosen)
    return chosen


def _split(step: Step, x: Array) -> list[Array]:
    return np.split(x, np.cumsum(step.params["sizes"])[:-1], step.params["axis"])


def _unstack(step: Step, x: Array) -> list[Array]:
    rows = np.moveaxis(x, step.params["axis"], 0)
    return [rows[index, ...] for index in range(len(rows))]


def keep_going(going: Any, new: Any, old: Any) -> Any:
    """Advance those members of a batched ``while`` loop whose condition still holds."""
    library = jnp if isinstance(new, jax.Array) else np
    return library.where(going.reshape(going.shape + (1,) * (new.ndim - going.ndim)), new, old)


IDENTITIES = """copy device_put layout_constraint name optimization_barrier pvary reshard
    sharding_constraint stage stop_gradient""".split()  # noqa: SIM905
_MOVES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(IDENTITIES, lambda step, *xs: xs),
    "broadcast_in_dim": _broadcast_in_dim,
    "concatenate": lambda step, *xs: np.concatenate(xs, step.params["dimension"]),
    "dynamic_slice": lambda step, x, *starts: x[_window(x, starts, step.params["slice_sizes"])],
    "dynamic_update_slice": _dynamic_update_slice,
    "pad": lambda step, x, filler: pad(x, filler, step.params["padding_config"]),
    "reshape": _reshape,
    "rev": lambda step, x: np.flip(x, step.params["dimensions"]) if x.ndim else x,
    "select_n": _select_n,
    "slice": _slice,
    "split": _split,
    "squeeze": _reshape,
    "stack": lambda step, *xs: np.stack(xs, step.params["axis"]),
    "tile": lambda step, x: np.tile(x, step.params["reps"]),
    "transpose": lambda step, x: x.transpose(step.params["permutation"]),
    "unstack": _unstack,
}
_STEERING = {
    "dynamic_slice": range(1, 100),
    "dynamic_update_slice": range(2, 100),
    "select_n": range(1),
}
PRIMITIVES = {
    name: Primitive(move=move, steering=_STEERING.get(name, ())) for name, move in _MOVES.items()
}
