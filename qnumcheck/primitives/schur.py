"""The Schur form, with the order of eigenvalues and the vectors that lie nearest to JAX's."""

from functools import partial

import numpy as np
import scipy.linalg

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives.factorisations import cubic_work, guided
from qnumcheck.primitives.reflections import householder_qr
from qnumcheck.primitives.spec import Trait
from qnumcheck.primitives.spectra import turn_towards
from qnumcheck.program.steps import Step

# Operations for each n**3: mpmath's iteration, and a decomposition for each column.
_SWEEPS = 16


def _schur(engine: Engine, step: Step, matrix: Array, *guide: Array) -> list[Array]:
    """Split off one eigenvector at a time, or in a real form the plane of a complex pair."""
    size, is_real = len(matrix), not engine.is_complex(matrix)
    if len(guide) < 2:
        guide = scipy.linalg.schur(engine.to_numpy(matrix).astype(step.results[0].dtype))
    levels = engine.schur(matrix)[0].diagonal()
    # Rounding moves a repeated eigenvalue by as much as a root of itself.
    floor = engine("mul", engine.sizes(matrix).max(), engine.power_of_two(-engine.bits * 2 // 5))
    rest, block = engine.cast(np.eye(size), matrix), matrix
    columns, kept = [], np.triu(np.ones((size, size), bool))
    while len(levels):
        k = size - len(levels)
        near = engine.matmul(engine.adjoint(rest), engine.lift(guide[1][:, k : k + 2]))
        hints, mixtures = np.linalg.eig(guide[0][k : k + 2, k : k + 2])
        level, levels = _take(engine, levels, hints[0])
        if is_real and len(levels) and engine("lt", floor, engine("abs", engine("imag", level))):
            _, levels = _take(engine, levels, engine.to_numpy(level).conj())
            nearest = np.abs(hints - engine.to_numpy(level)).argmin()
            target = engine.matmul(near, engine.lift(mixtures[:, nearest, None]))
            vector = _eigenvector(engine, block, level, target, floor)
            found, kept[k + 1, k] = _plane(engine, block, vector, near, floor), True
        else:
            level = engine("real", level) if is_real else level
            found = _eigenvector(engine, block, level, near[:, :1], floor)
        columns.append(engine.matmul(rest, found))
        if len(levels):
            others = householder_qr(engine, found)[0][:, found.shape[1] :]
            rest, block = engine.matmul(rest, others), _in_basis(engine, block, others)
    vectors = np.concatenate(engine.alike(*columns), 1)
    form = engine.where(kept, _in_basis(engine, matrix, vectors), engine.cast(0, matrix))
    return [form, vectors][: len(step.results)]


def _take(engine: Engine, levels: Array, hint: Array) -> tuple[Array, Array]:
    """Return the level nearest to a hint, and the others."""
    place = np.abs(engine.to_numpy(levels) - hint).argmin()
    return levels[place, ...], np.delete(levels, place)


def _in_basis(engine: Engine, matrix: Array, basis: Array) -> Array:
    return engine.matmul(engine.adjoint(basis), engine.matmul(matrix, basis))


def _eigenvector(engine: Engine, matrix: Array, level: Array, near: Array, floor: Array) -> Array:
    shifted = engine("sub", matrix, engine("mul", level, np.eye(len(matrix))))
    _, values, vh = engine.svd(shifted)
    space = engine.adjoint(vh[-max(engine("le", values, floor).sum(), 1) :])
    return engine.matmul(space, turn_towards(engine, space, engine.to_numpy(near)))


def _plane(engine: Engine, matrix: Array, vector: Array, near: Array, floor: Array) -> Array:
    """Return a real basis for a complex eigenvector, in which the block's diagonal is constant."""
    parts = np.concatenate([engine("real", vector), engine("imag", vector)], 1)
    plane = householder_qr(engine, parts)[0][:, :2]
    plane = engine.matmul(plane, turn_towards(engine, plane, engine.to_numpy(near)))
    a, b, c, d = _in_basis(engine, matrix, plane).reshape(4, 1)
    excess, symmetric = engine("sub", d, a), engine("add", b, c)
    if engine("le", engine("abs", excess), floor):
        return plane
    angle = engine("div", engine("atan", engine("div", excess, symmetric)), 2.0)
    cos, sin = engine("cos", angle), engine("sin", angle)
    return engine.matmul(plane, np.concatenate([cos, engine("neg", sin), sin, cos]).reshape(2, 2))


PRIMITIVES = {
    "schur": guided(_schur, slice(None), partial(cubic_work, sweeps=_SWEEPS), Trait.SPECTRUM)
}
