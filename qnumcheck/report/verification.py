"""A verification as a terminal table or as JSON."""

from dataclasses import asdict
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from qnumcheck.circuits.printing import code
from qnumcheck.core.wording import printable
from qnumcheck.report.documents import json_document
from qnumcheck.report.terminal import console
from qnumcheck.verification import Outcome, Verification

FORMAT_VERSION = 1
_COLOURS = {"passed": "green", "failed": "red", "inconclusive": "yellow"}


def show(result: Verification) -> None:
    """Print each group's worst circuit, then the conclusion."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    if result.seed is not None:
        table.caption = "each row shows its worst circuit"
    table.add_column("circuits", overflow="fold")
    for heading in ("run", "qubits", "gates", "error", "budget", "error/budget"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("status", no_wrap=True)
    for group in result.results:
        worst = group.worst
        table.add_row(
            Text(printable(group.name)),
            *(f"{count:,}" for count in (group.circuits, worst.circuit.qubits, worst.circuit.size)),
            "-" if worst.problem else f"{worst.error:.1e}",
            f"{worst.budget:.1e}",
            "-" if worst.problem else f"{worst.ratio:.3g}",
            Text(worst.status, _COLOURS[worst.status]),
        )
    screen = console()
    screen.print(result.setting, style="bold", soft_wrap=True)
    screen.print(table)
    conclusion = Text(result.conclusion)
    conclusion.stylize(f"bold {_COLOURS[result.status]}", 0, len(result.status))
    screen.print(conclusion, soft_wrap=True)


def as_json(result: Verification) -> str:
    """Return strict JSON: an error that could not be measured is ``null``."""
    worst = result.worst
    document = {
        "ok": result.ok,
        "status": result.status,
        "simulator": result.simulator,
        "quantity": result.quantity,
        "dtype": result.dtype,
        "dtype_inferred": result.dtype_inferred,
        "target": result.target,
        "emulated": result.emulated,
        "precision": result.precision,
        "seed": result.seed,
        "results": [
            {"name": group.name, **_fields(group.worst), "circuits": group.circuits}
            for group in result.results
        ],
        "worst": None if worst is None else {**_fields(worst), "circuit": _circuit(worst)},
        "causes": [asdict(cause) for cause in result.causes],
        "untested": list(result.untested),
        "notes": list(result.notes),
    }
    return json_document(FORMAT_VERSION, document)


def _fields(outcome: Outcome) -> dict[str, Any]:
    return {
        "status": outcome.status,
        "qubits": outcome.circuit.qubits,
        "gates": outcome.circuit.size,
        "error": outcome.error,
        "budget": outcome.budget,
        "problem": outcome.problem,
        "doubt": outcome.doubt,
        "note": outcome.note,
    }


def _circuit(outcome: Outcome) -> str | None:
    return None if outcome.ok else " ".join(line.strip() for line in code(outcome.circuit))
