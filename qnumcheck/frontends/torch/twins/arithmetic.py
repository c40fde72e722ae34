"""Twins of the operations that act on each entry alone, and of those that make ranges."""

from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from qnumcheck.frontends.recording.recorder import Twin


def scaled(factor: Any, x: Any) -> Any:
    """A factor of 1 is left out, so that blame sees ``1 - cos(t)`` as it was written."""
    return x if isinstance(factor, int) and factor == 1 else factor * x


def filled(shape: tuple[int, ...], value: Any) -> Any:
    return jnp.broadcast_to(value, shape)


def assembled(shape: tuple[int, ...], parts: list[Any]) -> Any:
    return jnp.concatenate([part.reshape(-1) for part in parts]).reshape(shape)


def _div(x: Any, y: Any, rounding_mode: str | None = None) -> Any:
    quotient = jnp.true_divide(x, y)
    return quotient if rounding_mode is None else getattr(jnp, rounding_mode)(quotient)


def _clamp(x: Any, low: Any = None, high: Any = None) -> Any:
    x = x if low is None else jnp.maximum(x, low)
    return x if high is None else jnp.minimum(x, high)


def _of_floats(function: Twin, *operands: Any) -> Any:
    dtype = jnp.result_type(float, *operands)
    return function(*jnp.broadcast_arrays(*(jnp.asarray(x, dtype) for x in operands)))


def _arange(shape: tuple[int], *limits: Any) -> Any:
    start, step = limits[0] if limits[1:] else 0, limits[2] if limits[2:] else 1
    return start + scaled(step, np.arange(*shape, dtype=float))


def _linspace(shape: tuple[int], start: Any, end: Any, steps: int) -> Any:
    return start + jnp.subtract(end, start) * np.arange(float(steps)) / max(steps - 1, 1)


_SAME_NAME = """abs acos acosh angle asin asinh atan atan2 atanh ceil cos cosh exp expm1 floor fmod
    isinf isnan log log1p logaddexp logical_and logical_not logical_or maximum minimum pow
    reciprocal remainder round sign sin sinh sqrt tan tanh trunc where"""
_IN_JAX_NUMPY = {
    **{name: name for name in _SAME_NAME.split()},
    "_conj_physical": "conj",
    "conj_physical": "conj",
    "eq": "equal",
    "ge": "greater_equal",
    "gt": "greater",
    "le": "less_equal",
    "lt": "less",
    "mul": "multiply",
    "ne": "not_equal",
    "neg": "negative",
    "sgn": "sign",
}
_IN_LAX = {
    **{name: name for name in ["complex", "digamma", "erf", "erfc", "exp2", "lgamma", "rsqrt"]},
    "erfinv": "erf_inv",
    "sigmoid": "logistic",
}

TWINS: dict[str, Twin] = {
    **{name: getattr(jnp, own) for name, own in _IN_JAX_NUMPY.items()},
    **{name: partial(_of_floats, getattr(lax, own)) for name, own in _IN_LAX.items()},
    "add": lambda x, y, alpha=1: x + scaled(alpha, y),
    "clamp": _clamp,
    "clamp_max": jnp.minimum,
    "clamp_min": jnp.maximum,
    "div": _div,
    "hypot": lambda x, y: jnp.abs(_of_floats(lax.complex, x, y)),
    "log10": lambda x: jnp.log(x) / jnp.log(10.0),
    "log2": lambda x: jnp.log(x) / jnp.log(2.0),
    "masked_fill": lambda x, mask, value: jnp.where(mask, value, x),
    "polar": lambda size, angle: _of_floats(
        lax.complex, size * jnp.cos(angle), size * jnp.sin(angle)
    ),
    "relu": lambda x: jnp.maximum(x, 0),
    "rsub": lambda x, y, alpha=1: y - scaled(alpha, x),
    "sub": lambda x, y, alpha=1: x - scaled(alpha, y),
}
#: These hold for integers alone.
ON_INTEGERS: dict[str, Twin] = {
    **dict.fromkeys(("__ilshift__", "__lshift__", "bitwise_left_shift"), jnp.left_shift),
    **dict.fromkeys(("__irshift__", "__rshift__", "bitwise_right_shift"), jnp.right_shift),
    "floor_divide": jnp.floor_divide,
}
#: These take the shape of the result first.
RANGES: dict[str, Twin] = {"arange": _arange, "linspace": _linspace}
