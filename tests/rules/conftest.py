from pathlib import Path

import pytest

from qnumcheck.lint.checker import check
from qnumcheck.lint.project.facts import File, Project
from qnumcheck.lint.reading.sources import Source
from qnumcheck.rules import RULES


@pytest.fixture(scope="session")
def lint():
    """Lint source text with all rules, as a project of its own."""

    def findings(code, screened=True):
        path = Path("example.py").absolute()
        file = File(path, path.name, code.encode(), "", {})
        facts = Project(path, {path: file}).facts(path)
        return check(file.source(), RULES, facts, screened=screened)

    return findings


@pytest.fixture(scope="session")
def fixed(lint):
    """Apply every fix, safe or not, once."""

    def patched(code):
        edits = {edit for finding in lint(code) for edit in finding.fix}
        return Source(code.encode(), "example.py").patched(edits).decode()

    return patched
