"""The float64 engine, which can perturb its results to show how far they can be trusted."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from scipy import special

from qnumcheck.exact.engine import Array, Engine

# 2**13 times float64's own rounding: a result that withstands this is safe by a wide margin.
_PERTURBATION = 2.0**-40
_RANGE = np.finfo(np.float64)


def _complex(real: Array, imaginary: Array) -> Array:
    # real + 1j * imaginary would turn an infinite part into NaN.
    joined = np.empty(np.broadcast(real, imaginary).shape, complex)
    joined.real, joined.imag = real, imaginary
    return joined


def _round_away(x: Array) -> Any:
    return np.where(np.abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))


def _log1p(x: Array) -> Any:
    # NumPy's complex log1p loses a small real part; SciPy's does not.
    return special.log1p(x) if np.iscomplexobj(x) else np.log1p(x)


_EXACT: dict[str, Callable[..., Any]] = {
    "ceil": np.ceil,
    "complex": _complex,
    "conj": np.conj,
    "eq": np.equal,
    "floor": np.floor,
    "imag": np.imag,
    "is_finite": np.isfinite,
    "le": np.less_equal,
    "lt": np.less,
    "max": np.maximum,
    "min": np.minimum,
    "neg": np.negative,
    "real": np.real,
    "round_away": _round_away,
    "round_even": np.rint,
    "trunc": np.trunc,
}
_ROUNDED: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "acos": np.arccos,
    "acosh": np.arccosh,
    "add": np.add,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "atanh": np.arctanh,
    "bessel_i0e": special.i0e,
    "bessel_i1e": special.i1e,
    "cbrt": np.cbrt,
    "cos": np.cos,
    "cosh": np.cosh,
    "cospi": lambda x: special.cosdg(180 * np.fmod(x, 2)),
    "digamma": special.digamma,
    "div": np.divide,
    "erf": special.erf,
    "erf_inv": special.erfinv,
    "erfc": special.erfc,
    "exp": np.exp,
    "expm1": np.expm1,
    "igamma": special.gammainc,
    "igammac": special.gammaincc,
    "lgamma": special.gammaln,
    "log": np.log,
    "log1p": _log1p,
    "logaddexp": np.logaddexp,
    "mul": np.multiply,
    "polygamma": special.polygamma,
    "pow": np.power,
    "regularized_incomplete_beta": special.betainc,
    "rem": np.fmod,
    "sign": np.sign,
    "sin": np.sin,
    "sinh": np.sinh,
    "sinpi": lambda x: special.sindg(180 * np.fmod(x, 2)),
    "sqrt": lambda x: np.sqrt(np.add(x, 0.0)),  # As in XLA, the sign of a zero picks no branch.
    "sub": np.subtract,
    "tan": np.tan,
    "tanh": np.tanh,
    "zeta": special.zeta,
}
FUNCTIONS = _EXACT | _ROUNDED
_EXACT_FOR_REALS = ("abs", "sign")


class Float64Engine(Engine):
    """float64 arithmetic.

    With ``perturbation`` at 1, every result that may have been rounded is moved by a seeded random
    amount; at -1, by the opposite amount. Where such runs agree, rounding did not matter.
    """

    bits = 53
    trusted_bits = 34

    def __init__(self, perturbation: int = 0) -> None:
        self._amplitude = perturbation * _PERTURBATION
        self._random = np.random.default_rng(0)

    def __call__(self, function: str, *operands: ArrayLike) -> Array:
        compute = FUNCTIONS[function]
        if (
            not self._amplitude
            or function in _EXACT
            or (function in _EXACT_FOR_REALS and not np.iscomplexobj(operands[0]))
        ):
            return np.asarray(compute(*operands))
        return self._perturbed(_within_range(compute, *operands))

    def lift(self, values: ArrayLike) -> Array:
        return np.asarray(values, complex if np.iscomplexobj(values) else float)

    def power_of_two(self, exponent: int) -> Array:
        return np.asarray(np.ldexp(1.0, exponent))

    def to_numpy(self, numbers: Array) -> Array:
        return numbers

    def matmul(self, left: Array, right: Array) -> Array:
        if not self._amplitude:
            return np.asarray(left @ right)
        # A sum errs in proportion to its terms, so it is the operands that are perturbed.
        return _within_range(np.matmul, self._perturbed(left), self._perturbed(right))

    def eigh(self, matrix: Array) -> tuple[Array, Array]:
        values, vectors = np.linalg.eigh(self._blurred(matrix))
        return values, vectors

    def eig(self, matrix: Array) -> tuple[Array, Array]:
        values, vectors = np.linalg.eig(self._blurred(matrix))
        return values.astype(complex), vectors.astype(complex)

    def svd(self, matrix: Array) -> tuple[Array, Array, Array]:
        u, s, vh = np.linalg.svd(self._blurred(matrix))
        return u, s, vh

    def schur(self, matrix: Array) -> tuple[Array, Array]:
        triangle, unitary = scipy.linalg.schur(self._blurred(matrix), output="complex")
        return triangle, unitary

    def _perturbed(self, numbers: Array) -> Array:
        perturbed = np.array(numbers, order="C")
        parts = perturbed.reshape(-1).view(np.float64)
        parts *= self._random.uniform(-1, 1, parts.size) * self._amplitude + 1
        return perturbed

    def _blurred(self, matrix: Array) -> Array:
        """Perturb a matrix in proportion to its largest entry, which is how LAPACK errs."""
        noise = self._random.uniform(-1, 1, matrix.shape) / max(matrix.shape)
        return np.asarray(matrix + noise * self._amplitude * np.abs(matrix).max())


def _within_range(compute: Callable[..., Any], *operands: ArrayLike) -> Array:
    """Compute, but stop at the ends of float64's range, where a plain run gives 0 or infinity."""
    try:
        with np.errstate(over="raise", under="raise"):
            return np.asarray(compute(*operands))
    except FloatingPointError:
        result = compute(*operands)
        result = np.where(np.isinf(result), np.sign(result.real) * _RANGE.max / 2, result)
        return np.where(result == 0, _RANGE.tiny, result)
