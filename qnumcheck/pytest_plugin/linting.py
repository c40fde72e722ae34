"""``--qnum-lint``: one test item for each file of the project."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from qnumcheck.core.errors import Error
from qnumcheck.core.wording import printable
from qnumcheck.lint import Linter, Report
from qnumcheck.lint.findings import Crash
from qnumcheck.lint.project.discovery import absolute, display_path
from qnumcheck.rules import RULES


# First, so that -k, -m and --deselect apply to these items too.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> None:
    linter = Linter(_paths(session.config), RULES)
    try:
        paths = list(linter.targets)
    except Error as error:
        raise pytest.UsageError(f"qnumcheck: {error}") from None
    run = cache(linter.run)
    for path in paths:
        items.extend(LintFile.from_parent(session, path=path, run=run).collect())


def _paths(config: pytest.Config) -> list[Path]:
    """Return the paths on the command line; with none, the whole project and not only its tests."""
    if config.args_source is not pytest.Config.ArgsSource.ARGS:
        return [absolute(config.invocation_params.dir)]
    return [absolute(config.invocation_params.dir / arg.partition("::")[0]) for arg in config.args]


class LintFile(pytest.File):
    def __init__(self, *, run: Callable[[], Report], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.run = run

    def collect(self) -> Iterator[pytest.Item]:
        item = LintItem.from_parent(self, name="qnum-lint", run=self.run)
        self.ihook.pytest_itemcollected(item=item)
        yield item


class LintItem(pytest.Item):
    def __init__(self, *, run: Callable[[], Report], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._run = run

    def runtest(self) -> None:
        report, name = self._run(), display_path(self.path)
        problems = [str(finding) for finding in report.findings if finding.path == name]
        for path, failure in report.failures():
            # It may be this file, a cell of it, or a folder that no item stands for.
            if path == name or not Path(path).is_file():
                problems.append(
                    str(failure) if isinstance(failure, Crash) else printable(str(failure))
                )
        if problems:
            pytest.fail("\n\n".join(problems), pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"qnum-lint {self.path.name}"
