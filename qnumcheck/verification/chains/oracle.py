"""What the chains make of a vector in exact arithmetic, with a bound on what is left over.

Products shrink and grow without limit, so each matrix is a fixed-point array times a power of
two. Sizes are given as logarithms to base 2 for the same reason.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qnumcheck.chains.tree import Integers, ProductTree
from qnumcheck.core.errors import LimitError
from qnumcheck.exact import Fixed
from qnumcheck.exact.fixed import LIMB_BITS, times_power_of_two
from qnumcheck.verification.values import Array

# Matrices are measured in float64, which sees no further.
MAX_BITS = 1060
MAX_BYTES = 2 * 10**9
# Entries that are multiplied at a time.
BLOCK = 1 << 14


@dataclass(frozen=True)
class Answers:
    """A vector for each chain."""

    rounded: Array
    rest: Array
    """What rounding to double precision left out."""
    log_sizes: Array
    log_oracle_errors: Array
    """Bounds on the 2-norms of the oracle's own errors."""


@dataclass(frozen=True)
class _Scaled:
    """A stack of matrices ``digits × 2**exponents``."""

    digits: Fixed
    exponents: Integers
    log_sizes: Array
    log_oracle_errors: Array

    def __getitem__(self, rows: Any) -> "_Scaled":
        return _Scaled(
            self.digits[rows],
            self.exponents[rows],
            self.log_sizes[rows],
            self.log_oracle_errors[rows],
        )

    def __setitem__(self, rows: slice, other: "_Scaled") -> None:
        self.digits[rows], self.exponents[rows] = other.digits, other.exponents
        self.log_sizes[rows], self.log_oracle_errors[rows] = (
            other.log_sizes,
            other.log_oracle_errors,
        )

    def __matmul__(self, other: "_Scaled") -> "_Scaled":
        exponents = self.exponents + other.exponents
        digits = self.digits @ other.digits
        dropped = exponents + _log_unit(digits) + math.log2(len(digits.limbs) * digits.shape[1])
        errors = [
            np.where(np.isneginf(self.log_sizes + other.log_sizes), -np.inf, dropped),
            self.log_sizes + other.log_oracle_errors,
            self.log_oracle_errors + other.log_sizes,
            self.log_oracle_errors + other.log_oracle_errors,
        ]
        return _raised(digits, exponents, np.logaddexp2.reduce(errors))


def answers(tree: ProductTree, gates: Array, vector: Array, bits: int) -> Answers:
    """Multiply with this many bits. ``gates`` holds a matrix for each of the tree's labels."""
    size = len(vector)
    leaves = _lifted(np.concatenate([np.eye(size)[None], gates]), bits)
    if leaves.digits.limbs[:, 0].nbytes * tree.size > MAX_BYTES:
        raise LimitError(
            f"{tree.size:,} exact matrices of {size}×{size} are past the limit of "
            f"{MAX_BYTES:,} bytes; check fewer chains at a time"
        )
    table = leaves[np.minimum(np.arange(tree.size), tree.leaves - 1)]
    most = max(BLOCK // size**2, 1)
    for nodes, first, second in tree.blocks(most):
        table[nodes] = table[second] @ table[first]

    start = _lifted(vector[None, :, None], bits)
    blocks = np.split(tree.ends, range(most, len(tree.ends), most))
    parts = [_rounded(table[ends] @ start) for ends in blocks]
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))


def scaled(values: Array, exponents: Array) -> Array:
    """Multiply each array of a stack by its own power of two."""
    powers = np.clip(exponents, -5000, 5000).reshape(-1, *[1] * (values.ndim - 1))
    with np.errstate(over="ignore", under="ignore"):
        return times_power_of_two(values, powers)


def log_norms(values: Array) -> Array:
    """Return log2 of the Frobenius norm of each array of a stack, however large or small."""
    exponents = _exponents(values)
    flat = scaled(values, -exponents).reshape(len(values), -1)
    with np.errstate(divide="ignore", under="ignore"):
        return np.asarray(exponents + np.log2(np.linalg.norm(flat, axis=1)))


def _exponents(values: Array) -> Integers:
    """Return the least power of two above the real and imaginary parts in each array."""
    parts = np.abs(np.ascontiguousarray(values).view(np.float64))
    return np.asarray(np.frexp(parts.reshape(len(values), -1).max(axis=1))[1], np.int64)


def _headroom(size: int) -> int:
    """With parts below 2**-headroom, the parts of a product of two matrices are so too."""
    return (2 * size - 1).bit_length()


def _log_unit(digits: Fixed) -> float:
    """Return log2 of the norm of a unit in the last place of every part of every entry."""
    return math.log2(2 * digits.shape[1]) - digits.bits


def _lifted(matrices: Array, bits: int) -> _Scaled:
    exponents = _exponents(matrices) + _headroom(matrices.shape[1])
    digits = Fixed.from_floats(scaled(matrices, -exponents), bits)
    return _Scaled(digits, exponents, log_norms(matrices), exponents + _log_unit(digits))


def _raised(digits: Fixed, exponents: Integers, log_oracle_errors: Array) -> _Scaled:
    """Shift out the leading zeros of products."""
    zero = Fixed(np.zeros((len(digits.limbs), 1, 1, 1)))
    while True:
        values = digits.to_numpy()
        shifts = np.clip(-_exponents(values) - _headroom(digits.shape[1]), 0, LIMB_BITS)
        if not shifts.any():
            return _Scaled(digits, exponents, exponents + log_norms(values), log_oracle_errors)
        # Each sum carries once, and two carries bring the limbs back to their size.
        digits = Fixed(digits.limbs * 2.0 ** shifts[:, None, None]) + zero + zero
        exponents = exponents - shifts


def _rounded(vectors: _Scaled) -> tuple[Array, Array, Array, Array]:
    digits = vectors.digits[:, :, 0]
    rounded = digits.to_numpy()
    rest = (digits - Fixed.from_floats(rounded, digits.bits)).to_numpy()
    rounded, rest = scaled(rounded, vectors.exponents), scaled(rest, vectors.exponents)
    return rounded, rest, vectors.log_sizes, vectors.log_oracle_errors
