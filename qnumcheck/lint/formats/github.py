"""GitHub Actions' workflow commands, which become annotations on a pull request."""

from collections.abc import Sequence

from qnumcheck.core.wording import printable
from qnumcheck.lint.findings import Finding, Report
from qnumcheck.lint.rule import Rule


def render(report: Report, rules: Sequence[Rule]) -> str:
    return "".join(map(_command, report.findings))


def _command(finding: Finding) -> str:
    line, column, end_line, end_column = finding.span_in_file
    properties = {"file": finding.path, "line": line, "col": column, "endLine": end_line}
    if end_line == line:
        properties["endColumn"] = end_column
    properties["title"] = f"{finding.code} {finding.rule}"
    listed = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in properties.items())
    place = _escaped(finding.place).replace("::", ":\\:")
    return f"::error {listed}::{place}: {finding.code} {_escaped(finding.message)}\n"


def _escaped(text: str, also: str = "") -> str:
    for char in f"%\r\n{also}":
        text = text.replace(char, f"%{ord(char):02X}")
    return printable(text)
