"""What the atlas found."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from qnumcheck.atlas.columns import Column
from qnumcheck.atlas.rows import Row
from qnumcheck.atlas.worker import NoResult
from qnumcheck.setups import DOUBLE, EMULATED, SINGLE, Setup

# Nothing that is measured has more.
MOST_DIGITS = 16


def correct_digits(error: float) -> float:
    """Return the decimal digits that a relative error leaves."""
    return max(0.0, -math.log10(max(error, 10.0**-MOST_DIGITS)))


def shown_digits(digits: float) -> str:
    """Write digits to one decimal, never rounding up."""
    return f"{math.floor(10 * digits) / 10:.1f}"


@dataclass(frozen=True)
class Sample:
    """One input's errors, each relative to the exact result's 2-norm. NaN counts as infinite."""

    input: str
    x: float | None
    error: float
    budget: float | None
    rewritten_error: float | None


@dataclass(frozen=True)
class Cell:
    """A row in a column: what was measured, or the reason why nothing was."""

    row: Row
    column: Column
    samples: tuple[Sample, ...] = ()
    gap: NoResult | None = None

    @property
    def worst(self) -> Sample:
        return max(self.samples, key=lambda sample: sample.error)

    @property
    def digits(self) -> float:
        return correct_digits(self.worst.error)

    @property
    def rewritten_digits(self) -> float | None:
        """The digits of the row's rewrite on its own worst input, if it ran on them all."""
        errors = [s.rewritten_error for s in self.samples if s.rewritten_error is not None]
        return correct_digits(max(errors)) if errors and len(errors) == len(self.samples) else None

    @property
    def unstable(self) -> bool:
        return self.gap is None and self.digits < self.column.setup.stable_digits

    @property
    def status(self) -> str:
        return self.gap.status if self.gap else "unstable" if self.unstable else "stable"


@dataclass(frozen=True)
class MeasuredCure:
    """A measured way out for an unstable cell: a finer arithmetic, the row's rewrite, or both."""

    change: str
    digits: float
    stable: bool
    """False where nothing that was measured is stable, and this is only the best."""


@dataclass(frozen=True)
class Atlas:
    """Every cell, and how it was obtained."""

    rows: tuple[Row, ...]
    columns: tuple[Column, ...]
    cells: Mapping[tuple[str, Column], Cell]
    zero_below: Mapping[str, float]
    """For each dtype, the angle below which JAX gives exactly 0 for 1 − ⟨Z⟩ after RX."""
    quick: bool
    versions: Mapping[str, str]

    def cell(self, row: Row, column: Column) -> Cell:
        return self.cells[row.key, column]

    def measured(self, column: Column, rows: Iterable[Row] | None = None) -> list[Cell]:
        """Return the cells of a column that have a figure; none if there is no such column."""
        cells = (self.cells.get((row.key, column)) for row in (self.rows if rows is None else rows))
        return [cell for cell in cells if cell and not cell.gap]

    def cure(self, cell: Cell) -> MeasuredCure | None:
        """Return the least change that makes a cell stable, else the one that gains the most."""
        cures = list(self._changes(cell))
        best = max(cures, key=lambda cure: cure.digits, default=None)
        if best is None or best.digits <= cell.digits:
            return None
        return next((cure for cure in cures if cure.stable), best)

    def _changes(self, cell: Cell) -> Iterator[MeasuredCure]:
        own, rewrite = cell.column.setup, cell.row.rewrite
        same_device = [s for s in (*EMULATED, SINGLE) if s.target == own.target]
        finer = [s for s in (*same_device, DOUBLE) if s.roundoff < own.roundoff]
        for setup in (own, *finer):
            moves = [] if setup == own else [_move(own, setup)]
            for other in self.measured(Column(cell.column.simulator, setup), [cell.row]):
                ways = [(moves, other.digits)] if moves else []
                if rewrite and other.rewritten_digits is not None:
                    ways.append(([rewrite.name, *moves], other.rewritten_digits))
                for steps, digits in ways:
                    yield MeasuredCure(" and ".join(steps), digits, digits >= own.stable_digits)


def _move(own: Setup, finer: Setup) -> str:
    if finer.emulated:
        return f'set precision="{finer.precision}"'
    return f"use {finer.dtype}" + " on a CPU" * own.emulated
