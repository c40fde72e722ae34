"""``--qnum-triage``: why each test fails on the target, and which lines must change."""

import linecache
import os
import sys
from collections import Counter
from collections.abc import Generator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

from qnumcheck.core.wording import counted, printable
from qnumcheck.pytest_plugin.recording import REPORT, note
from qnumcheck.pytest_plugin.triage.patches import patch_report
from qnumcheck.pytest_plugin.triage.reruns import Failure, Line, Reruns, failure_of, key_of
from qnumcheck.pytest_plugin.triage.search import Triaged, findings
from qnumcheck.targets import get_target
from qnumcheck.targets.table import NO_FLOAT64

_SHOWN = 10
_CHANGES = {"products": 'its products at precision="highest"', "functions": "its functions exact"}
_OTHER_CAUSES = {
    "float64": "for want of float64",
    "anyway": "without emulation too",
    "unexplained": "for no cause that was found",
}


class Triage:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._environment = dict(os.environ)
        self._names: dict[str, str] = {}
        self._failures: dict[str, Failure] = {}
        self._found: dict[str, Triaged] = {}
        self._runs = 0
        self._patch: list[str] = []
        self._had_x64 = False
        self._leaks: list[str] = []

    def pytest_runtest_logstart(self) -> None:
        self._had_x64 = _has_x64()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if report.failed:
            note(report)["key"] = key_of(item)
        if report.when == "teardown" and _has_x64() and not self._had_x64:
            note(report)["left_x64_on"] = True
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if note(report).get("left_x64_on"):
            self._leaks.append(report.nodeid)
        if report.failed and (key := note(report).get("key")):
            self._names[key] = report.nodeid
            self._failures.setdefault(key, failure_of(report))
        elif report.failed:  # Its worker crashed.
            self._found[report.nodeid] = Triaged("unexplained")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            cause = "float64" if NO_FLOAT64 in report.longreprtext else "unexplained"
            self._found[report.nodeid] = Triaged(cause, remark="it could not be imported")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if excinfo.type is KeyboardInterrupt:
            self._failures.clear()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if hasattr(self._config, "workerinput"):
            return
        if self._failures:
            if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
                terminal.line("")  # pytest's line of progress is still open.
            with TemporaryDirectory() as folder:
                reruns = Reruns(self._config, self._environment, Path(folder))
                found = findings(self._failures, reruns)
                self._patch += patch_report({test: x.lines for test, x in found.items()}, reruns)
            self._found |= {self._names[key]: each for key, each in found.items()}
            self._runs = reruns.count
        self._config.stash[REPORT] |= {
            "failures": [{"test": t, "cause": x.cause} for t, x in sorted(self._found.items())],
            "lines": [{**line._asdict(), "tests": tests} for line, tests in self._ranked()],
        }

    def _ranked(self) -> list[tuple[Line, list[str]]]:
        tests: dict[Line, list[str]] = {}
        for test, finding in sorted(self._found.items()):
            for line in finding.lines:
                tests.setdefault(line, []).append(test)
        return sorted(tests.items(), key=lambda item: (-len(item[1]), item[0]))

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if not self._found:
            return
        target, say = get_target(self._config.getoption("qnum_target")), terminalreporter.line
        failures = counted(len(self._found), "failure")
        terminalreporter.section(f"qnumcheck: triage of {failures} on emulated {target}")
        if ranked := self._ranked():
            cured = counted(sum(bool(x.lines) for x in self._found.values()), "test")
            say(
                f"{cured} passed in a rerun with {counted(len(ranked), 'line')} changed:", bold=True
            )
        here = self._config.invocation_params.dir
        for line, tests in ranked:
            place = f"{line.file.removeprefix(f'{here}{os.sep}')}:{line.line}"
            say(printable(f"{counted(len(tests), 'test'):>11}  {place}, {_CHANGES[line.cause]}"))
            say(printable(f"{'':15}{linecache.getline(line.file, line.line).strip()}"))
        for text in self._patch:
            say(text)
        if any(line.cause == "functions" for line, _ in ranked):
            say("The errors of functions are a worst-case model: a real device may do better.")
        counts = Counter(finding.cause for finding in self._found.values())
        for cause in (cause for cause in _OTHER_CAUSES if counts[cause]):
            say(f"{counted(counts[cause], 'test')} failed {_OTHER_CAUSES[cause]}:", bold=True)
            for test in sorted(t for t, x in self._found.items() if x.cause == cause)[:_SHOWN]:
                remark = self._found[test].remark
                say(printable(f"  {test} ({remark})" if remark else f"  {test}"))
            if counts[cause] > _SHOWN:
                say(f"  and {counts[cause] - _SHOWN} more")
        for test in self._leaks[:1] if counts["float64"] else ():
            say(f"{printable(test)} left x64 on, so the tests after it computed in float64 too.")
        if counts["float64"]:
            say(f"{target} has no float64: leave jax_enable_x64 off there, or skip those tests.")
        if self._failures:
            say(f"Each failing test was rerun {self._runs / len(self._failures):.1f} times.")


def _has_x64() -> bool:
    return "jax" in sys.modules and sys.modules["jax"].config.jax_enable_x64
