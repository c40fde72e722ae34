"""For people: each finding with its source line and a caret, then a summary."""

from collections.abc import Sequence

from qnumcheck.lint.findings import Report
from qnumcheck.lint.rule import Rule


def render(report: Report, rules: Sequence[Rule]) -> str:
    return "".join(f"{finding}\n\n" for finding in report.findings) + f"{report.summary}\n"
