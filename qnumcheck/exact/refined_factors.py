"""Triangular factors and solves to any precision, by Newton's method from LAPACK's answer.

Each raises ``Diverged`` or ``LinAlgError`` for a matrix that is singular, or too ill-conditioned or
too widely graded for float64.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np
import scipy.linalg

from qnumcheck.exact.engine import Array
from qnumcheck.exact.fixed import Fixed
from qnumcheck.exact.refinement import Basis, Correction, Diverged, passes

# Where entries have exponents past this, their products may have underflowed in float64.
_WIDEST_EXPONENT = 450
# A column with less than this share outside the span of those before it may depend on them.
_INDEPENDENT = 2.0**-40

_solve = partial(scipy.linalg.solve_triangular, check_finite=False)


class Precision(Protocol):
    """The conversions between an engine's numbers and ``Fixed``."""

    def to_numpy(self, numbers: Array) -> Array: ...

    def sizes(self, numbers: Array) -> Array: ...

    def to_fixed(self, matrix: Array, exponent: int, extra_bits: int = 0) -> Fixed: ...

    def from_fixed(self, numbers: Fixed, exponent: int, extra_bits: int = 0) -> Array: ...


def lu(engine: Precision, matrix: Array) -> list[Array]:
    """Return the two factors of a square matrix, its pivots, and the order of its rows."""
    floats = engine.to_numpy(matrix)
    both, pivots, _ = scipy.linalg.get_lapack_funcs("getrf", [floats])(floats)
    order = np.arange(len(floats), dtype=np.int32)
    for row, pivot in enumerate(pivots):
        order[[row, pivot]] = order[[pivot, row]]

    def changes(residual: Array, low: Array, high: Array) -> list[Array | None]:
        inner = _over(_solve(low, residual, lower=True), high)
        return [low @ np.tril(inner, -1), np.triu(inner) @ high]

    low, high = np.tril(both, -1) + np.eye(len(both)), np.triu(both)
    return [*_factors(engine, matrix[order], low, high, changes), pivots, order]


def cholesky(engine: Precision, matrix: Array) -> list[Array]:
    """Return the lower factor of a Hermitian matrix."""

    def changes(residual: Array, low: Array, high: Array) -> list[Array | None]:
        inner = _over(_solve(low, residual, lower=True), high)
        change = low @ (np.tril(inner, -1) + np.diag(inner.diagonal().real / 2))
        np.fill_diagonal(change, change.diagonal().real)
        return [change, change.conj().T]

    low = np.linalg.cholesky(engine.to_numpy(matrix))
    return _factors(engine, matrix, low, low.conj().T, changes, wanted=slice(1))


def solve(engine: Precision, triangle: Array, sides: Array) -> list[Array]:
    """Solve a lower triangular system."""

    def changes(residual: Array, low: Array, _: Array) -> list[Array | None]:
        return [None, _solve(low, residual, lower=True)]

    start = _solve(engine.to_numpy(triangle), engine.to_numpy(sides), lower=True)
    return _factors(engine, sides, triangle, start, changes, wanted=slice(1, None))


def qr(engine: Precision, matrix: Array) -> list[Array]:
    """Return the square unitary factor, and the triangular one with its real diagonal."""
    floats, rank = engine.to_numpy(matrix), min(matrix.shape)
    start, high = np.linalg.qr(floats, "complete")
    if (abs(high.diagonal()) <= _INDEPENDENT * np.linalg.norm(floats[:, :rank], axis=0)).any():
        raise Diverged
    spans = _span(abs(start)), max(_span(engine.sizes(matrix)), _span(abs(high)))
    exponent = _exponent(np.linalg.norm(floats, axis=0))
    target = engine.to_fixed(matrix, exponent, sum(spans))
    basis, square = Basis(start, target), high[:rank, :rank] / 2.0**exponent
    form = basis.start.adjoint_before(target)

    def below(entries: Array) -> Array:
        """Keep what must vanish: the lower triangle, and the imaginary part of the diagonal."""
        return np.asarray(np.tril(entries) - entries.real * np.eye(*entries.shape[-2:]))

    def residuals() -> list[Fixed]:
        return [Fixed(below(form.limbs[..., :rank])), basis.defect]

    for (residual, defect), place in passes(residuals):
        turn = np.zeros_like(defect)
        turn[:, :rank] = below(_over(residual, square) + defect[:, :rank] / 2)
        turn -= np.tril(turn, -1).conj().T
        form += basis.turn(defect / 2 + turn, place).adjoint_before(form)
    return [
        engine.from_fixed(basis.vectors(), 0, spans[0]),
        engine.from_fixed(Fixed(form.limbs - below(form.limbs)), exponent, spans[1]),
    ]


def _factors(
    engine: Precision,
    product: Array,
    first: Array,
    second: Array,
    changes: Callable[[Array, Array, Array], list[Array | None]],
    wanted: slice = slice(None),
) -> list[Array]:
    """Correct two factors until they give their product, to the last bit of its smallest entry."""
    starts = first, second
    sizes = list(map(engine.sizes, starts))
    exponents, spans = list(map(_exponent, sizes)), list(map(_span, sizes))
    extra = max(sum(spans), _span(engine.sizes(product)))
    left, right = (engine.to_fixed(x, e, extra) for x, e in zip(starts, exponents, strict=True))
    floats = left.to_numpy(), right.to_numpy()
    residual = engine.to_fixed(product, sum(exponents), extra) - left @ right

    def residuals() -> list[Fixed]:
        return [residual]

    for (leading,), place in passes(residuals):
        left_change, right_change = changes(leading, *floats)
        if left_change is not None:
            correction = Correction(left_change, place)
            left, residual = left + correction.like(left), residual - correction.before(right)
        if right_change is not None:
            correction = Correction(right_change, place)
            right, residual = right + correction.like(right), residual - correction.after(left)
    results = list(zip((left, right), exponents, spans, strict=True))
    return [engine.from_fixed(*result) for result in results[wanted]]


def _over(matrix: Array, upper: Array) -> Array:
    """Multiply by the inverse of an upper triangle, on the right."""
    return np.asarray(_solve(upper, matrix.T, trans="T").T)


def _exponent(sizes: Array) -> int:
    return math.frexp(sizes.max())[1]


def _span(sizes: Array) -> int:
    """Return the bits from the largest entry to the smallest that is not zero."""
    if not np.isfinite(sizes).all():
        raise Diverged
    exponents = np.frexp(sizes[sizes > 0])[1]
    if np.abs(exponents).max(initial=0) > _WIDEST_EXPONENT:
        raise Diverged
    return int(np.ptp(exponents)) if exponents.size else 0
