"""Computes cells in a process of its own, so that a framework's crash ends only that.

It reads pickled simulators and cells from standard input, and pickles a reply to each cell.
"""

import os
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qnumcheck.atlas.columns import Column
from qnumcheck.atlas.rows import Row
from qnumcheck.atlas.runner import Runner
from qnumcheck.core.errors import Error, UnsupportedError
from qnumcheck.core.loading import described_exception
from qnumcheck.simulators import load_simulator, register

Task: TypeAlias = tuple[Row, Column]
Absence: TypeAlias = Literal["missing", "unsupported", "skipped", "crashed"]

# A cell that would take more CPU seconds than this, at the pace of shallower ones, is skipped.
_PATIENCE = 60
# From this many gates up, a cell's time is that of its gates and not of compilation.
_DEEP = 1000


@dataclass(frozen=True)
class CellValues:
    """A result for each case of a row, ``None`` where the simulator lacks what it takes."""

    computed: list[NDArray[Any] | None]
    rewritten: list[NDArray[Any] | None]


@dataclass(frozen=True)
class NoResult:
    """Why a cell has no figure."""

    status: Absence
    reason: str


def replies(tasks: Iterable[Task]) -> Iterator[CellValues | NoResult]:
    """Compute each cell, or say why not."""
    pace: dict[Column, float] = {}
    for row, column in tasks:
        depth = sum(case.circuit.size for case in row.cases) if row.section == "Depth" else 0
        if depth * pace.get(column, 0) > _PATIENCE:
            yield NoResult("skipped", f"it would take over {_PATIENCE} seconds")
            continue
        start = time.process_time()
        reply = _reply(row, column)
        if depth >= _DEEP:
            pace[column] = (time.process_time() - start) / depth
        yield reply


def _reply(row: Row, column: Column) -> CellValues | NoResult:
    run = _runner(column)
    if isinstance(run, NoResult):
        return run
    lacking: list[str] = []

    def attempt(way: Callable[[Runner], Any]) -> NDArray[Any] | None:
        try:
            return np.asarray(way(run))
        except (UnsupportedError, NotImplementedError) as error:
            lacking.append(str(error) if isinstance(error, Error) else described_exception(error))
            return None

    try:
        with column.setup.in_force() as log:
            computed = [attempt(case.computed) for case in row.cases]
            if all(value is None for value in computed):
                return NoResult("unsupported", lacking[0])
            if column.setup.emulated and not log.computed:
                return NoResult("unsupported", "the simulator does not compute with JAX")
            return CellValues(
                computed, [attempt(case.rewritten) for case in row.cases if row.rewrite]
            )
    except (Exception, SystemExit) as error:
        return NoResult("crashed", described_exception(error))


@cache
def _runner(column: Column) -> Runner | NoResult:
    try:
        with column.setup.in_force():  # A module's constants are made when it is imported.
            return Runner(load_simulator(column.simulator), column.setup)
    except UnsupportedError as error:
        return NoResult("missing" if column.spec.package else "crashed", str(error))
    except (Exception, SystemExit) as error:
        return NoResult("crashed", described_exception(error))


def main() -> None:
    # What a simulator prints must not end up among the replies.
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    warnings.simplefilter("ignore")
    simulators, tasks = pickle.load(sys.stdin.buffer)
    for simulator in simulators:
        register(simulator)
    for reply in replies(tasks):
        pickle.dump(reply, pipe)
        pipe.flush()
