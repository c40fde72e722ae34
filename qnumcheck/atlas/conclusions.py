"""What an atlas shows, in a few plain sentences. Every figure and every claim comes from it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from qnumcheck import setups
from qnumcheck.atlas.columns import REFERENCE, Column
from qnumcheck.atlas.result import Atlas, Cell, shown_digits
from qnumcheck.atlas.rows import Row
from qnumcheck.core.wording import counted, listed
from qnumcheck.setups import DOUBLE, SINGLE, Setup

# A simulator is named where it differs by this many digits from JAX in the same dtype.
_NOTABLE_GAP = 2


@dataclass(frozen=True)
class Conclusion:
    headline: str
    detail: str


def conclusions(atlas: Atlas) -> list[Conclusion]:
    """Return each conclusion that the atlas has the cells for."""
    topics = (_gates, _unstable, _complement, _depth, _accelerators, _halves, _simulators)
    return [conclusion for topic in topics for conclusion in topic(atlas)]


def _gates(atlas: Atlas) -> Iterator[Conclusion]:
    double, single = (
        _cells(atlas, setup, _section(atlas, "One gate")) for setup in (DOUBLE, SINGLE)
    )
    if double and single:
        shaky = [cell.row.title for cell in double + single if cell.unstable]
        yield Conclusion(
            f"Unstable gates: {listed(shaky)}." if shaky else "Every gate family is stable.",
            f"On a CPU, one gate keeps at least {_least(double)} digits in complex128, and "
            f"{_least(single)} in complex64.",
        )


def _unstable(atlas: Atlas) -> Iterator[Conclusion]:
    measured = _cells(atlas, SINGLE, atlas.rows)
    if unstable := [cell for cell in measured if cell.unstable]:
        double = [cell for cell in _cells(atlas, DOUBLE, atlas.rows) if cell.unstable]
        cured = sum((cell.rewritten_digits or 0) >= SINGLE.stable_digits for cell in unstable)
        yield Conclusion(
            f"In complex64, {len(unstable)} of {len(measured)} rows are unstable.",
            f"They are {listed(cell.row.subject for cell in unstable)}. Another formula cures "
            f"{'all' if cured == len(unstable) else cured} of them with no wider dtype; "
            f"complex128 with the same formulas still has {len(double)} unstable rows.",
        )


def _complement(atlas: Atlas) -> Iterator[Conclusion]:
    cells = _cells(atlas, SINGLE, (row for row in atlas.rows if row.sweep == "complement"))
    if digits := [cell.rewritten_digits for cell in cells if cell.rewritten_digits is not None]:
        single, double = (_short(atlas.zero_below[setup.dtype]) for setup in (SINGLE, DOUBLE))
        yield Conclusion(
            f"1 − ⟨Z⟩ is exactly 0 below an angle of {single}.",
            f"That is in complex64; in complex128, below {double}. Computed as 2·P(1), it keeps "
            f"{shown_digits(min(digits))} digits in complex64 at every angle tried.",
        )


def _depth(atlas: Atlas) -> Iterator[Conclusion]:
    fresh, repeated = (
        _cells(atlas, SINGLE, [row for row in atlas.rows if row.sweep == sweep][-1:])
        for sweep in ("fresh", "repeated")
    )
    if fresh and repeated:
        is_worse = repeated[0].digits < fresh[0].digits
        yield Conclusion(
            f"Repeating a gate costs {'more' if is_worse else 'no more'} than depth alone.",
            f"After {fresh[0].row.cases[-1].circuit.size:,} gates complex64 keeps {_least(fresh)} "
            f"digits if they all differ, and {_least(repeated)} if they are all the same.",
        )


def _accelerators(atlas: Atlas) -> Iterator[Conclusion]:
    four = (setups.GPU_DEFAULT, setups.TPU_DEFAULT, setups.GPU_HIGHEST, setups.TPU_HIGHEST)
    cells = [_cells(atlas, setup, _section(atlas, "One gate")) for setup in four]
    if all(cells):
        gpu, tpu, best_gpu, best_tpu = map(_least, cells)
        yield Conclusion(
            f"By default a GPU keeps {gpu} digits of a gate, and a TPU {tpu}.",
            f'With precision="highest" they keep {best_gpu} and {best_tpu}. These are emulated: '
            "models of the devices, run on a CPU.",
        )


def _halves(atlas: Atlas) -> Iterator[Conclusion]:
    gradient = [row for row in atlas.rows if row.key == "backpropagation"]
    depth = [row for row in atlas.rows if row.sweep == "fresh"][1:2]
    shallow = [_cells(atlas, setup, gradient) for setup in (*setups.HALVES, SINGLE)]
    deep = [cell for setup in setups.HALVES for cell in _cells(atlas, setup, depth)]
    if all(shallow) and deep:
        *halves, single = (cells[0].digits for cells in shallow)
        yield Conclusion(
            f"Half precision leaves a gradient {_span(halves)} digits.",
            f"That is after {gradient[0].cases[0].circuit.size} gates, where complex64 leaves "
            f"{shown_digits(single)}. After {depth[0].title}, a state in half precision has "
            f"{_span(cell.digits for cell in deep)} digits.",
        )


def _simulators(atlas: Atlas) -> Iterator[Conclusion]:
    others = [column for column in atlas.columns if column.simulator != REFERENCE]
    losses = [
        (_held(reference) - _held(cell), cell, reference)
        for column in others
        for cell in atlas.measured(column)
        for reference in _cells(atlas, column.setup, [cell.row])
    ]
    if not losses:
        return
    losses.sort(key=lambda each: each[0])
    behind = [cell.column.title for loss, cell, _ in losses[::-1] if loss >= _NOTABLE_GAP]
    extremes = [("behind", losses[-1])] + [("ahead", losses[0])] * (losses[0][0] <= -_NOTABLE_GAP)
    yield Conclusion(
        f"{listed(behind)} can fall {_NOTABLE_GAP} or more digits behind JAX."
        if behind
        else f"No other simulator falls {_NOTABLE_GAP} digits behind JAX.",
        " ".join(
            f"Furthest {side}: {cell.column.name} at “{cell.row.title}”, {_least([cell])} digits "
            f"against {_least([reference])}."
            for side, (_, cell, reference) in extremes
        ),
    )


def _held(cell: Cell) -> float:
    """Digits beyond the dtype's own come from luck, or from a step done in double precision."""
    return min(cell.digits, -math.log10(cell.column.setup.dtype_roundoff))


def gaps(atlas: Atlas) -> list[str]:
    """Say, once for each simulator and reason, why cells are empty that need not have been."""
    counts = Counter(
        (column.title, gap.status, gap.reason)
        for column in atlas.columns
        for row in atlas.rows
        if (gap := atlas.cell(row, column).gap) and gap.status != "unsupported"
    )
    return [
        f"{title}, {counted(count, 'cell')} {status}: {reason}"
        for (title, status, reason), count in counts.items()
    ]


def _section(atlas: Atlas, name: str) -> list[Row]:
    return [row for row in atlas.rows if row.section == name]


def _cells(atlas: Atlas, setup: Setup, rows: Iterable[Row]) -> list[Cell]:
    return atlas.measured(Column(REFERENCE, setup), rows)


def _least(cells: Iterable[Cell]) -> str:
    return shown_digits(min(cell.digits for cell in cells))


def _span(digits: Iterable[float]) -> str:
    ordered = sorted(digits)
    return " to ".join(dict.fromkeys(map(shown_digits, (ordered[0], ordered[-1]))))


def _short(number: float) -> str:
    power = math.floor(math.log10(number))
    return f"{number / 10**power:.2f}e{power}"
