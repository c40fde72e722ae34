"""Eigenvalues and singular values to any precision, after Ogita and Aishima.

Values that float64 can hardly tell apart form a cluster. The vectors are corrected until no two
clusters are coupled, which gains over 30 bits a pass whatever the matrix. Each cluster's block is
then magnified and decomposed in turn, until nothing is left of it but its last limbs.
"""

import numpy as np

from qnumcheck.exact.engine import Array
from qnumcheck.exact.fixed import Fixed
from qnumcheck.exact.refinement import Basis, first_limb, limbs_above_one, passes, transformed

# Neighbours nearer than this share of the largest value are in one cluster.
_GAP = 2.0**-16
_NOISY_LIMBS = 2


def eigh(matrix: Fixed, magnified: int = 0, *, with_vectors: bool = True) -> list[Fixed]:
    """Return the ascending eigenvalues and the vectors, given a lower triangle of norm up to 1.

    The matrix has been ``magnified`` by so many limbs, and its noise with it.
    """
    size, below = matrix.shape[0], np.tril(matrix.limbs, -1)
    shift, identity = matrix[:1, 0].real, np.eye(size)
    whole = Fixed(below + below.conj().mT + matrix.limbs.real * identity)
    spread, gain = _magnified(whole - Fixed(shift.limbs[..., None] * identity), magnified)
    if spread is None:
        return [Fixed(shift.limbs.repeat(size, 1)), _identity(size, whole)][: 1 + with_vectors]
    levels, start = np.linalg.eigh(spread.to_numpy())
    labels, basis = _labels(levels), Basis(start, spread)
    apart, clusters = labels[:, None] != labels, _clusters(labels)
    inverse_gaps = _inverse(levels - levels[:, None], apart)
    form = basis.start.adjoint_before(basis.start.after(spread))

    def residuals() -> list[Fixed]:
        return [Fixed(form.limbs * apart), basis.defect]

    for (coupling, defect), place in passes(residuals):
        # A lone value errs by only the square of the residual, over a gap.
        if not (with_vectors or clusters) and 2 * place > len(form.limbs):
            break
        coupling += defect * (levels + levels[:, None]) / 2
        correction = basis.turn((defect + (coupling + coupling.conj().T) * inverse_gaps) / 2, place)
        form = transformed(correction, form, correction)
    values = _diagonal(form) + _diagonal(form) * _diagonal(basis.defect)
    results = [basis.vectors()] if with_vectors else []
    for cluster in clusters:
        block = form[cluster, cluster]
        values[cluster], *turns = eigh(block, magnified + gain, with_vectors=with_vectors)
        for vectors, turn in zip(results, turns, strict=True):
            vectors[:, cluster] = vectors[:, cluster] @ turn
    return [_moved(values, -gain) + shift, *results]


def svd(given: Fixed, magnified: int = 0) -> tuple[Fixed, Fixed, Fixed]:
    """Return square ``u``, descending ``s`` and square ``v``, for a matrix of norm up to 1."""
    rows, columns = given.shape
    if rows < columns:
        v, values, u = svd(given.adjoint, magnified)
        return u, values, v
    matrix, gain = _magnified(given, magnified)
    if matrix is None:
        zeros = Fixed.from_floats(np.zeros(columns), given.bits)
        return _identity(rows, given), zeros, _identity(columns, given)
    left_start, levels, right_start = np.linalg.svd(matrix.to_numpy())
    left, right = Basis(left_start, matrix), Basis(right_start.conj().T, matrix)
    form = left.start.adjoint_before(right.start.after(matrix))
    labels = _labels(np.pad(levels, (0, rows - columns + 1)))
    levels, labels, is_large = np.pad(levels, (0, rows - columns)), labels[:-1], labels < labels[-1]
    apart, either = labels[:, None] != labels, is_large[:-1, None] | is_large[:-1]
    inverse_gaps = _inverse(levels - levels[:, None], apart)
    inverse_sums = _inverse(levels + levels[:, None], either)
    inside = (either & ~apart)[:columns, :columns]

    def residuals() -> list[Fixed]:
        # The block of a cluster away from zero is made Hermitian, and then left to ``eigh``.
        skew = Fixed((form[:columns] - form[:columns].adjoint).limbs * inside)
        return [Fixed(form.limbs * apart[:, :columns]), skew, left.defect, right.defect]

    for found, place in passes(residuals):
        coupling, skew, left_defect, right_defect = (
            np.pad(x, [(0, rows - side) for side in x.shape]) for x in found
        )
        coupling += (skew + left_defect * levels + levels[:, None] * right_defect) / 2
        common = (coupling + coupling.conj().T) * inverse_gaps
        opposed = (coupling - coupling.conj().T) * inverse_sums
        form = transformed(
            left.turn((left_defect + common + opposed) / 2, place),
            form,
            right.turn((right_defect + common - opposed)[:columns, :columns] / 2, place),
        )
    values, rank = _diagonal(form), int(is_large.sum())
    u, v = left.vectors(), right.vectors()
    for cluster in _clusters(labels[:rank]):
        ascending, turn = eigh(form[cluster, cluster], magnified + gain)
        values[cluster] = ascending[::-1]
        for vectors in u, v:
            vectors[:, cluster] = vectors[:, cluster] @ turn[:, ::-1]
    if rank < columns:
        left_turn, values[rank:], right_turn = svd(form[rank:, rank:], magnified + gain)
        for vectors, turn in (u, left_turn), (v, right_turn):
            vectors[:, rank:] = vectors[:, rank:] @ turn
    return u, _moved(values, -gain), v


def _magnified(matrix: Fixed, already: int) -> tuple[Fixed | None, int]:
    """Move a matrix up by as many limbs as its norm allows. One that is only noise is ``None``."""
    first = first_limb(matrix)
    if already + first >= len(matrix.limbs) - _NOISY_LIMBS:
        return None, 0
    norm = float(np.linalg.norm(Fixed(matrix.limbs[first:]).to_numpy(), 2))
    gain = max(first - max(limbs_above_one(norm), 0), 0)
    return _moved(matrix, gain), gain


def _moved(numbers: Fixed, up: int) -> Fixed:
    limbs = np.roll(numbers.limbs, -up, 0)
    limbs[: max(-up, 0)] = 0
    return Fixed(limbs)


def _identity(size: int, like: Fixed) -> Fixed:
    return Fixed.from_floats(np.eye(size, dtype=like.limbs.dtype), like.bits)


def _diagonal(matrix: Fixed) -> Fixed:
    return Fixed(matrix.limbs.diagonal(0, 1, 2).real.copy())


def _labels(levels: Array) -> Array:
    """Number the clusters of some sorted values."""
    return np.cumsum(np.abs(np.diff(levels, prepend=levels[0])) > _GAP * np.abs(levels).max())


def _clusters(labels: Array) -> list[slice]:
    _, starts, counts = np.unique(labels, return_index=True, return_counts=True)
    return [slice(start, start + n) for start, n in zip(starts, counts, strict=True) if n > 1]


def _inverse(numbers: Array, where: Array) -> Array:
    return np.asarray(np.divide(1, numbers, out=np.zeros(numbers.shape), where=where))
