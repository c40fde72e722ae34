import pytest

from qnumcheck.lint import lint_paths
from qnumcheck.rules import RULES


@pytest.mark.slow
def test_qnumcheck_lints_clean(root, project):
    report = lint_paths([root / name for name in ("qnumcheck", "rules", "strategies")], RULES)
    assert report.files > 100
    assert report.ok, str(report)
