"""Triangular factors and solves, by the textbook algorithms and with LAPACK's conventions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives.spec import Primitive, Trait, Work
from qnumcheck.program.steps import Step


def each_matrix(engine: Engine, compute: Callable[..., Any], *stacks: Array) -> list[Array]:
    """Call ``compute`` for each matrix of the first stack, and stack the lists that it returns."""
    batch = stacks[0].shape[:-2]
    results = [compute(*(stack[index] for stack in stacks)) for index in np.ndindex(batch)]
    return [
        np.stack(engine.alike(*parts)).reshape(batch + parts[0].shape)
        for parts in zip(*results, strict=True)
    ]


def working_copy(engine: Engine, matrix: Array) -> Array:
    """Return a copy that can take the results of arithmetic."""
    return engine.alike(matrix, engine.cast([0], matrix))[0].copy()


def triangle(engine: Engine, matrix: Array, lower: bool, offset: int = 0) -> Array:
    """Return one triangle of each matrix, ``offset`` diagonals in from the main one."""
    *_, rows, columns = matrix.shape
    inside = np.tri(rows, columns, -offset if lower else offset - 1, dtype=bool)
    return engine.where(inside == lower, matrix, engine.cast(0, matrix))


def _eliminate(engine: Engine, block: Array, column: Array, row: Array) -> None:
    """Subtract an outer product from a block, in place."""
    block[...] = engine("sub", block, engine("mul", column[..., :, None], row[..., None, :]))


def _lu(engine: Engine, matrix: Array) -> list[Array]:
    work = working_copy(engine, matrix)
    order = np.arange(len(work), dtype=np.int32)
    pivots = order[: min(work.shape)].copy()
    for k in range(len(pivots)):
        column = engine.to_numpy(work[k:, k])
        pivots[k] = pivot = k + int(np.argmax(np.abs(column.real) + np.abs(column.imag)))
        work[[k, pivot]], order[[k, pivot]] = work[[pivot, k]], order[[pivot, k]]
        if work[k, k] != 0:
            work[k + 1 :, k] = engine("div", work[k + 1 :, k], work[k, k, ...])
            _eliminate(engine, work[k + 1 :, k + 1 :], work[k + 1 :, k], work[k, k + 1 :])
    return [work, pivots, order]


def _triangular_solve(engine: Engine, step: Step, a: Array, b: Array) -> Array:
    params = step.params
    lower = params["lower"]
    if params["conjugate_a"]:
        a = engine("conj", a)
    if params["transpose_a"] == params["left_side"]:
        a, lower = a.mT, not lower
    x = working_copy(engine, b if params["left_side"] else b.mT)
    size = a.shape[-1]
    for k in range(size) if lower else reversed(range(size)):
        if not params["unit_diagonal"]:
            x[..., k, :] = engine("div", x[..., k, :], a[..., k, k, None])
        rest = slice(k + 1, None) if lower else slice(k)
        _eliminate(engine, x[..., rest, :], a[..., rest, k], x[..., k, :])
    return x if params["left_side"] else x.mT


def _cholesky(engine: Engine, matrix: Array) -> list[Array]:
    work = working_copy(engine, matrix)
    for k in range(len(work)):
        pivot = engine("real", work[k, k, ...])
        if not engine("lt", 0.0, pivot):
            return [engine.cast(np.full(work.shape, np.nan), work)]
        work[k:, k] = engine("div", work[k:, k], engine("sqrt", pivot))
        below = work[k + 1 :, k]
        _eliminate(engine, work[k + 1 :, k + 1 :], below, engine("conj", below))
    return [triangle(engine, work, lower=True)]


def householder_qr(engine: Engine, matrix: Array) -> tuple[Array, Array]:
    """Return the square unitary ``q`` and the upper triangular ``r``, whose diagonal is real."""
    rows, columns = matrix.shape
    identity = engine.cast(np.eye(rows), matrix)
    work = working_copy(engine, np.concatenate(engine.alike(matrix, identity), 1))
    for k in range(min(rows, columns)):
        column, head = work[k:, k], work[k, k, ...]
        norm = engine("sqrt", engine.fold("add", engine("mul", engine("conj", column), column)))
        if engine("eq", norm, 0.0):
            continue
        diagonal = norm if engine("lt", engine("real", head), 0.0) else engine("neg", norm)
        normal = column.copy()
        normal[:1] = engine("sub", column[:1], diagonal)
        row = engine("conj", normal)[None]
        scale = engine.matmul(row, column[:, None])[0]
        overlaps = engine("div", engine.matmul(row, work[k:, k:])[0], scale)
        _eliminate(engine, work[k:, k:], normal, overlaps)
    return engine.adjoint(work[:, columns:]), triangle(engine, work[:, :columns], lower=False)


def _tridiagonal_solve(engine: Engine, b: Array, *diagonals: Array) -> list[Array]:
    below, middle, above = diagonals
    x, pivots = working_copy(engine, b), working_copy(engine, middle)[:, None]
    for k in range(1, len(x)):
        factor = engine("div", below[k, ...], pivots[k - 1])
        _eliminate(engine, pivots[k : k + 1], factor, above[k - 1 : k])
        _eliminate(engine, x[k : k + 1], factor, x[k - 1])
    for k in reversed(range(len(x))):
        x[k] = engine("div", x[k], pivots[k])
        _eliminate(engine, x[max(k - 1, 0) : k], above[max(k - 1, 0) : k], x[k])
    return [x]


def _batched(compute: Callable[..., list[Array]]) -> Callable[..., list[Array]]:
    """Make a rule of an algorithm for one matrix, which is the step's last operand."""

    def rule(engine: Engine, step: Step, *operands: Array) -> list[Array]:
        *vectors, matrices = operands
        return each_matrix(engine, lambda *xs: compute(engine, *xs), matrices, *vectors)

    return rule


def cubic_work(step: Step, entries: int, sweeps: int = 1) -> Work:
    side = max(step.operands[0].shape[-2:])
    return Work(side, entries * side * sweeps)


def _factorisation(rule: Callable[..., Any], kind: str, traits: Trait = Trait.NONE) -> Primitive:
    return Primitive(rule, Trait.FACTORISATION | traits, work=cubic_work, unmodelled=kind)


PRIMITIVES = {
    "cholesky": _factorisation(_batched(_cholesky), "factorisation", Trait.EDGED),
    "lu": _factorisation(_batched(_lu), "factorisation"),
    "triangular_solve": _factorisation(_triangular_solve, "solver", Trait.POLES),
    "tridiagonal_solve": _factorisation(_batched(_tridiagonal_solve), "solver", Trait.POLES),
}
