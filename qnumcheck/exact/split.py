"""Large matrix products of floating-point numbers of any precision, through ``Fixed``.

Each row of the left operand and each column of the right is scaled by a power of two. The result
is *packed*: a structured array of limbs and exponents, far cheaper to hold than mpmath's numbers.
"""

import math
from typing import Any

import numpy as np
from mpmath.libmp import mpf_shift

from qnumcheck.exact.engine import Array
from qnumcheck.exact.fixed import LIMB_BITS, Fixed, times_power_of_two
from qnumcheck.exact.scalars import magnitude

_magnitudes = np.frompyfunc(magnitude, 1, 1)
# Exponents past this are left to mpmath, whose own have no limit.
_WIDEST = 2**30
# Machine numbers within this factor of 1 can be scaled by one another without underflow.
_SCALABLE = 2.0**480
# A part of a complex product of two limbs is at most 2**41, so this many leave room for a carry.
_WHOLE_TERMS = 2**11
_WHOLE_LIMBS = 6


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


def split_product(left: Array, right: Array, bits: int, mp: Any) -> Array:
    """Return the packed product of two stacks of matrices.

    Unless it ``is_exact``, it errs by about ``2**-bits`` of the largest entry of the row times
    that of the column.
    """
    products, exact = [], True
    for a, b in zip(left, right, strict=True):
        (a, rows), (b, columns) = _scaled(a, 1, mp), _scaled(b, 0, mp)
        product = _whole_product(a, b)
        if product is None:
            product, exact = _fixed(a, bits) @ _fixed(b, bits), False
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
    shift = np.frompyfunc(lambda x, exponent: _shifted(x, exponent, mp), 2, 1)
    return np.reshape(shift(_unpacked(flat).to_mpmath(), flat["exponent"]), packed.shape)


def _unpacked(packed: Array) -> Fixed:
    return Fixed(np.moveaxis(packed["limbs"], -1, 0))


def _scaled(matrix: Array, axis: int, mp: Any) -> tuple[Array, Array]:
    """Return the matrix with each line along ``axis`` brought below 1, and the exponents used."""
    if matrix.dtype != object:
        exponents = np.frexp(np.abs(matrix).max(axis, keepdims=True))[1]
        return times_power_of_two(matrix, -exponents), exponents
    sizes = _magnitudes(matrix).astype(float).max(axis, keepdims=True)
    exponents = np.where(np.isfinite(sizes), sizes, 0).astype(np.int64)
    return np.frompyfunc(lambda x, n: _shifted(x, -n, mp), 2, 1)(matrix, exponents), exponents


def _fixed(matrix: Array, bits: int) -> Fixed:
    if matrix.dtype != object:
        return Fixed.from_floats(matrix, bits)
    fixed = Fixed.from_mpmath(matrix.tolist(), bits)
    return fixed if hasattr(matrix.flat[0], "_mpc_") else fixed.real


def _whole_product(left: Array, right: Array) -> Fixed | None:
    """Multiply machine numbers with no rounding at all, if a few limbs hold each operand."""
    if object in (left.dtype, right.dtype) or len(right) > _WHOLE_TERMS:
        return None
    a, b = _all_limbs(left), _all_limbs(right)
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
