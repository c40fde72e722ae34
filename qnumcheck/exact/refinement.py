"""The parts of iterative refinement: residuals in ``Fixed``, and corrections in float64.

A correction has only a few limbs, so that applying it is cheap. All the passes together cost about
as much as a few products at full precision.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from qnumcheck.exact.engine import Array
from qnumcheck.exact.fixed import LIMB_BITS, Fixed, limbs_of_product

_CORRECTION_BITS = 60
_LEADING_LIMBS = 5


class Diverged(ArithmeticError):
    """The float64 answer is too far from the true one to be refined."""


class Correction:
    """A matrix of floats, moved down by ``place`` limbs."""

    def __init__(self, floats: Array, place: int = 0) -> None:
        size = float(np.abs(floats).max())
        excess = limbs_above_one(size)
        self._place = place - excess
        # Only a start may be as large as what it makes. ``Fixed`` must not outgrow its range.
        if not math.isfinite(size) or self._place < min(place, 1):
            raise Diverged
        self._limbs = Fixed.from_floats(
            floats / 2.0 ** (LIMB_BITS * excess), _CORRECTION_BITS
        ).limbs

    def like(self, other: Fixed) -> Fixed:
        """Return this matrix with the precision of another."""
        limbs = np.zeros((len(other.limbs), *self._limbs.shape[1:]), self._limbs.dtype)
        room = limbs[self._place :][: len(self._limbs)]
        room[:] = self._limbs[: len(room)]
        return Fixed(limbs)

    def after(self, matrix: Fixed) -> Fixed:
        """Return ``matrix @ self``."""
        return self._product(matrix, np.matmul)

    def before(self, matrix: Fixed) -> Fixed:
        """Return ``self @ matrix``."""
        return self._product(matrix, lambda limbs, own: own @ limbs)

    def adjoint_before(self, matrix: Fixed) -> Fixed:
        return self._product(matrix, lambda limbs, own: own.conj().T @ limbs)

    def _product(self, matrix: Fixed, multiply: Callable[[Array, Array], Array]) -> Fixed:
        count = max(len(matrix.limbs) - self._place, 0)
        sums = multiply(matrix.limbs[:count], self._limbs[0])
        for place, limb in enumerate(self._limbs[1:count], 1):
            sums[place:] += multiply(matrix.limbs[: count - place], limb)
        limbs = np.zeros((len(matrix.limbs), *sums.shape[1:]), sums.dtype)
        if count:
            limbs[self._place :] = limbs_of_product(sums)
        return Fixed(limbs)


class Basis:
    """A nearly unitary matrix that is being refined, in the precision of ``like``."""

    def __init__(self, start: Array, like: Fixed) -> None:
        self.start = Correction(start)
        self._corrections: list[Correction] = []
        self._identity = Fixed.from_floats(np.eye(len(start)), like.bits)
        self._gram = self.start.adjoint_before(self.start.like(like))

    @property
    def defect(self) -> Fixed:
        """What the vectors' overlaps lack of the identity."""
        return self._identity - self._gram

    def vectors(self) -> Fixed:
        vectors = self.start.like(self._gram)
        for correction in self._corrections:
            vectors += correction.after(vectors)
        return vectors

    def turn(self, change: Array, place: int) -> Correction:
        """Multiply the vectors by 1 plus a small change."""
        correction = Correction(change, place)
        self._corrections.append(correction)
        self._gram = transformed(correction, self._gram, correction)
        return correction


def transformed(left: Correction, matrix: Fixed, right: Correction) -> Fixed:
    """Return ``(1 + left)ᴴ @ matrix @ (1 + right)``."""
    matrix += right.after(matrix)
    return matrix + left.adjoint_before(matrix)


def passes(residuals: Callable[[], list[Fixed]]) -> Iterator[tuple[list[Array], int]]:
    """Yield the residuals as floats, with their place, until only their last limbs are left."""
    current = residuals()
    count = len(current[0].limbs)
    for _ in range(count + 1):
        place = min(map(first_limb, current))
        if place >= count - 1:
            return
        if not place:
            raise Diverged
        yield [Fixed(x.limbs[place:][:_LEADING_LIMBS]).to_numpy() for x in current], place
        current = residuals()
    raise Diverged


def first_limb(matrix: Fixed) -> int:
    """Return the number of leading limbs that are zero in every entry."""
    return next((i for i, limb in enumerate(matrix.limbs) if limb.any()), len(matrix.limbs))


def limbs_above_one(size: float) -> int:
    """Return the number of limbs to move a number down by, to bring it just within 2."""
    return -((1 - math.frexp(size)[1]) // LIMB_BITS)
