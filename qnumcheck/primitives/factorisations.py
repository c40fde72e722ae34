"""Triangular factors and solves, with LAPACK's conventions, and what all factorisations share.

What the engine does not refine from a float64 answer is left to the textbook algorithms.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives.spec import Primitive, Trait, Work
from qnumcheck.program.steps import Step

# What refinement costs: operations for each entry, and multiply-adds for each n**3.
_CONVERSIONS, _PRODUCTS = 8, 32
# With fewer right-hand sides, substitution takes less than converting the matrix would.
_SIDES_TO_REFINE = 4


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


def eliminate(engine: Engine, block: Array, column: Array, row: Array) -> None:
    """Subtract an outer product from a block, in place."""
    block[...] = engine("sub", block, engine("mul", column[..., :, None], row[..., None, :]))


def _lu(engine: Engine, matrix: Array) -> list[Array]:
    if len(matrix) == matrix.shape[1] and (refined := engine.refined("lu", matrix)):
        low, high, *permutation = refined
        return [engine.where(np.tri(len(low), k=-1, dtype=bool), low, high), *permutation]
    work = working_copy(engine, matrix)
    order = np.arange(len(work), dtype=np.int32)
    pivots = order[: min(work.shape)].copy()
    for k in range(len(pivots)):
        column = engine.to_numpy(work[k:, k])
        pivots[k] = pivot = k + int(np.argmax(np.abs(column.real) + np.abs(column.imag)))
        work[[k, pivot]], order[[k, pivot]] = work[[pivot, k]], order[[pivot, k]]
        if work[k, k] != 0:
            work[k + 1 :, k] = engine("div", work[k + 1 :, k], work[k, k, ...])
            eliminate(engine, work[k + 1 :, k + 1 :], work[k + 1 :, k], work[k, k + 1 :])
    return [work, pivots, order]


def _triangular_solve(engine: Engine, step: Step, a: Array, b: Array) -> Array:
    params = step.params
    lower = params["lower"]
    if params["conjugate_a"]:
        a = engine("conj", a)
    if params["transpose_a"] == params["left_side"]:
        a, lower = a.mT, not lower
    # Reversing the order of the unknowns makes an upper triangle a lower one.
    order = slice(None, None, 1 if lower else -1)
    a, b = a[..., order, order], (b if params["left_side"] else b.mT)[..., order, :]
    if params["unit_diagonal"]:
        a = engine.where(np.eye(a.shape[-1], dtype=bool), engine.cast(1, a), a)
    if b.shape[-1] < _SIDES_TO_REFINE:
        x = _substitute(engine, a, b)
    else:
        [x] = each_matrix(engine, partial(_solve, engine), triangle(engine, a, lower=True), b)
    return x[..., order, :] if params["left_side"] else x[..., order, :].mT


def _solve(engine: Engine, a: Array, b: Array) -> list[Array]:
    return engine.refined("solve", a, b) or [_substitute(engine, a, b)]


def _substitute(engine: Engine, a: Array, b: Array) -> Array:
    x = working_copy(engine, b)
    for k in range(a.shape[-1]):
        x[..., k, :] = engine("div", x[..., k, :], a[..., k, k, None])
        eliminate(engine, x[..., k + 1 :, :], a[..., k + 1 :, k], x[..., k, :])
    return x


def _cholesky(engine: Engine, matrix: Array) -> list[Array]:
    if refined := engine.refined("cholesky", engine.hermitian(matrix)):
        return refined
    work = working_copy(engine, matrix)
    for k in range(len(work)):
        pivot = engine("real", work[k, k, ...])
        if not engine("lt", 0.0, pivot):
            return [engine.cast(np.full(work.shape, np.nan), work)]
        work[k:, k] = engine("div", work[k:, k], engine("sqrt", pivot))
        below = work[k + 1 :, k]
        eliminate(engine, work[k + 1 :, k + 1 :], below, engine("conj", below))
    return [triangle(engine, work, lower=True)]


def _cholesky_update(engine: Engine, step: Step, factors: Array, vectors: Array) -> list[Array]:
    def one(factor: Array, vector: Array) -> list[Array]:
        """Rotate the vector into each row in turn."""
        work = working_copy(engine, np.concatenate(engine.alike(factor, vector[None])))
        for k in range(len(factor)):
            if work[-1, k] != 0:
                pair = work[[k, -1], k, None]
                cos, sin = engine("div", pair, engine("sqrt", engine.matmul(pair.T, pair)))
                rotation = np.concatenate([cos, sin, engine("neg", sin), cos]).reshape(2, 2)
                work[[k, -1]] = engine.matmul(rotation, work[[k, -1]])
        return [work[:-1]]

    return each_matrix(engine, one, factors, vectors)


def _symmetric_product(engine: Engine, step: Step, a: Array, c: Array) -> Array:
    product = engine("mul", engine.matmul(a, a.mT), float(step.params["alpha"]))
    return engine("add", product, engine("mul", c, float(step.params["beta"])))


def _tridiagonal_solve(engine: Engine, b: Array, *diagonals: Array) -> list[Array]:
    below, middle, above = diagonals
    x, pivots = working_copy(engine, b), working_copy(engine, middle)[:, None]
    for k in range(1, len(x)):
        factor = engine("div", below[k, ...], pivots[k - 1])
        eliminate(engine, pivots[k : k + 1], factor, above[k - 1 : k])
        eliminate(engine, x[k : k + 1], factor, x[k - 1])
    for k in reversed(range(len(x))):
        x[k] = engine("div", x[k], pivots[k])
        eliminate(engine, x[max(k - 1, 0) : k], above[max(k - 1, 0) : k], x[k])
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


def refined_work(step: Step, entries: int) -> Work:
    side = max(step.operands[0].shape[-2:])
    squares = step.operands[0].size // max(min(step.operands[0].shape[-2:]), 1) * side
    return Work(side, max(entries, squares) * _CONVERSIONS, entries * side * _PRODUCTS)


def guided(
    decompose: Callable[..., list[Array]],
    free: slice,
    work: Callable[[Step, int], Work],
    traits: Trait = Trait.NONE,
) -> Primitive:
    """Describe a decomposition of one matrix, which takes the results that JAX got as its guide."""

    def rule(
        engine: Engine, step: Step, matrices: Array, *_: Array, guide: Sequence[Array] = ()
    ) -> list[Array]:
        def one(matrix: Array, *guide: Array) -> list[Array]:
            if engine("is_finite", matrix).all():
                return decompose(engine, step, matrix, *map(np.nan_to_num, guide))
            blanks = (np.zeros(a.shape[matrices.ndim - 2 :], a.dtype) for a in step.results)
            return [x if x.dtype.kind == "i" else engine.lift(x + np.nan) for x in blanks]

        return each_matrix(engine, one, matrices, *guide)

    traits |= Trait.FACTORISATION
    return Primitive(rule, traits, work=work, free_results=free, unmodelled="factorisation")


def _factorisation(
    rule: Callable[..., Any],
    kind: str,
    traits: Trait = Trait.NONE,
    work: Callable[[Step, int], Work] = refined_work,
) -> Primitive:
    return Primitive(rule, Trait.FACTORISATION | traits, work=work, unmodelled=kind)


def _lu_work(step: Step, entries: int) -> Work:
    rows, columns = step.operands[0].shape[-2:]
    return (refined_work if rows == columns else cubic_work)(step, entries)


PRIMITIVES = {
    "cholesky": _factorisation(_batched(_cholesky), "factorisation", Trait.EDGED),
    "cholesky_update": _factorisation(_cholesky_update, "factorisation"),
    "lu": _factorisation(_batched(_lu), "factorisation", work=_lu_work),
    "symmetric_product": _factorisation(_symmetric_product, "special product"),
    "triangular_solve": _factorisation(_triangular_solve, "solver", Trait.POLES),
    "tridiagonal_solve": _factorisation(
        _batched(_tridiagonal_solve), "solver", Trait.POLES, cubic_work
    ),
}
