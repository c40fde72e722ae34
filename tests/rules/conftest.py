import pytest

from qnumcheck.lint.project.project import lint_alone
from qnumcheck.lint.reading.sources import Source
from qnumcheck.rules import RULES


@pytest.fixture(scope="session")
def lint():
    """Lint source text with all rules, as a project of its own."""

    return lambda code: lint_alone(code.encode(), RULES)


@pytest.fixture(scope="session")
def fixed(lint):
    """Apply every fix, safe or not, once."""

    def patched(code):
        edits = {edit for finding in lint(code) for edit in finding.fix}
        return Source(code.encode(), "example.py").patched(edits).decode()

    return patched
