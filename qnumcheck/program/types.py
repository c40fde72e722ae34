"""The kinds of value that a jaxpr holds. Each test takes an array or its abstract value."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

#: As ``numpy.finfo``, for bfloat16 and the other narrow dtypes too.
finfo: Callable[[Any], Any] = jnp.finfo
iinfo: Callable[[Any], Any] = jnp.iinfo

_is_of_kind = cache(jnp.issubdtype)


def eps(dtype: Any) -> float:
    """Return the gap between 1 and the next number of a real or complex dtype."""
    return float(finfo(dtype).eps)


def is_float(aval: Any) -> bool:
    """Tell whether a value is real or complex floating-point."""
    return hasattr(aval, "dtype") and _is_of_kind(aval.dtype, jnp.inexact)


def is_opaque(aval: Any) -> bool:
    """Tell whether a value is one that only JAX can handle, such as a random key."""
    return not hasattr(aval, "dtype") or _is_of_kind(aval.dtype, jax.dtypes.extended)


def is_reference(aval: Any) -> bool:
    """Tell whether a value is a mutable array."""
    return hasattr(aval, "inner_aval")


def on_host(value: Any, aval: Any) -> Any:
    """Return a JAX value as a NumPy array, unless it is opaque."""
    return value if is_opaque(aval) or is_reference(aval) else np.asarray(value, aval.dtype)
