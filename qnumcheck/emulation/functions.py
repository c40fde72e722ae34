"""Elementwise float32 functions with an error of a device's documented size.

The devices' algorithms are not public, so this is a worst-case model. The error is added to the
float64 result, because the CPU's own float32 functions err by more than some devices' bounds.

It is spread evenly within the bound and depends on the input alone. Results stay in the function's
range, odd and even functions stay so, and a result that is exactly a float32 is left exact. Complex
``exp``, ``sin`` and ``cos`` take the errors of the real functions that they are made of. ``1 / x``
and the power -1 are ``reciprocal``.
"""

import math
import zlib
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qnumcheck.core.formats import FLOAT32
from qnumcheck.targets.table import Target

_RANGES = {
    "acos": (0.0, math.pi),
    "asin": (-math.pi / 2, math.pi / 2),
    "atan": (-math.pi / 2, math.pi / 2),
    "atan2": (-math.pi, math.pi),
    "bessel_i0e": (0.0, 1.0),
    "cos": (-1.0, 1.0),
    "cosh": (1.0, math.inf),
    "erf": (-1.0, 1.0),
    "erfc": (0.0, 2.0),
    "expm1": (-1.0, math.inf),
    "logistic": (0.0, 1.0),
    "sin": (-1.0, 1.0),
    "tanh": (-1.0, 1.0),
}
# The real and imaginary parts of f(x + iy), where r(name, x) is a real function.
COMPLEX_FUNCTIONS: dict[str, Callable[..., tuple[Array, Array]]] = {
    "exp": lambda r, x, y: (r("exp", x) * r("cos", y), r("exp", x) * r("sin", y)),
    "sin": lambda r, x, y: (r("sin", x) * r("cosh", y), r("cos", x) * r("sinh", y)),
    "cos": lambda r, x, y: (r("cos", x) * r("cosh", y), -r("sin", x) * r("sinh", y)),
}
_FLOAT64_EXPONENT = np.uint64(0x7FF << 52)


def lax_function(name: str) -> Callable[..., Array]:
    """Return the function of ``jax.lax`` that a row of the table of errors is about."""
    function: Callable[..., Array] = getattr(lax, name)
    return function


def error_bound(target: Target, name: str, accuracy: Any) -> float:
    """Return the bound, in ULPs, of the implementation that an ``accuracy=`` argument selects."""
    default = target.ulps(name)
    if isinstance(accuracy, lax.Tolerance):
        enough = default <= max(accuracy.ulps, accuracy.rtol / FLOAT32.eps)
    else:
        enough = accuracy != lax.AccuracyMode.HIGHEST
    return default if enough else target.ulps(name, "highest")


def with_error(name: str, ulps: float, *args: Array) -> Array:
    """Return a float32 function's value, off by at most ``ulps``, the same for the same input."""
    exact = lax_function(name)(*(x.astype(np.float64) for x in args))
    nearest = _to_float32(exact)
    exponent = lax.bitcast_convert_type(exact, np.uint64) & _FLOAT64_EXPONENT
    ulp = lax.bitcast_convert_type(exponent, np.float64) * FLOAT32.eps
    # Half a ULP is left for the rounding that follows.
    shift = _scatter(name, args) * (ulps - 0.5) * ulp * lax.sign(exact)
    moved = _to_float32(jnp.clip(exact + shift, *_RANGES.get(name, (None, None))))
    # Rounding can pass the bound across a power of two, or at the ends of float32's range.
    keep = (abs(moved - exact) <= ulps * ulp) & (nearest != exact) & lax.is_finite(nearest)
    return lax.select(keep, moved, nearest).astype(np.float32)


def quotient(ulps: float, numerator: Array, x: Array) -> Array:
    """Divide, with the error of a reciprocal where the numerator is 1."""
    return jnp.where(numerator == 1, with_error("reciprocal", ulps, x), lax.div(numerator, x))


def complex_with_error(name: str, target: Target, accuracy: Any, z: Array) -> Array:
    """Return one of ``COMPLEX_FUNCTIONS``, with the errors of the real functions it is made of."""

    def real(function: str, x: Array) -> Array:
        return with_error(function, error_bound(target, function, accuracy), x)

    value = lax.complex(*COMPLEX_FUNCTIONS[name](real, z.real, z.imag))
    return lax.select(jnp.isfinite(value), value, lax_function(name)(z))


def _to_float32(x: Array) -> Array:
    return lax.reduce_precision(x, exponent_bits=8, mantissa_bits=FLOAT32.bits - 1)


def _scatter(name: str, args: tuple[Array, ...]) -> Array:
    """Hash the arguments to a float64 spread evenly over [-1, 1].

    Signs are left out, so that odd and even functions stay so.
    """
    state: Any = np.uint32(zlib.crc32(name.encode()))
    for x in args:
        state = state ^ lax.bitcast_convert_type(abs(x), np.uint32)
        # The finaliser of MurmurHash3.
        state = (state ^ (state >> 16)) * np.uint32(0x85EBCA6B)
        state = (state ^ (state >> 13)) * np.uint32(0xC2B2AE35)
        state = state ^ (state >> 16)
    return lax.convert_element_type(state, np.float64) * 2.0**-31 - 1.0
