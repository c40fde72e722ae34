"""Fixed-point arrays of any precision, whose products run exactly through BLAS.

A number is ``sum(limbs[k] * 2**(-20 * (k + 1)))``. Each limb is a small integer held in a
float64 (or a pair of them in a complex128), so that products and sums of limbs round nowhere,
in whatever order BLAS takes them and whether or not it fuses multiply-adds. The only error is
the tail that a product drops: at most ``terms * len(limbs)`` units of the last limb, for a
contraction over ``terms``.

The entries of an operand must be at most 2 in size, which suits states, gates and channels.
Other arrays are scaled by a power of two first.
"""

from collections.abc import Sequence
from typing import Any

import mpmath
import numpy as np
from mpmath.libmp import from_man_exp, to_fixed
from numpy.typing import ArrayLike, NDArray

from qnumcheck.exact.threads import one_blas_thread

LIMB_BITS = 20
_BASE = float(1 << LIMB_BITS)
# A part of a complex product of two limbs is about 2**39, so 2**14 of them sum exactly. The top
# limbs are up to 4 times larger than the others, which weighs as much as 24 more limbs.
_EXACT_TERMS = 1 << 14
_TOP_LIMB_WEIGHT = 24
MAX_BITS = LIMB_BITS * (_EXACT_TERMS - _TOP_LIMB_WEIGHT)
# Entries of a product that are formed and carried at a time, so that they stay in the cache.
_BLOCK = 1 << 13
# BLAS runs a product of this few multiply-adds on one thread anyway.
_NEVER_THREADED = 1 << 12


class Fixed:
    """A real or complex array with a fixed number of bits after the binary point."""

    __slots__ = ("limbs",)

    def __init__(self, limbs: NDArray[Any]) -> None:
        self.limbs = limbs

    @classmethod
    def zeros(cls, shape: tuple[int, ...], bits: int) -> "Fixed":
        """Return complex zeros."""
        return cls(np.zeros((limb_count(bits), *shape), np.complex128))

    @classmethod
    def from_floats(cls, values: ArrayLike, bits: int) -> "Fixed":
        """Round real or complex floats to at least ``bits`` bits after the point."""
        rest = np.array(values, np.complex128 if np.iscomplexobj(values) else np.float64)
        limbs = np.empty((limb_count(bits), *rest.shape), rest.dtype)
        for index in range(len(limbs)):
            rest *= _BASE
            limbs[index] = np.rint(rest)
            rest -= limbs[index]
        return cls(limbs)

    @classmethod
    def from_mpmath(cls, rows: Sequence[Sequence[Any]], bits: int) -> "Fixed":
        """Cut a matrix of mpmath's or Python's numbers into limbs."""
        count = limb_count(bits)
        parts = np.zeros((len(rows), len(rows[0]), count, 2))
        for i, row in enumerate(rows):
            for j, entry in enumerate(row):
                if entry:
                    for side, scaled in enumerate(_scaled_parts(entry, count * LIMB_BITS)):
                        if scaled:
                            parts[i, j, :, side] = _cut(scaled, count)
        return cls(parts.view(np.complex128)[..., 0].transpose(2, 0, 1))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.limbs.shape[1:]

    @property
    def bits(self) -> int:
        return len(self.limbs) * LIMB_BITS

    @property
    def real(self) -> "Fixed":
        return Fixed(self.limbs.real)

    @property
    def adjoint(self) -> "Fixed":
        """The conjugate transpose of the last two axes."""
        return Fixed(self.limbs.conj().swapaxes(-1, -2))

    def conj(self) -> "Fixed":
        return Fixed(self.limbs.conj())

    def reshape(self, *shape: int) -> "Fixed":
        return Fixed(self.limbs.reshape(len(self.limbs), *shape))

    def transpose(self, axes: Sequence[int]) -> "Fixed":
        return Fixed(self.limbs.transpose(0, *[axis + 1 for axis in axes]))

    def __getitem__(self, index: Any) -> "Fixed":
        return Fixed(self.limbs[(slice(None), *np.index_exp[index])])

    def __setitem__(self, index: Any, value: "Fixed") -> None:
        self.limbs[(slice(None), *np.index_exp[index])] = value.limbs

    def __add__(self, other: "Fixed") -> "Fixed":
        return Fixed(_carry(self.limbs + other.limbs))

    def __sub__(self, other: "Fixed") -> "Fixed":
        return Fixed(_carry(self.limbs - other.limbs))

    def scaled(self, exponent: int) -> "Fixed":
        """Multiply by a power of two that leaves the entries at most 2 in size."""
        places, rest = divmod(exponent, LIMB_BITS)
        count = len(self.limbs)
        padding = np.zeros((abs(places), *self.shape), self.limbs.dtype)
        if places > 0:
            limbs = np.concatenate([self.limbs[places:], padding])
            limbs[0] += self.limbs[places - 1] * _BASE
        else:
            limbs = np.concatenate([padding, self.limbs])
        return Fixed(_carry(_carry(limbs * (1 << rest)))[:count])

    def sum(self, axis: int) -> "Fixed":
        return Fixed(_carry(self.limbs.sum(axis + 1)))

    def __mul__(self, other: "Fixed") -> "Fixed":
        """Multiply elementwise; the shapes broadcast."""
        sums = [
            np.einsum("k...,k...->...", self.limbs[: place + 1], other.limbs[place::-1])
            for place in range(len(self.limbs))
        ]
        return Fixed(limbs_of_product(np.array(sums, order="C")))

    def __matmul__(self, other: "Fixed") -> "Fixed":
        """Multiply matrices, or stacks of them."""
        count = len(self.limbs)
        *_, rows, terms = self.shape
        most = _EXACT_TERMS // (count + _TOP_LIMB_WEIGHT)
        if terms > most:
            half = terms // 2
            return self[..., :half] @ other[..., :half, :] + self[..., half:] @ other[..., half:, :]
        # With one operand's limbs side by side in reverse and the other's stacked, all the pairs
        # of limbs that share a place value are summed by a single product.
        left = np.concatenate(self.limbs[::-1], axis=-1)
        columns = other.shape[-1]
        if count * rows * terms * columns <= _NEVER_THREADED:
            return Fixed(_multiply(left, other.limbs))
        step = max(_BLOCK // rows, 64)
        with one_blas_thread():
            product = first = _multiply(left, other.limbs[..., :step])
            if columns > step:
                product = np.empty((*first.shape[:-1], columns), first.dtype)
                product[..., :step] = first
            for start in range(step, columns, step):
                block = np.s_[..., start : start + step]
                product[block] = _multiply(left, other.limbs[block])
        return Fixed(product)

    def to_numpy(self) -> NDArray[Any]:
        """Round to float64 or complex128."""
        total = np.zeros(self.shape, self.limbs.dtype)
        for limb in self.limbs[::-1]:
            total += limb
            total *= 1 / _BASE
        return total

    def to_mpmath(self) -> NDArray[np.object_]:
        """Give every bit, as numbers of mpmath's global context."""

        def floats(limbs: NDArray[np.float64]) -> list[Any]:
            scaled: Any = 0
            for limb in limbs.reshape(len(limbs), -1).astype(np.int64):
                scaled = scaled * (1 << LIMB_BITS) + limb.astype(object)
            return [from_man_exp(mantissa, -self.bits) for mantissa in scaled]

        real = floats(self.limbs.real)
        if np.iscomplexobj(self.limbs):
            numbers = map(mpmath.mp.make_mpc, zip(real, floats(self.limbs.imag), strict=True))
        else:
            numbers = map(mpmath.mp.make_mpf, real)
        return np.fromiter(numbers, object, len(real)).reshape(self.shape)


def times_power_of_two(numbers: NDArray[Any], exponents: NDArray[Any]) -> NDArray[Any]:
    """Scale real or complex floats, exactly unless they leave the range of their dtype."""
    result = np.asarray(np.ldexp(numbers.real, exponents), np.result_type(numbers, 1.0))
    if np.iscomplexobj(numbers):
        np.ldexp(numbers.imag, exponents, out=result.imag)
    return result


def limb_count(bits: int) -> int:
    return -(-bits // LIMB_BITS)


def _scaled_parts(number: Any, bits: int) -> tuple[int, ...]:
    """Return the real and imaginary parts times ``2**bits``, as integers."""
    if hasattr(number, "_mpf_"):
        return (int(to_fixed(number._mpf_, bits)),)
    if hasattr(number, "_mpc_"):
        real, imaginary = number._mpc_
        return int(to_fixed(real, bits)), int(to_fixed(imaginary, bits))
    ratios = number.real.as_integer_ratio(), number.imag.as_integer_ratio()
    return tuple((numerator << bits) // denominator for numerator, denominator in ratios)


def _cut(scaled: int, count: int) -> list[int]:
    half, mask = 1 << (LIMB_BITS - 1), (1 << LIMB_BITS) - 1
    limbs = []
    for _ in range(count - 1):
        scaled += half
        limbs.append((scaled & mask) - half)
        scaled >>= LIMB_BITS
    limbs.append(scaled)
    return limbs[::-1]


def _multiply(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    count, *batch, terms, columns = right.shape
    stacked = np.concatenate(right, axis=-2) if batch else right.reshape(count * terms, columns)
    top = left[..., (count - 1) * terms :] @ stacked[..., :terms, :]
    sums = np.empty((count, *top.shape), top.dtype)
    sums[0] = top
    for place in range(1, count):
        length = (place + 1) * terms
        np.matmul(left[..., -length:], stacked[..., :length, :], out=sums[place])
    return limbs_of_product(sums)


def limbs_of_product(sums: NDArray[Any]) -> NDArray[Any]:
    """Turn sums of limb products, which lie one place to the right, into limbs."""
    exact = sums.reshape(len(sums), -1).view(np.float64)
    exact *= 1 / _BASE
    limbs = np.rint(exact)
    exact -= limbs
    exact *= _BASE
    limbs[1:] += exact[:-1]
    return _carry(limbs).view(sums.dtype).reshape(sums.shape)


def _carry(limbs: NDArray[Any]) -> NDArray[Any]:
    """Move each limb's excess to the limb above."""
    limbs = np.ascontiguousarray(limbs)
    parts = limbs.reshape(len(limbs), -1).view(np.float64)
    excess = parts[1:] * (1 / _BASE)
    np.rint(excess, out=excess)
    parts[:-1] += excess
    excess *= _BASE
    parts[1:] -= excess
    return limbs
