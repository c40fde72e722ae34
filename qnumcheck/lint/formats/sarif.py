"""SARIF 2.1.0, for code-scanning services."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from qnumcheck import __version__
from qnumcheck.lint.findings import Finding, Report
from qnumcheck.lint.formats.manual import page
from qnumcheck.lint.rule import Rule

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def render(report: Report, rules: Sequence[Rule]) -> str:
    codes = [rule.code for rule in rules]
    failures = [{"level": "error", "message": {"text": str(e)}} for _, e in report.failures()]
    run = {
        "tool": {
            "driver": {"name": "qnumcheck", "version": __version__, "rules": [*map(_rule, rules)]}
        },
        "invocations": [
            {"executionSuccessful": not failures, "toolExecutionNotifications": failures}
        ],
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, codes.index(finding.code)) for finding in report.findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.hazard.message},
        "fullDescription": {"text": " ".join(rule.reason.split())},
        "help": {"text": rule.hazard.message, "markdown": page(rule)},
        "defaultConfiguration": {"level": "warning", "enabled": rule.default},
    }


def _result(finding: Finding, index: int) -> dict[str, Any]:
    path = Path(finding.path)
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(finding.path))
    span = finding.span_in_file
    region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), span, strict=True))
    location = {"artifactLocation": {"uri": uri}, "region": region}
    text = finding.message
    if finding.cell is not None:
        text = f"Cell {finding.cell}, line {finding.line}: {text}"
    return {
        "ruleId": finding.code,
        "ruleIndex": index,
        "level": "warning",
        "message": {"text": text},
        "locations": [{"physicalLocation": location}],
    }
