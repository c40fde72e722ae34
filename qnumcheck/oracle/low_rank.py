"""A matrix as an isometry times a remainder, of the least rank that an error allows."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qnumcheck.exact import Fixed

# The working precision must be this many bits finer than the error allowed.
GUARD_BITS = 60
# Singular vectors in double precision are trusted down to this fraction of the largest value.
_RESOLVED = 2.0**-20
# A product of two matrices errs by fewer bits than this.
_NOISE_BITS = 16


def factored_in_double(matrix: NDArray[Any], error: float) -> tuple[NDArray[Any], NDArray[Any]]:
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    kept = values > error
    return left[:, kept], values[kept, None] * right[kept]


def factored(matrix: Fixed, error: float) -> tuple[Fixed, Fixed]:
    """Return an isometry Q and Q†·M, where M - Q·Q†·M is measured to have a norm below ``error``.

    An SVD in double precision only suggests directions. Each round takes those out of what is
    left, in full precision, and so uncovers the next six digits of singular values.
    """
    basis, weights, rest = matrix[:, :0], matrix[:0], matrix
    entry = error / math.sqrt(matrix.shape[0] * matrix.shape[1])
    while np.abs(rounded := rest.to_numpy()).max() > entry:
        _, values, right = np.linalg.svd(rounded, full_matrices=False)
        values = values[values >= max(values[0] * _RESOLVED, entry / 2)]
        exponent = math.frexp(values[-1])[1] - 1
        directions = right[: len(values)].conj().T * (math.ldexp(1, exponent) / values)
        columns = (rest @ Fixed.from_floats(directions, matrix.bits)).scaled(-exponent)
        if basis.shape[1]:
            columns -= basis @ (basis.adjoint @ columns)
        columns = _orthonormal(columns)
        rows = columns.adjoint @ rest
        rest -= columns @ rows
        basis = Fixed(np.concatenate([basis.limbs, columns.limbs], axis=2))
        weights = Fixed(np.concatenate([weights.limbs, rows.limbs], axis=1))
    return basis, weights


def _orthonormal(columns: Fixed) -> Fixed:
    """Finish nearly orthonormal columns by Newton and Schulz's steps, which square the gap."""
    identity = Fixed.from_floats(np.eye(columns.shape[1], dtype=np.complex128), columns.bits)
    while True:
        gap = identity - columns.adjoint @ columns
        columns += columns @ gap.scaled(-1)
        if np.abs(gap.to_numpy()).max() <= math.ldexp(1, (_NOISE_BITS - columns.bits) // 2):
            return columns
