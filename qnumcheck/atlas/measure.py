"""Measures the atlas: workers compute each cell, and the oracle judges it here."""

import math
import platform
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from functools import cache
from importlib import metadata
from itertools import groupby

import numpy as np

from qnumcheck import __version__
from qnumcheck.atlas import circuits, pool
from qnumcheck.atlas.cases import Complement
from qnumcheck.atlas.columns import REFERENCE, Column
from qnumcheck.atlas.result import Atlas, Cell, Sample
from qnumcheck.atlas.rows import Row
from qnumcheck.atlas.runner import Runner
from qnumcheck.atlas.worker import CellValues, NoResult, Task
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.core import progress
from qnumcheck.exact import Exact
from qnumcheck.setups import DOUBLE, SINGLE, Setup
from qnumcheck.simulators import load_simulator
from qnumcheck.verification.values import distance


def measure(rows: Sequence[Row], columns: Sequence[Column], quick: bool) -> Atlas:
    """Measure each row in each column."""
    by_key = {row.key: row for row in rows}
    exact = cache(lambda key: [case.exact() for case in by_key[key].cases])
    cells: dict[tuple[str, Column], Cell] = {}
    with closing(pool.computed(_jobs(rows, columns), quick)) as replies:
        for (row, column), reply in replies:
            cells[row.key, column] = (
                Cell(row, column, gap=reply)
                if isinstance(reply, NoResult)
                else judged(row, column, reply, exact(row.key))
            )
            progress.report(column.name, len(cells), len(rows) * len(columns))
    shown = [c for c in columns if any(cells[row.key, c].status != "unsupported" for row in rows)]
    zero_below = {setup.dtype: vanishing_angle(setup) for setup in (SINGLE, DOUBLE)}
    return Atlas(tuple(rows), tuple(shown), cells, zero_below, quick, _versions(columns))


def judged(row: Row, column: Column, values: CellValues, exact: Sequence[Exact]) -> Cell:
    """Compare a cell's values with the exact ones."""
    samples = []
    rewritten = values.rewritten or [None] * len(exact)
    for case, truth, value, other in zip(row.cases, exact, values.computed, rewritten, strict=True):
        if value is None:
            continue
        if value.size != math.prod(truth.shape):
            problem = f"the result for {case.label} has shape {value.shape}, not {truth.shape}"
            return Cell(row, column, gap=NoResult("crashed", problem))
        size = float(np.linalg.norm(np.asarray(truth)))
        budget = case.budget(column.setup)
        samples.append(
            Sample(
                case.label,
                case.x,
                distance(value, truth) / size,
                None if budget is None else budget / size,
                None
                if other is None or other.size != value.size
                else distance(other, truth) / size,
            )
        )
    return Cell(row, column, tuple(samples))


def vanishing_angle(setup: Setup) -> float:
    """Find, by bisection, the angle below which 1 − ⟨Z⟩ after RX comes out as exactly 0."""
    run = Runner(load_simulator(REFERENCE), setup)
    zero, other = 1e-12, 1.0
    with setup.in_force():
        while other > 1.0001 * zero:
            middle = math.sqrt(zero * other)
            case = Complement("", circuits.lone_rx(middle), Quantity("expectation"))
            zero, other = (zero, middle) if case.computed(run) else (middle, other)
    return zero


def _jobs(rows: Sequence[Row], columns: Sequence[Column]) -> list[list[Task]]:
    """Keep together the columns that share an import and compiled code; start the slow first."""
    groups = [list(g) for _, g in groupby(columns, lambda c: (c.simulator, c.setup.target))]
    groups.sort(key=lambda group: (not group[0].spec.may_use_jax, group[0].simulator == REFERENCE))
    return [[(row, column) for column in group for row in rows] for group in groups]


def _versions(columns: Iterable[Column]) -> dict[str, str]:
    versions = {"qnumcheck": __version__, "Python": platform.python_version()}
    for column in columns:
        if distribution := column.spec.distribution:
            with suppress(metadata.PackageNotFoundError):
                versions[column.title] = metadata.version(distribution)
    return versions
