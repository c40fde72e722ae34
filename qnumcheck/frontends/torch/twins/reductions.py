"""Twins of the operations that combine or order the entries along axes."""

from functools import partial
from math import prod
from typing import Any

import jax.numpy as jnp
from jax import lax

from qnumcheck.frontends.recording import common_twins
from qnumcheck.frontends.recording.recorder import Twin


def _axes(x: Any, dim: Any) -> tuple[int, ...]:
    """To torch, no axis means all, and a number has an axis 0."""
    if dim is None or dim == [] or not x.ndim:
        return tuple(range(x.ndim))
    return (dim,) if isinstance(dim, int) else tuple(dim)


def _reduce(function: Twin, x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    return function(x, _axes(x, dim), keepdims=keepdim)


def _position(function: Twin, x: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    return function(x, dim if x.ndim else None, keepdims=keepdim)


def _extreme(value: Twin, place: Twin, x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    extreme = _reduce(value, x, dim, keepdim)
    return extreme if dim is None else (extreme, _position(place, x, dim, keepdim))


def _cumulative(function: Twin, x: Any, dim: int) -> Any:
    return function(x, dim) if x.ndim else x


def _squares(x: Any) -> Any:
    return x.real**2 + x.imag**2 if jnp.iscomplexobj(x) else x**2


def _var(x: Any, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    count = prod(x.shape[axis] for axis in _axes(x, dim))
    total = _reduce(jnp.sum, _squares(x - _reduce(jnp.mean, x, dim, True)), dim, keepdim)
    freedom = jnp.maximum(count - (1 if correction is None else correction), 0)
    return total / freedom  # noqa: QNC311  With none left, torch divides by zero too.


def _norm(x: Any, order: Any = 2, dim: Any = None, keepdim: bool = False) -> Any:
    """An infinite order comes as its text."""
    total = partial(_reduce, jnp.sum, dim=dim, keepdim=keepdim)
    match order:
        case str():
            return _reduce(jnp.max if order == "inf" else jnp.min, abs(x), dim, keepdim)
        case int(0):
            return total(x != 0)
        case int(1):
            return total(abs(x))
        case int(2):
            return jnp.sqrt(total(_squares(x)))
    return total(abs(x) ** order) ** jnp.divide(1, order)


def _sort(x: Any, dim: int = -1, descending: bool = False, *, ties: Any, stable: Any = None) -> Any:
    return common_twins.sort(x, dim, ties, descending)


def _topk(
    x: Any, k: int, dim: int = -1, largest: bool = True, is_sorted: bool = True, *, ties: Any
) -> Any:
    if not is_sorted:
        raise NotImplementedError("the order is torch's free choice")
    whole = common_twins.sort(x, dim, ties, largest)
    return [lax.slice_in_dim(each, 0, k, axis=dim % x.ndim) for each in whole]


TWINS: dict[str, Twin] = {
    **{
        name: partial(_reduce, getattr(jnp, name))
        for name in ("all", "amax", "amin", "any", "mean", "prod", "sum")
    },
    "argmax": partial(_position, jnp.argmax),
    "argmin": partial(_position, jnp.argmin),
    "cumprod": partial(_cumulative, jnp.cumprod),
    "cumsum": partial(_cumulative, jnp.cumsum),
    "linalg_vector_norm": _norm,
    "max": partial(_extreme, jnp.max, jnp.argmax),
    "min": partial(_extreme, jnp.min, jnp.argmin),
    "sort": _sort,
    "std": lambda *args, **kwargs: jnp.sqrt(_var(*args, **kwargs)),
    "topk": _topk,
    "var": _var,
}
