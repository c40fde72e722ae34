"""For programs: a list of findings."""

import json
from collections.abc import Sequence

from qnumcheck.lint.findings import Report
from qnumcheck.lint.rule import Rule

_FIELDS = ("code", "rule", "path", "line", "column", "message")


def render(report: Report, rules: Sequence[Rule]) -> str:
    items = [
        {name: getattr(finding, name) for name in _FIELDS}
        | ({"cell": finding.cell} if finding.cell else {})
        for finding in report.findings
    ]
    return json.dumps(items, indent=2) + "\n"
