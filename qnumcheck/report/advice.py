"""The advisor's result as a terminal table or as JSON."""

import math
from dataclasses import asdict
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from qnumcheck.advisor.result import VERDICTS, Advice, Option
from qnumcheck.core.wording import printable
from qnumcheck.report.documents import json_document
from qnumcheck.report.terminal import console

FORMAT_VERSION = 1
_COLOURS = {"suffices": "green", "lucky": "yellow", "too close": "yellow", "misses": "red"}


def show(advice: Advice, name: str) -> None:
    """Print each arithmetic's error, cheapest first, then the advice."""
    has_gradient = advice.options[0].gradient_error is not None
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("arithmetic, cheapest first", no_wrap=True)
    for heading in ("error", *["gradient error"] * has_gradient):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("verdict", no_wrap=True)
    for option in advice.options:
        errors = (error for error in (option.error, option.gradient_error) if error is not None)
        is_best = option is advice.best
        table.add_row(
            option.label,
            *(f"{error:.1e}" if math.isfinite(error) else "not finite" for error in errors),
            Text(option.verdict + ": advised" * is_best, _COLOURS[option.verdict]),
            style="bold" if is_best else None,
        )
    screen = console()
    screen.print(f"{printable(name)}: {advice.setting}", style="bold", soft_wrap=True)
    screen.print(table)
    doubtful = [v for v in ("too close", "lucky") if v in {o.verdict for o in advice.options}]
    if notes := [*(f"{verdict}: {VERDICTS[verdict]}" for verdict in doubtful), *advice.remarks]:
        screen.print("\n".join(notes) + "\n", style="dim", soft_wrap=True)
    screen.print(advice.conclusion, soft_wrap=True)


def as_json(advice: Advice, name: str) -> str:
    """Return strict JSON: an error that is not finite is ``null``."""
    document = {
        "ok": advice.ok,
        "name": name,
        "quantity": advice.quantity,
        "tolerance": advice.tolerance,
        "shots": advice.shots,
        "margin": advice.margin,
        "trials": advice.trials,
        "best": advice.best and _fields(advice.best),
        "portable": advice.portable and _fields(advice.portable),
        "options": [_fields(option) for option in advice.options],
    }
    return json_document(FORMAT_VERSION, document)


def _fields(option: Option) -> dict[str, Any]:
    return {**asdict(option), "ok": option.ok, "jax": option.jax, "torch": option.torch}
