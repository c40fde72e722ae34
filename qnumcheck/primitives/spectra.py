"""Decompositions whose vectors are a matter of choice.

Any phase of a vector is as right as another, and so is any basis of a degenerate space. Each rule
takes a *guide*, the results that JAX got, and returns the exact answer that lies nearest to it.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives.factorisations import (
    cubic_work,
    each_matrix,
    householder_qr,
    triangle,
    working_copy,
)
from qnumcheck.primitives.spec import Primitive, Trait
from qnumcheck.program.steps import Step

# Operations of an iterative decomposition, for each n**3.
_SWEEPS = 8
_LEVELS = {"eigh": 1, "svd": 0}


def split_levels(engine: Engine, step: Step, results: list[Array]) -> list[Array]:
    """Move eigenvalues or singular values apart, by less the more bits the engine has."""
    if step.name not in _LEVELS:
        return results
    place = _LEVELS[step.name]
    values = results[place]
    steps = engine.sizes(values).max(-1, keepdims=True) * np.arange(values.shape[-1])
    shifts = engine("mul", steps, engine.power_of_two(-engine.trusted_bits // 2))
    return [*results[:place], engine("add", values, shifts), *results[place + 1 :]]


def _clusters(engine: Engine, values: Array) -> list[Array]:
    """Group the indices of the values that are equal."""
    resolution = engine(
        "mul", engine.sizes(values).max(), engine.power_of_two(-engine.trusted_bits)
    )
    clusters, left = [], np.arange(len(values))
    while left.size:
        equal = ~engine(
            "lt", resolution, engine("abs", engine("sub", values[left], values[left[0]]))
        )
        clusters.append(left[equal])
        left = left[~equal]
    return clusters


def _turn(engine: Engine, basis: Array, guide: Array) -> Array:
    """Return the isometry that takes orthonormal columns nearest to those of the guide."""
    overlaps = engine.matmul(engine.adjoint(basis), engine.lift(np.nan_to_num(guide)))
    if overlaps.size == 1 and overlaps.item() != 0:
        return engine("sign", overlaps)
    u, _, vh = engine.svd(overlaps)
    return engine.matmul(u[:, : len(vh)], vh)


def _align(engine: Engine, guide: Array, groups: Sequence[Array], *bases: Array) -> None:
    """Turn each group of columns towards the guide, in place. All bases turn as the first does."""
    for group in groups:
        if (shown := group[group < guide.shape[1]]).size:
            turn = _turn(engine, bases[0][:, group], guide[:, shown])
            for basis in bases:
                basis[:, shown] = engine.matmul(basis[:, group], turn)


def _eigh(engine: Engine, step: Step, matrix: Array, *guide: Array) -> list[Array]:
    half = triangle(engine, matrix, step.params["lower"], offset=1)
    diagonal = engine("mul", engine("real", matrix), engine.cast(np.eye(len(matrix)), matrix))
    values, vectors = engine.eigh(
        engine("add", engine("add", half, engine.adjoint(half)), diagonal)
    )
    if guide:
        _align(engine, guide[0], _clusters(engine, values), vectors)
    return [vectors, values]


def _svd(engine: Engine, step: Step, matrix: Array, *guide: Array) -> list[Array]:
    u, values, vh = engine.svd(matrix)
    if not step.params["compute_uv"]:
        return [values]
    v = engine.adjoint(vh)
    if guide:
        *groups, zeros = _clusters(engine, np.concatenate([values, engine.lift([0.0])]))
        _align(engine, guide[1], groups, u, v)
        _align(engine, guide[1], [np.arange(zeros[0], len(u))], u)
        _align(engine, guide[2].conj().T, [np.arange(zeros[0], len(v))], v)
    kept = slice(None if step.params["full_matrices"] else len(values))
    return [values, u[:, kept], engine.adjoint(v[:, kept])]


def _qr(engine: Engine, step: Step, matrix: Array, *guide: Array) -> list[Array]:
    q, r = householder_qr(engine, matrix)
    if guide:
        weights = engine.sizes(r).max(1)
        is_null = weights <= weights.max() * 2.0**-engine.trusted_bits
        rows = engine.adjoint(r)
        _align(engine, guide[0], list(np.flatnonzero(~is_null)[:, None]), q, rows)
        _align(engine, guide[0], [np.flatnonzero(is_null)], q)
        r = engine.adjoint(rows)
    kept = slice(None if step.params["full_matrices"] else min(matrix.shape))
    return [q[:, kept], r[kept]]


def _eig(engine: Engine, step: Step, matrix: Array, *guide: Array) -> list[Array]:
    values, vectors = engine.eig(matrix)
    systems = [(values, vectors)] if step.params["compute_right_eigenvectors"] else []
    if step.params["compute_left_eigenvectors"]:
        conjugates, vectors = engine.eig(engine.adjoint(matrix))
        systems.insert(0, (engine("conj", conjugates), vectors))
    results = [values[_matching(engine, values, guide)]]
    for place, (values, vectors) in enumerate(systems, 1):
        order = _matching(engine, values, guide)
        target = guide[place] if guide else engine.to_numpy(vectors)
        results.append(_nearest_eigenvectors(engine, values[order], vectors[:, order], target))
    return results


def _matching(engine: Engine, values: Array, guide: Sequence[Array]) -> Array:
    """Return the order that puts each value beside the nearest of the guide's."""
    if not guide:
        return np.arange(len(values))
    from scipy.optimize import linear_sum_assignment  # It takes long to import.

    distances = np.abs(np.nan_to_num(guide[0])[:, None] - engine.to_numpy(values))
    return np.asarray(linear_sum_assignment(distances)[1])


def _nearest_eigenvectors(engine: Engine, values: Array, vectors: Array, guide: Array) -> Array:
    """Project each vector of the guide on its eigenspace, and give it length 1."""
    vectors = working_copy(engine, vectors)
    for group in _clusters(engine, values):
        basis = householder_qr(engine, vectors[:, group])[0][:, : len(group)]
        for column in group:
            turn = _turn(engine, basis, guide[:, column, None])
            vectors[:, column, None] = engine.matmul(basis, turn)
    return vectors


def _rule(
    decompose: Callable[..., list[Array]],
    engine: Engine,
    step: Step,
    matrices: Array,
    guide: Sequence[Array] = (),
) -> list[Array]:
    def one(matrix: Array, *guide: Array) -> list[Array]:
        if engine("is_finite", matrix).all():
            return decompose(engine, step, matrix, *guide)
        batch = matrices.ndim - 2
        return [engine.lift(np.full(a.shape[batch:], np.nan, a.dtype)) for a in step.results]

    return each_matrix(engine, one, matrices, *guide)


def _decomposition(
    decompose: Callable[..., list[Array]], free: slice, traits: Trait = Trait.SPECTRUM
) -> Primitive:
    return Primitive(
        partial(_rule, decompose),
        Trait.FACTORISATION | traits,
        work=partial(cubic_work, sweeps=_SWEEPS),
        free_results=free,
        unmodelled="factorisation",
    )


PRIMITIVES = {
    "eig": _decomposition(_eig, slice(None)),
    "eigh": _decomposition(_eigh, slice(1)),
    "qr": _decomposition(_qr, slice(None), Trait.NONE),
    "svd": _decomposition(_svd, slice(1, None)),
}
