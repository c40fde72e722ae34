"""GitHub Actions' workflow commands, which become annotations on a pull request."""

from collections.abc import Sequence

from qnumcheck.core.wording import printable
from qnumcheck.lint.findings import Finding, Report
from qnumcheck.lint.rule import Rule


def render(report: Report, rules: Sequence[Rule]) -> str:
    return "".join(map(_command, report.findings))


def _command(finding: Finding) -> str:
    properties: dict[str, object] = {"file": finding.path}
    # The lines of a notebook's cell are not those of its file.
    if finding.cell is None:
        properties |= {"line": finding.line, "col": finding.column, "endLine": finding.end_line}
        if finding.end_line == finding.line:
            properties["endColumn"] = finding.end_column
    properties["title"] = f"{finding.code} {finding.rule}"
    listed = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in properties.items())
    place = _escaped(finding.place).replace("::", ":\\:")
    return f"::error {listed}::{place}: {finding.code} {_escaped(finding.message)}\n"


def _escaped(text: str, also: str = "") -> str:
    for char in f"%\r\n{also}":
        text = text.replace(char, f"%{ord(char):02X}")
    return printable(text)
