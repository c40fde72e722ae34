"""The linter's machinery. The rules are in ``qnumcheck.rules``, and are passed in."""

from qnumcheck.lint.findings import Finding, Report
from qnumcheck.lint.runner import Linter, lint_paths

__all__ = ["Finding", "Linter", "Report", "lint_paths"]
