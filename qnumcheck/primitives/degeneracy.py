"""Repeated and zero levels of ``eigh`` and ``svd``, and ways to move them apart.

Moving levels while the vectors stay is the same as decomposing a nearby matrix. So a result that
is smooth in the matrix tends to one limit, however they are moved and in whatever basis.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives.factorisations import each_matrix, eliminate, working_copy
from qnumcheck.program.steps import Step

_LEVELS = {"eigh": 1, "svd": 0}


@dataclass(frozen=True)
class Splitting:
    """How the equal levels of some ``steps`` are moved: up, by about ``2**-depth`` of the largest.

    Without a depth they stay. ``variant`` 0 keeps JAX's basis for them, and others draw one. A
    negative variant also sends the first half of the eigenvalues down.
    """

    steps: Collection[Step] = ()
    depth: int | None = None
    variant: int = 0


def equal_runs(engine: Engine, levels: Array) -> list[Array]:
    """Group the indices of sorted levels that are equal."""
    gaps = engine("sub", levels[1:], levels[:-1])
    return np.split(np.arange(len(levels)), np.flatnonzero(~are_zero(engine, gaps, levels)) + 1)


def are_zero(engine: Engine, numbers: Array, levels: Array) -> Array:
    """Tell which numbers are no more than noise beside some levels."""
    largest = engine.fold("max", engine("abs", levels))
    resolution = engine("mul", largest, engine.power_of_two(-engine.trusted_bits))
    return engine("le", engine("abs", numbers), resolution)


def is_degenerate(engine: Engine, step: Step, results: list[Array]) -> bool:
    if step.name not in _LEVELS:
        return False
    levels = results[_LEVELS[step.name]]
    return any(_groups(engine, levels[index]) for index in np.ndindex(levels.shape[:-1]))


def split(engine: Engine, step: Step, results: list[Array], how: Splitting) -> list[Array]:
    if step.name == "eigh":
        return each_matrix(engine, partial(_split_eigh, engine, how), *results)
    values, u, vh = results
    u, values, vh = each_matrix(engine, partial(_split_svd, engine, how), u, values, vh)
    return [values, u, vh]


def _groups(engine: Engine, levels: Array) -> list[Array]:
    is_zero = are_zero(engine, levels, levels)
    return [run for run in equal_runs(engine, levels) if len(run) > 1 or is_zero[run[0]]]


def _split_eigh(engine: Engine, how: Splitting, vectors: Array, levels: Array) -> list[Array]:
    random, vectors = np.random.default_rng(abs(how.variant)), working_copy(engine, vectors)
    shifts = np.zeros(len(levels))
    for group in _groups(engine, levels):
        lowered = (len(group) + 1) // 2 if how.variant < 0 else 0
        shifts[group] = _rising(random, len(group)) - lowered
        if how.variant and len(group) > 1:
            _mix(engine, random, group, vectors)
    return [vectors, _shifted(engine, levels, shifts, how)]


def _split_svd(engine: Engine, how: Splitting, u: Array, levels: Array, vh: Array) -> list[Array]:
    random, shifts = np.random.default_rng(abs(how.variant)), np.zeros(len(levels))
    u, v = working_copy(engine, u), working_copy(engine, engine.adjoint(vh))
    for group in _groups(engine, levels):
        shifts[group] = _rising(random, len(group))[::-1]
        if how.variant and len(group) > 1:
            _mix(engine, random, group, u, v)
        # Nothing ties the left vectors of the level zero to the right ones.
        if how.variant and are_zero(engine, levels[group], levels).all():
            _mix(engine, random, group, u)
    return [u, _shifted(engine, levels, shifts, how), engine.adjoint(v)]


def _rising(random: np.random.Generator, count: int) -> Array:
    return np.arange(count) + random.uniform(0.25, 0.75, count)


def _shifted(engine: Engine, levels: Array, shifts: Array, how: Splitting) -> Array:
    if how.depth is None:
        return levels
    unit = engine("mul", engine.sizes(levels).max() or 1.0, engine.power_of_two(-how.depth))
    return engine("add", levels, engine("mul", shifts, unit))


def _mix(engine: Engine, random: np.random.Generator, group: Array, *bases: Array) -> None:
    """Reflect some columns of each basis in one random direction, in place."""
    real, imaginary = random.normal(size=(2, len(group), 1))
    column = engine.lift(real + 1j * imaginary if engine.is_complex(bases[0]) else real)
    row = engine.adjoint(column)
    row = engine("div", engine("mul", row, 2.0), engine.matmul(row, column))
    for basis in bases:
        block = basis[:, group]
        eliminate(engine, block, engine.matmul(block, column)[:, 0], row[0])
        basis[:, group] = block
