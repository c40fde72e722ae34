"""A formula's value at one point: rounded as the user's dtype does, and in mpmath."""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import mpmath
import numpy as np
from scipy import special

from qnumcheck.core.formats import format_of
from qnumcheck.exact.engine import Array
from qnumcheck.repairs.formulas.terms import PRODUCTS, REDUCTIONS, Formula, Variable, operands

MP = mpmath.MPContext()
MP.prec = 400
# A zero is moved this far, so that 0 / 0 and 0 * log(0) take their limits.
_NUDGE = MP.mpf(2) ** -150
# Beside such a zero, a result below this is itself a zero.
_NUDGED = 2.0**-130
#: What NumPy and mpmath raise for operands of the wrong shape or kind.
UNFIT = (TypeError, ValueError, ArithmeticError)

_OPERATORS = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "**": operator.pow, "neg": operator.neg, "abs": abs, "<": operator.lt, ">": operator.gt,
    "<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
_ALIKE = "sin cos tan sinh cosh tanh exp expm1 log log1p log10 sqrt hypot sign conj"
#: Each function of single numbers, in NumPy and in mpmath.
FUNCTIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    **{name: (function, function) for name, function in _OPERATORS.items()},
    **{name: (getattr(np, name), getattr(MP, name)) for name in _ALIKE.split()},
    **{
        f"arc{name}": (getattr(np, f"arc{name}"), getattr(MP, f"a{name}"))
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    "log2": (np.log2, lambda x: MP.log(x, 2)),
    "cbrt": (np.cbrt, lambda x: MP.sign(x) * MP.cbrt(abs(x))),
    "real": (np.real, MP.re),
    "imag": (np.imag, MP.im),
    "erf": (special.erf, MP.erf),
    "erfc": (special.erfc, MP.erfc),
    "sigmoid": (special.expit, MP.sigmoid),
    "logaddexp": (np.logaddexp, lambda a, b: MP.log(MP.exp(a) + MP.exp(b))),  # noqa: QNC306
    "xlogy": (special.xlogy, lambda p, q: p * MP.log(q) if p else p),
    "where": (np.where, lambda test, a, b: MP.nan if MP.isnan(test) else a if test else b),
}
_ROUNDED_REDUCTIONS = {
    "softmax": lambda x, axis=None, **_: special.softmax(x, axis),
    "logsumexp": special.logsumexp,
    "norm": np.linalg.norm,
}


class Point:
    """A value for each atom. ``dtype`` is the real dtype in which the formula is computed."""

    def __init__(self, values: Mapping[Formula, Array], dtype: Any) -> None:
        self.values, self.dtype = values, np.dtype(dtype)
        format_ = format_of(self.dtype)
        self.eps, self.tolerance, self._tiny = format_.eps, format_.tolerance, format_.tiny
        self._rounded: dict[Formula, Any] = {}
        self._precise: dict[Formula, Any] = {}

    @classmethod
    def of_number(cls, atom: Formula, value: Any) -> "Point":
        point = cls({}, float)
        point._precise[atom] = np.asarray(value, object)
        return point

    def rounded(self, formula: Formula) -> Array:
        if formula not in self._rounded:
            name, inner = formula[0], [self.rounded(x) for x in _arrays(formula)]
            if name in REDUCTIONS:
                reduce = _ROUNDED_REDUCTIONS.get(name) or getattr(np, name)
                value = reduce(*inner, **_options(formula))
            elif name in PRODUCTS:
                value = _product(name, *inner)
            elif inner:
                value = FUNCTIONS[name][0](*inner)
            else:
                value = self.values[formula] if name == "atom" else formula[1] + 0.0
            value = np.asarray(value)
            if value.dtype.kind != "b":
                is_complex = value.dtype.kind == "c"
                value = value.astype(np.result_type(self.dtype, 1j) if is_complex else self.dtype)
            self._rounded[formula] = value
        return np.asarray(self._rounded[formula])

    def precise(self, formula: Formula) -> Array:
        if formula not in self._precise:
            name, inner = formula[0], [self.precise(x) for x in _arrays(formula)]
            if name in REDUCTIONS:
                value = _reduced(name, inner[0], _options(formula))
            elif name in PRODUCTS:
                value = _product(name, *inner)
            elif inner:
                value = _each(name, *inner)
            elif name == "atom":
                given = self.rounded(formula)
                zero = _NUDGE * (self.values[formula].dtype.kind in "fc")
                value = np.frompyfunc(lambda x: MP.convert(x) or zero, 1, 1)(given.astype(object))
            else:
                value = formula[1]
                is_ratio = isinstance(value, Fraction)
                value = (
                    MP.mpf(value.numerator) / value.denominator if is_ratio else MP.convert(value)
                )
            self._precise[formula] = np.asarray(value, object)
        return np.asarray(self._precise[formula])

    def errors(self, formula: Formula, truth: Formula | None = None) -> Array:
        """Return each entry's relative error. It is 0 where there is no true value."""
        exact, value = self.precise(truth or formula).astype(complex), self.rounded(formula)
        if value.shape != exact.shape:
            return np.full(exact.shape, np.inf)
        if not all(x.all() for x in self.values.values()):
            exact = np.where(abs(exact) < _NUDGED, 0, exact)
        errors = abs(value - exact) / (abs(exact) + self._tiny / self.eps)
        return np.where(np.isnan(exact), 0, np.nan_to_num(errors, nan=np.inf, posinf=np.inf))

    def error(self, formula: Formula, truth: Formula | None = None) -> float:
        return float(self.errors(formula, truth).max(initial=0))


def _options(reduction: Formula) -> dict[str, Any]:
    return {key: x.value if isinstance(x, Variable) else x for key, x in reduction[2][1]}


def _arrays(formula: Formula) -> list[Formula]:
    return [x for x in operands(formula) if x[0] != "options"]


def _each(name: str, *arrays: Any) -> Any:
    def one(*numbers: Any) -> Any:
        if name not in ("+", "-", "*", "/", "log", "where") and any(
            MP.mag(x) > 2000 for x in numbers if x and MP.isfinite(x)
        ):
            return MP.nan  # The sine or the exponential of such a number would take very long.
        if name == "*" and not all(numbers) and any(map(MP.isinf, numbers)):
            return MP.zero  # The limit of x log(x), where x is a difference and so is not moved.
        try:
            result = FUNCTIONS[name][1](*numbers)
        except (*UNFIT, AttributeError):
            return MP.nan
        is_real = not any(isinstance(x, MP.mpc) for x in numbers)
        return MP.nan if is_real and isinstance(result, MP.mpc) else result

    return np.frompyfunc(one, len(arrays), 1)(*arrays)


def _product(name: str, a: Array, b: Array) -> Any:
    return getattr(np, name.replace("@", "matmul"))(a, b)


def _reduced(name: str, x: Array, options: dict[str, Any]) -> Any:
    match name:
        case "softmax":
            powers = _each("exp", x)
            return _each("/", powers, np.sum(powers, options.get("axis"), keepdims=True))
        case "logsumexp":
            return _each("log", np.sum(_each("exp", x), **options))
        case "norm":
            return _each("sqrt", np.sum(abs(x) ** 2, **options))
        case "mean":
            sums = np.asarray(np.sum(x, **options))
            return sums * sums.size / x.size
        case "max":
            return np.max(_each("real", x), **options)
    return getattr(np, name)(x, **options)
