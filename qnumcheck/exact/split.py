"""Large matrix products of floating-point numbers of any precision, through ``Fixed``.

Each row of the left operand and each column of the right is scaled by a power of two. The result
is *packed*: a structured array of limbs and exponents, far cheaper to hold than mpmath's numbers.
"""

import math
from typing import Any

import numpy as np
from mpmath.libmp import MPZ, mpf_shift, to_fixed

from qnumcheck.core.formats import FLOAT64
from qnumcheck.exact.engine import Array
from qnumcheck.exact.fixed import LIMB_BITS, Fixed, limb_count, times_power_of_two
from qnumcheck.exact.scalars import magnitude

_magnitudes = np.frompyfunc(magnitude, 1, 1)
# Exponents past this are left to mpmath, whose own have no limit.
_WIDEST = 2**30
# Machine numbers within this factor of 1 can be scaled by one another without underflow.
_SCALABLE = 2.0**480
# A part of a complex product of two limbs is at most 2**41, so this many leave room for a carry.
_WHOLE_TERMS = 2**11
_WHOLE_LIMBS = 6
_LIMBS_IN_A_WORD = 3


def is_packed(numbers: Array) -> bool:
    return numbers.dtype.names is not None


def can_split(numbers: Array) -> bool:
    """Tell whether machine or mpmath numbers are all finite, with exponents of a usual size."""
    if numbers.dtype != object:
        sizes = np.abs(numbers)
        return bool(
            sizes.max() < _SCALABLE and sizes.min(initial=1, where=sizes > 0) > 1 / _SCALABLE
        )
    return all(size == -math.inf or abs(size) < _WIDEST for size in _magnitudes(numbers).flat)


def split_product(left: Array, right: Array, bits: int) -> Array:
    """Return the packed product of two stacks of matrices.

    Unless it ``is_exact``, it errs by about ``2**-bits`` of the largest entry of the row times
    that of the column.
    """
    products, exact = [], True
    for a, b in zip(left, right, strict=True):
        rows, columns = exponents_along(a, 1), exponents_along(b, 0)
        product = _whole_product(a, b, rows, columns)
        if product is None:
            product, exact = fixed_over(a, rows, bits) @ fixed_over(b, columns, bits), False
        products.append((product.limbs, rows + columns))
    count = max(len(limbs) for limbs, _ in products)
    fields = [("limbs", products[0][0].dtype, count), ("exponent", np.int64), ("is_exact", bool)]
    packed = np.zeros((len(products), *products[0][1].shape), fields)
    for matrix, (limbs, exponents) in zip(packed, products, strict=True):
        matrix["limbs"][..., : len(limbs)] = np.moveaxis(limbs, 0, -1)
        matrix["exponent"] = exponents
    packed["is_exact"] = exact
    return packed


def packed_to_numpy(packed: Array) -> Array:
    return times_power_of_two(_unpacked(packed).to_numpy(), packed["exponent"])


def packed_to_mpmath(packed: Array, mp: Any) -> Array:
    flat = packed.reshape(-1)
    return floating(_unpacked(flat), flat["exponent"], mp).reshape(packed.shape)


def floating(numbers: Fixed, exponents: Array | int, mp: Any) -> Array:
    """Return ``numbers * 2**exponents`` as mpmath's numbers."""
    shift = np.frompyfunc(lambda x, exponent: _shifted(x, exponent, mp), 2, 1)
    return np.asarray(shift(numbers.to_mpmath(), exponents))


def from_doubles(doubles: Array, mp: Any) -> Array:
    """Convert finite numbers as ``mp.mpf`` or ``mp.mpc`` does, but several times as fast."""

    def parts(reals: Array) -> Any:
        fractions, exponents = np.frexp(np.abs(reals.ravel()))
        whole = np.ldexp(fractions, FLOAT64.bits).astype(np.int64)
        odd = whole // np.maximum(whole & -whole, 1)
        lengths = np.frexp(odd)[1]
        signs, mantissas = (reals.ravel() < 0).astype(int).tolist(), map(MPZ, odd.tolist())
        return zip(signs, mantissas, (exponents - lengths).tolist(), lengths.tolist(), strict=True)

    if np.iscomplexobj(doubles):
        numbers = map(mp.make_mpc, zip(parts(doubles.real), parts(doubles.imag), strict=True))
    else:
        numbers = map(mp.make_mpf, parts(doubles))
    return np.fromiter(numbers, object, doubles.size).reshape(doubles.shape)


def exponents_along(matrix: Array, axis: int | None) -> Array:
    """Return the powers of two that bring the parts of each line along ``axis`` below 1."""
    if matrix.dtype != object:
        return np.asarray(np.frexp(np.abs(matrix).max(axis, keepdims=True))[1])
    sizes = _magnitudes(matrix).astype(float).max(axis, keepdims=True)
    return np.where(np.isfinite(sizes), sizes, 0).astype(np.int64)


def fixed_over(matrix: Array, exponents: Array | int, bits: int) -> Fixed:
    """Return ``matrix / 2**exponents``, for machine or mpmath numbers."""
    if matrix.dtype != object:
        return Fixed.from_floats(times_power_of_two(matrix, -np.asarray(exponents)), bits)
    count = limb_count(bits)
    shifts = count * LIMB_BITS - exponents
    if hasattr(matrix.flat[0], "_mpf_"):
        limbs = _cut(np.frompyfunc(lambda x, n: to_fixed(x._mpf_, n), 2, 1)(matrix, shifts), count)
    else:
        parts = np.frompyfunc(lambda z, n: (to_fixed(z._mpc_[0], n), to_fixed(z._mpc_[1], n)), 2, 2)
        real, imaginary = (_cut(part, count) for part in parts(matrix, shifts))
        limbs = real + 1j * imaginary
    # A sum carries, which brings each limb within half of its range.
    return Fixed(limbs) + Fixed(np.zeros((count, 1, 1)))


def _cut(integers: Array, count: int) -> Array:
    """Cut Python's integers into limbs, of which only the first has a sign."""
    limbs = np.empty((count, *integers.shape))
    for end in range(count, 1, -_LIMBS_IN_A_WORD):
        places = range(end - 1, max(end - 1 - _LIMBS_IN_A_WORD, 0), -1)
        width = LIMB_BITS * len(places)
        word, integers = (integers & ((1 << width) - 1)).astype(np.int64), integers >> width
        for place in places:
            word, limbs[place] = np.divmod(word, 1 << LIMB_BITS)
    limbs[0] = integers
    return limbs


def _unpacked(packed: Array) -> Fixed:
    return Fixed(np.moveaxis(packed["limbs"], -1, 0))


def _whole_product(left: Array, right: Array, rows: Array, columns: Array) -> Fixed | None:
    """Multiply machine numbers with no rounding at all, if a few limbs hold each operand."""
    if object in (left.dtype, right.dtype) or len(right) > _WHOLE_TERMS:
        return None
    a = _all_limbs(times_power_of_two(left, -rows))
    b = _all_limbs(times_power_of_two(right, -columns))
    if not (a and b):
        return None
    shape = (len(a) + len(b), len(left), right.shape[1])
    total = Fixed(np.zeros(shape, np.result_type(left, right)))
    for place, limb in enumerate(b, 1):
        part = np.zeros_like(total.limbs)
        part[place : place + len(a)] = (np.concatenate(a) @ limb).reshape(len(a), *shape[1:])
        total += Fixed(part)
    return total


def _all_limbs(matrix: Array) -> list[Array]:
    """Cut machine numbers below 1 into limbs that leave nothing over, or else return none."""
    rest, limbs = matrix.copy(), []
    for _ in range(_WHOLE_LIMBS):
        rest *= 2.0**LIMB_BITS
        limbs.append(np.rint(rest))
        rest -= limbs[-1]
        if not rest.any():
            return limbs
    return []


def _shifted(number: Any, exponent: int, mp: Any) -> Any:
    if hasattr(number, "_mpf_"):
        return mp.make_mpf(mpf_shift(number._mpf_, exponent))
    return mp.make_mpc(tuple(mpf_shift(part, exponent) for part in number._mpc_))
