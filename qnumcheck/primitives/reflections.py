"""Factorisations by Householder reflections, stored as LAPACK stores them.

A reflection is ``1 - tau v vᴴ``. Where a column has nothing left to reflect, any one will do, and
where the column's first entry is near zero, so will either sign. There the *guide* decides.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import scipy.linalg

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives.factorisations import (
    cubic_work,
    each_matrix,
    eliminate,
    guided,
    triangle,
    working_copy,
)
from qnumcheck.primitives.spec import Primitive, Trait
from qnumcheck.program.steps import Step


def householder_qr(engine: Engine, matrix: Array, guide: Array | None = None) -> list[Array]:
    """Return the square unitary ``q`` and the upper triangular ``r``, whose diagonal is real.

    A column that depends on those before it leaves that of ``q`` open, to be the guide's.
    """
    if refined := engine.refined("qr", matrix):
        return refined
    rows, columns = matrix.shape
    identity = engine.cast(np.eye(rows), matrix)
    work = working_copy(engine, np.concatenate(engine.alike(matrix, identity), 1))
    scales = engine.sizes(matrix).max(0)
    for k in range(min(rows, columns)):
        column = work[k:, k]
        if guide is not None and _is_noise(engine, column, scales[k]):
            column = engine.matmul(work[k:, columns:], engine.lift(guide[:, k, None]))[:, 0]
        vector, tau, _ = _reflection(engine, column)
        _reflect(engine, work[k:, k:], vector, engine("conj", tau))
    return [engine.adjoint(work[:, columns:]), triangle(engine, work[:, :columns], lower=False)]


def column_order(engine: Engine, matrix: Array, guide: Sequence[Array]) -> Array:
    """Return the pivots of a QR factorisation: the last of the guide, as ties are common."""
    if guide:
        return guide[-1]
    return np.asarray(scipy.linalg.qr(engine.to_numpy(matrix), mode="r", pivoting=True)[1])


def _is_noise(engine: Engine, numbers: Array, scale: float) -> bool:
    floor = engine("mul", scale, engine.power_of_two(-engine.trusted_bits))
    return bool(engine("le", engine("abs", numbers), floor).all())


def _squared_norm(engine: Engine, vector: Array) -> Array:
    return engine("real", engine.fold("add", engine("mul", engine("conj", vector), vector)))


def _reflection(engine: Engine, column: Array, sign: float = 0) -> tuple[Array, Array, Array]:
    """Return ``v``, ``tau`` and the real number that a column is reflected to, of that ``sign``."""
    head, vector = column[0, ...], working_copy(engine, column)
    norm, real = engine("sqrt", _squared_norm(engine, column)), engine("real", head)
    vector[:1] = engine.cast([1], column)
    is_negative = bool(engine("lt", real, 0.0))
    is_done = not (column[1:] != 0).any() and engine("imag", head) == 0
    if is_done and (norm == 0 or not sign or (sign < 0) == is_negative):
        return vector, engine.cast(0, column), head
    if sign and engine("lt", engine("abs", real), engine("div", norm, 2.0)):
        is_negative = sign > 0
    target = engine("mul", norm, engine.cast(1 if is_negative else -1, column))
    step = engine("sub", head, target)
    vector[1:] = engine("div", column[1:], step)
    return vector, engine("neg", engine("div", step, target)), target


def _reflect(engine: Engine, block: Array, vector: Array, tau: Array) -> None:
    """Multiply a block by a reflection on the left, in place."""
    if block.size:
        overlaps = engine.matmul(engine("conj", vector)[None], block)[0]
        eliminate(engine, block, vector, engine("mul", tau, overlaps))


def _reduce(engine: Engine, matrix: Array, offset: int, guide: Sequence[Array]) -> list[Array]:
    """Clear each column below a diagonal, and return the stored reflections and their ``tau``.

    At an ``offset`` of 1 each reflection acts on both sides, which keeps the eigenvalues.
    """
    work, sizes = working_copy(engine, matrix), engine.sizes(matrix)
    taus = working_copy(engine, engine.cast(np.zeros(min(matrix.shape) - offset), matrix))
    for k in range(len(taus)):
        top = k + offset
        column, stored = work[top:, k], guide[0][top:, k] if guide else np.zeros(1)
        if guide and _is_noise(engine, column, (sizes if offset else sizes[:, k]).max()):
            vector, target = engine.lift(np.r_[1, stored[1:]]), engine.cast(0, work)
            # This is the tau of the guide's phase that makes the reflection unitary.
            phase = engine("sign", engine.lift(guide[-1][k]))
            length = engine("div", engine("real", phase), _squared_norm(engine, vector))
            tau = engine("mul", engine("mul", phase, 2.0), length)
        else:
            vector, tau, target = _reflection(engine, column, np.sign(stored[0].real))
        _reflect(engine, work[top:, k + 1 :], vector, engine("conj", tau))
        if offset:
            _reflect(engine, work[:, top:].T, engine("conj", vector), tau)
        work[top:, k] = np.concatenate(engine.alike(target[None], vector[1:]))
        taus[k, ...] = tau
    return [work, taus]


def _geqrf(engine: Engine, step: Step, matrix: Array, *guide: Array) -> list[Array]:
    return _reduce(engine, matrix, 0, guide)


def _geqp3(engine: Engine, step: Step, matrix: Array, *guide: Array) -> list[Array]:
    order = column_order(engine, matrix, [places - 1 for places in guide[1:2]])
    stored, taus = _reduce(engine, matrix[:, order], 0, guide)
    return [stored, order + 1, taus]


def _hessenberg(engine: Engine, step: Step, matrix: Array, *guide: Array) -> list[Array]:
    return _reduce(engine, matrix, 1, guide)


def _tridiagonal(engine: Engine, step: Step, matrix: Array, *guide: Array) -> list[Array]:
    # The upper triangle is reduced from its far corner.
    orient = np.asarray if step.params["lower"] else np.flip
    matrix = orient(matrix)
    work, taus = _reduce(engine, engine.hermitian(matrix), 1, [orient(x) for x in guide])
    diagonals = (engine("real", work.diagonal(-offset)) for offset in (0, 1))
    stored = engine.where(np.tri(len(work), dtype=bool), work, matrix)
    return [orient(x) for x in (stored, *diagonals, taus)]


def _apply(engine: Engine, stored: Array, taus: Array, other: Array, adjoint: bool) -> Array:
    """Multiply by the product of some stored reflections, or by its adjoint, on the left."""
    work, taus = working_copy(engine, other), engine("conj", taus) if adjoint else taus
    for k in range(len(taus)) if adjoint else reversed(range(len(taus))):
        vector = np.concatenate(engine.alike(engine.cast([1], work), stored[k + 1 :, k]))
        _reflect(engine, work[k:], vector, taus[k, ...])
    return work


def _householder_product(engine: Engine, step: Step, *operands: Array) -> list[Array]:
    def one(stored: Array, taus: Array) -> list[Array]:
        return [_apply(engine, stored, taus, engine.cast(np.eye(*stored.shape), stored), False)]

    return each_matrix(engine, one, *operands)


def _ormqr(engine: Engine, step: Step, *operands: Array) -> list[Array]:
    is_left, adjoint = step.params["left"], step.params["transpose"]

    def one(stored: Array, taus: Array, other: Array) -> list[Array]:
        if is_left:
            return [_apply(engine, stored, taus, other, adjoint)]
        return [engine.adjoint(_apply(engine, stored, taus, engine.adjoint(other), not adjoint))]

    return each_matrix(engine, one, *operands)


_reduction = partial(guided, free=slice(None), work=partial(cubic_work, sweeps=2))
_product = partial(
    Primitive, traits=Trait.FACTORISATION, work=cubic_work, unmodelled="special product"
)
PRIMITIVES = {
    "geqp3": _reduction(_geqp3),
    "geqrf": _reduction(_geqrf),
    "hessenberg": _reduction(_hessenberg),
    "householder_product": _product(_householder_product),
    "ormqr": _product(_ormqr),
    "tridiagonal": _reduction(_tridiagonal),
}
