"""A diagnosis, and its repair, as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from qnumcheck.accuracy import Diagnosis
from qnumcheck.report.documents import json_document

if TYPE_CHECKING:
    from qnumcheck.repairs import Repair

_FIELDS = "function verdict ok stable framework target emulated dtype estimated error tolerance"
_OF_OUTPUTS = ("name", "verdict", "digits", "error", "tolerance")


def as_json(diagnosis: Diagnosis, repair: "Repair | None", written: Sequence[Path]) -> str:
    fields = _described(diagnosis)
    if repair is not None:
        fields["repair"] = {
            "ok": repair.ok,
            "diff": repair.diff,
            "assumptions": repair.assumptions,
            "notes": repair.notes,
            "written": [str(path) for path in written],
            "after": _described(repair.after),
        }
    return json_document(1, fields)


def _described(diagnosis: Diagnosis) -> dict[str, object]:
    return {
        **{name: getattr(diagnosis, name) for name in _FIELDS.split()},
        "outputs": [{name: getattr(x, name) for name in _OF_OUTPUTS} for x in diagnosis.outputs],
        "blame": [{**asdict(blame), "cure": blame.cure} for blame in diagnosis.blame],
        "notes": diagnosis.notes,
    }
