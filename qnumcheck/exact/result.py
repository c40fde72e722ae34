"""The exact answer that the oracle and ``evaluate`` hand to users."""

from collections.abc import Iterator
from typing import Any, Protocol

import mpmath
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from qnumcheck.exact.fixed import Fixed


class Digits(Protocol):
    """High-precision storage, as far as ``Exact`` needs to know it."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def to_numpy(self) -> NDArray[Any]:
        """Round to float64 or complex128."""

    def to_mpmath(self) -> NDArray[np.object_]:
        """Give every digit, as numbers of mpmath's global context."""


class Numbers:
    """Storage for numbers of any mpmath context: one, a list or an array."""

    def __init__(self, numbers: Any) -> None:
        self._numbers = np.array(numbers, object)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._numbers.shape

    def to_numpy(self) -> NDArray[Any]:
        is_complex = any(hasattr(number, "_mpc_") for number in self._numbers.flat)
        return self._numbers.astype(np.complex128 if is_complex else np.float64)

    def to_mpmath(self) -> NDArray[np.object_]:
        numbers = (
            mpmath.mp.make_mpc(x._mpc_) if hasattr(x, "_mpc_") else mpmath.mp.make_mpf(x._mpf_)
            for x in self._numbers.flat
        )
        return np.fromiter(numbers, object, self._numbers.size).reshape(self.shape)


class Exact:
    """An array or scalar known to ``digits`` decimal digits, relative to its norm.

    ``numpy.asarray`` rounds it to double precision; ``to_mpmath`` keeps every digit.
    """

    def __init__(self, storage: Digits, digits: int) -> None:
        self._storage = storage
        self.digits = digits

    @property
    def shape(self) -> tuple[int, ...]:
        return self._storage.shape

    def to_mpmath(self) -> Any:
        """Return an object array of ``mpf`` or ``mpc``, or one such number for a scalar.

        Arithmetic on them is rounded to mpmath's precision in force, so raise that first.
        """
        return self._storage.to_mpmath()[()]

    def error_of(self, value: ArrayLike) -> NDArray[Any]:
        """Return ``value`` minus this answer, without rounding the answer to double first."""
        rounded = np.asarray(self)
        if isinstance(self._storage, Fixed):
            rest = (self._storage - Fixed.from_floats(rounded, self._storage.bits)).to_numpy()
        else:
            subtract = np.frompyfunc(lambda a, b: mpmath.fsub(a, b, prec=53), 2, 1)
            rest = np.array(subtract(self._storage.to_mpmath(), rounded), rounded.dtype)
        return np.asarray(np.asarray(value) - rounded - rest)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._storage.to_numpy(), dtype=dtype)

    def __float__(self) -> float:
        return float(np.asarray(self).item())

    def __complex__(self) -> complex:
        return complex(np.asarray(self).item())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __repr__(self) -> str:
        if self.shape:
            shown = np.array2string(np.asarray(self), separator=", ", prefix="Exact(")
        else:
            shown = mpmath.nstr(self.to_mpmath(), self.digits)
        return f"Exact({shown}, digits={self.digits})"
