"""mpmath's functions, made to behave as IEEE 754 asks and to tell zero from rounding noise.

A quarter of the bits are guard bits. A sum that cancels down to them is zero, and they are dropped
before a comparison or a step to an integer. So sin²x + cos²x - 1 is 0, and its root is not NaN.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from qnumcheck.exact import float64
from qnumcheck.exact.precision import mp_context

# mpmath needs as many bits of pi or ln 2 as an argument has before its point.
_HUGE = 1 << 16


def trusted_bits(bits: int) -> int:
    return bits * 3 // 4


def magnitude(number: Any) -> float:
    """Return about log2 of a number's size: -inf for zero, and inf if it is not finite."""
    if parts := getattr(number, "_mpc_", None):
        real, imaginary = _part_magnitude(parts[0]), _part_magnitude(parts[1])
        return real if real > imaginary else imaginary
    return _part_magnitude(number._mpf_)


def _part_magnitude(part: tuple[int, int, int, int]) -> float:
    _, mantissa, exponent, length = part
    if mantissa:
        return exponent + length
    return math.inf if exponent else -math.inf


class Scalars:
    """The functions of ``float64.FUNCTIONS``, on single mpmath numbers of one precision."""

    def __init__(self, bits: int) -> None:
        self._mp = mp = mp_context(bits)
        self._trusted = trusted_bits(bits)
        self.arithmetic: dict[str, Callable[..., Any]] = {
            "abs": abs,
            "add": lambda x, y: self.denoised(x + y, magnitude(x)),
            "complex": mp.mpc,
            "conj": lambda x: x.conjugate(),
            "div": self._divide,
            "eq": lambda x, y: x == y or not self.denoised(x - y, magnitude(x)),
            "imag": lambda x: self.denoised(x.imag, magnitude(x)),
            "is_finite": lambda x: magnitude(x) < math.inf,
            "le": lambda x, y: x == y or self._order(x, y) <= 0,
            "lt": lambda x, y: self._order(x, y) < 0,
            "max": lambda x, y: x if x != x or self._order(x, y) > 0 else y,
            "min": lambda x, y: x if x != x or self._order(x, y) < 0 else y,
            "mul": operator.mul,
            "neg": operator.neg,
            "real": lambda x: self.denoised(x.real, magnitude(x)),
            "sub": lambda x, y: self.denoised(x - y, magnitude(x)),
        }
        self.elementary = {
            name: self._total(name, function) for name, function in self._partial().items()
        }

    def denoised(self, total: Any, terms: float) -> Any:
        """Return a sum, or zero if it is only noise beside terms of that magnitude."""
        if magnitude(total) < terms - self._trusted < math.inf:
            return type(total)(0)
        return total

    def _order(self, x: Any, y: Any) -> Any:
        """Return a real number with the sign of x - y. Real parts decide first, as in JAX."""
        terms = magnitude(x)
        difference = x - y
        return self.denoised(difference.real, terms) or self.denoised(difference.imag, terms)

    def _divide(self, x: Any, y: Any) -> Any:
        return x / y if y else self._in_float64("div", self._mp.sign(x), y)

    def _snapped(self, x: Any) -> Any:
        """Return the nearest integer other than 0 if only noise parts x from it, or else x."""
        whole = self._mp.nint(x.real)
        return x if not whole or self.denoised(x - whole, magnitude(x)) else type(x)(whole)

    def _in_float64(self, name: str, *operands: Any) -> Any:
        plain = [np.array(complex(x) if hasattr(x, "_mpc_") else float(x)) for x in operands]
        return self._mp.convert(np.asarray(float64.FUNCTIONS[name](*plain)).item())

    def _total(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Extend a function to its poles, to huge arguments, and to NaN outside its domain."""

        def extended(*operands: Any) -> Any:
            is_complex = hasattr(operands[0], "_mpc_")
            huge = max(map(magnitude, operands)) > _HUGE
            if huge and not (name in _ANY_SIZE and not is_complex):
                return self._in_float64(name, *operands)
            try:
                result = function(*operands)
            except (ValueError, ZeroDivisionError, OverflowError):
                return self._in_float64(name, *operands)
            if is_complex:
                return self._mp.mpc(result)
            return self._mp.nan if result.imag else self._mp.mpf(result.real)

        return extended

    def _partial(self) -> dict[str, Callable[..., Any]]:
        """Return the functions as mpmath has them, which may raise or leave the real line."""
        mp, snapped = self._mp, self._snapped

        def trunc(x: Any) -> Any:
            return mp.sign(x) * mp.floor(snapped(abs(x)))

        def logaddexp(x: Any, y: Any) -> Any:
            return max(x, y) + mp.log1p(mp.exp(-abs(x - y)))

        def inverse(function: Callable[[Any], Any], on_cut: Callable[[Any], Any]) -> Any:
            # On a branch cut mpmath takes another side than C does for a part that is +0.
            return lambda z: on_cut(snapped(z)) if _is_past_one(z) else function(snapped(z))

        return {
            "acos": inverse(mp.acos, lambda z: mp.conj(mp.acos(z))),
            "acosh": lambda x: mp.acosh(snapped(x)),
            "asin": inverse(mp.asin, lambda z: mp.conj(mp.asin(z))),
            "asinh": mp.asinh,
            "atan": mp.atan,
            "atan2": mp.atan2,
            "atanh": inverse(mp.atanh, lambda z: mp.conj(mp.atanh(z))),
            "bessel_i0e": lambda x: mp.besseli(0, x) * mp.exp(-abs(x)),
            "bessel_i1e": lambda x: mp.besseli(1, x) * mp.exp(-abs(x)),
            "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
            "ceil": lambda x: mp.ceil(snapped(x)),
            "cos": lambda x: self.denoised(mp.cos(x), min(magnitude(x), 1)),
            "cosh": mp.cosh,
            "cospi": mp.cospi,
            "digamma": mp.digamma,
            "erf": mp.erf,
            "erf_inv": lambda x: mp.erfinv(x) if abs(x) <= 1 else mp.nan,
            "erfc": mp.erfc,
            "exp": mp.exp,
            "expm1": mp.expm1,
            "floor": lambda x: mp.floor(snapped(x)),
            "igamma": lambda a, x: mp.gammainc(a, 0, x, regularized=True),
            "igammac": lambda a, x: mp.gammainc(a, x, regularized=True),
            "lgamma": lambda x: mp.loggamma(x).real,
            "log": lambda x: mp.log(snapped(x)),
            "log1p": lambda x: mp.log1p(snapped(x)),
            "logaddexp": logaddexp,
            "polygamma": lambda order, x: mp.polygamma(int(order), x),
            "pow": lambda x, y: mp.power(x, snapped(y)),
            "regularized_incomplete_beta": lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True),
            "rem": lambda x, y: self.denoised(x - y * trunc(x / y), magnitude(x)),
            "round_away": lambda x: trunc(x + mp.sign(x) / 2),
            "round_even": lambda x: mp.nint(snapped(2 * x) / 2),
            "sign": mp.sign,
            "sin": lambda x: self.denoised(mp.sin(x), min(magnitude(x), 1)),
            "sinh": mp.sinh,
            "sinpi": mp.sinpi,
            "sqrt": mp.sqrt,
            "tan": mp.tan,
            "tanh": mp.tanh,
            "trunc": trunc,
            "zeta": mp.zeta,
        }


# These cost mpmath the same at any size of argument, and it knows their values at infinity.
_ANY_SIZE = ("atan", "atan2", "log", "log1p", "sqrt")


def _is_past_one(z: Any) -> bool:
    return hasattr(z, "_mpc_") and not z.imag and z.real > 1
