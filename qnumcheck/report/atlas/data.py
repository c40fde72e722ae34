"""Every measurement of an atlas as JSON."""

from dataclasses import asdict
from typing import Any

from qnumcheck.atlas.conclusions import conclusions
from qnumcheck.atlas.result import Atlas, Cell
from qnumcheck.report.documents import json_document

FORMAT_VERSION = 1


def as_json(atlas: Atlas) -> str:
    """Return strict JSON: an error that is not finite is ``null``."""
    document = {
        "quick": atlas.quick,
        "versions": dict(atlas.versions),
        "conclusions": [asdict(conclusion) for conclusion in conclusions(atlas)],
        "zero_below": dict(atlas.zero_below),
        "rows": [
            {"key": row.key, "section": row.section, "title": row.title, "method": row.method}
            for row in atlas.rows
        ],
        "columns": [
            {
                "name": column.name,
                "simulator": column.simulator,
                **asdict(column.setup),
                "emulated": column.setup.emulated,
                "stable_digits": column.setup.stable_digits,
            }
            for column in atlas.columns
        ],
        "cells": [
            _cell(atlas, atlas.cell(row, column)) for row in atlas.rows for column in atlas.columns
        ],
    }
    return json_document(FORMAT_VERSION, document)


def _cell(atlas: Atlas, cell: Cell) -> dict[str, Any]:
    cure = atlas.cure(cell) if cell.unstable else None
    return {
        "row": cell.row.key,
        "column": cell.column.name,
        "emulated": cell.column.setup.emulated,
        "status": cell.status,
        "reason": cell.gap and cell.gap.reason,
        "digits": None if cell.gap else cell.digits,
        "worst_input": None if cell.gap else cell.worst.input,
        "cure": cure and asdict(cure),
        "samples": list(map(asdict, cell.samples)),
    }
