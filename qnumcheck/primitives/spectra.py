"""Decompositions whose vectors are a matter of choice.

Any phase of a vector is as right as another, and so is any basis of a degenerate space. Each rule
takes a *guide*, the results that JAX got, and returns the exact answer that lies nearest to it.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives.degeneracy import are_zero, equal_runs
from qnumcheck.primitives.factorisations import cubic_work, guided, refined_work, working_copy
from qnumcheck.primitives.reflections import column_order, householder_qr
from qnumcheck.primitives.spec import Trait
from qnumcheck.program.steps import Step

# Operations of an iterative decomposition, for each n**3.
_SWEEPS = 8


def _clusters(engine: Engine, values: Array) -> list[Array]:
    """Group the indices of the complex values that are equal."""
    clusters, left = [], np.arange(len(values))
    while left.size:
        equal = are_zero(engine, engine("sub", values[left], values[left[0]]), values)
        clusters.append(left[equal])
        left = left[~equal]
    return clusters


def turn_towards(engine: Engine, basis: Array, guide: Array) -> Array:
    """Return the isometry that takes orthonormal columns nearest to those of the guide."""
    overlaps = engine.matmul(engine.adjoint(basis), engine.lift(guide))
    if overlaps.size == 1 and overlaps.item() != 0:
        return engine("sign", overlaps)
    u, _, vh = engine.svd(overlaps)
    return engine.matmul(u[:, : len(vh)], vh)


def _align(engine: Engine, guide: Array, groups: Sequence[Array], *bases: Array) -> None:
    """Turn each group of columns towards the guide, in place. All bases turn as the first does."""
    for group in groups:
        if (shown := group[group < guide.shape[1]]).size:
            turn = turn_towards(engine, bases[0][:, group], guide[:, shown])
            for basis in bases:
                basis[:, shown] = engine.matmul(basis[:, group], turn)


def _eigh(engine: Engine, step: Step, matrix: Array, *guide: Array) -> list[Array]:
    matrix = matrix if step.params["lower"] else engine.adjoint(matrix)
    if step.outputs[0] is None:
        return [_unused(engine, matrix), engine.eigenvalues(matrix)]
    values, vectors = engine.eigh(matrix)
    if guide:
        _align(engine, guide[0], equal_runs(engine, values), vectors)
    return [vectors, values]


def _unused(engine: Engine, like: Array) -> Array:
    return np.broadcast_to(engine.cast(0, like), like.shape)


def _svd(engine: Engine, step: Step, matrix: Array, *guide: Array) -> list[Array]:
    if not step.params["compute_uv"]:
        return [engine.singular_values(matrix)]
    u, values, vh = engine.svd(matrix)
    v = engine.adjoint(vh)
    if guide:
        *groups, zeros = equal_runs(engine, np.concatenate([values, engine.lift([0.0])]))
        _align(engine, guide[1], groups, u, v)
        _align(engine, guide[1], [np.arange(zeros[0], len(u))], u)
        _align(engine, guide[2].conj().T, [np.arange(zeros[0], len(v))], v)
    kept = slice(None if step.params["full_matrices"] else len(values))
    return [values, u[:, kept], engine.adjoint(v[:, kept])]


def _qr(engine: Engine, step: Step, matrix: Array, *guide: Array) -> list[Array]:
    orders = [column_order(engine, matrix, guide)] if step.params.get("pivoting") else []
    q, r = householder_qr(engine, matrix[:, orders[0]] if orders else matrix, *guide[:1])
    if guide:
        weights = engine.sizes(r).max(1)
        is_null = weights <= weights.max() * 2.0**-engine.trusted_bits
        rows = engine.adjoint(r)
        _align(engine, guide[0], list(np.flatnonzero(~is_null)[:, None]), q, rows)
        _align(engine, guide[0], [np.flatnonzero(is_null)], q)
        r = engine.adjoint(rows)
    kept = slice(None if step.params["full_matrices"] else min(matrix.shape))
    return [q[:, kept], r[kept], *orders]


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

    distances = np.abs(guide[0][:, None] - engine.to_numpy(values))
    return np.asarray(linear_sum_assignment(distances)[1])


def _nearest_eigenvectors(engine: Engine, values: Array, vectors: Array, guide: Array) -> Array:
    """Project each vector of the guide on its eigenspace, and give it length 1."""
    vectors = working_copy(engine, vectors)
    for group in _clusters(engine, values):
        basis = householder_qr(engine, vectors[:, group])[0][:, : len(group)]
        for column in group:
            turn = turn_towards(engine, basis, guide[:, column, None])
            vectors[:, column, None] = engine.matmul(basis, turn)
    return vectors


PRIMITIVES = {
    "eig": guided(_eig, slice(None), partial(cubic_work, sweeps=_SWEEPS), Trait.SPECTRUM),
    "eigh": guided(_eigh, slice(1), refined_work, Trait.SPECTRUM),
    "qr": guided(_qr, slice(None), refined_work),
    "svd": guided(_svd, slice(1, None), refined_work, Trait.SPECTRUM),
}
