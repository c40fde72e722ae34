"""``--qnum-target``: the whole run, imports and fixtures included, with a device's arithmetic."""

from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import pytest

from qnumcheck.emulation import Log
from qnumcheck.emulation.log import Entry
from qnumcheck.emulation.process import emulate_process
from qnumcheck.pytest_plugin.marker import LOG
from qnumcheck.pytest_plugin.recording import note
from qnumcheck.targets import get_target


@dataclass(eq=False)
class _RoutedLog(Log):
    """The process's one log, which files each entry under whatever is running.

    A block of ``emulate`` around each test would cross those that a fixture holds open.
    """

    running: list[Log] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        self.running[-1].add(entry)


class WholeRun:
    def __init__(self, target: str, lifetime: ExitStack) -> None:
        self._target = get_target(target)
        self._imports = Log(self._target)
        self._fixtures: dict[str, Log] = {}
        self._log = _RoutedLog(self._target, running=[self._imports])
        self._computed = False
        lifetime.enter_context(emulate_process(self._log))

    def pytest_report_header(self) -> str:
        if self._target.name == "cpu":
            return "qnumcheck: target cpu, whose arithmetic needs no emulation"
        return f"qnumcheck: JAX runs with the emulated arithmetic of {self._target}"

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, Any, Any]:
        return (yield from self._filed_under(Log(self._target)))

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, Any]:
        self._fixtures[fixturedef.argname] = log = Log(self._target)
        return (yield from self._filed_under(log))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        note(report)["computed"] = self._log.computed
        if report.failed and self._log.computed and LOG not in item.stash:
            names = getattr(item, "fixturenames", ())
            fixtures = [self._fixtures[name] for name in names if name in self._fixtures]
            merged = Log(self._target, self._target.name != "cpu", ran=True, computed=True)
            for log in (self._log.running[-1], *fixtures, self._imports):
                merged.include(log)
            report.sections.append(("qnumcheck: this test, its fixtures and imports", str(merged)))
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._computed |= note(report).get("computed", False)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._target.name == "cpu":
            return
        if self._computed or self._log.computed:
            terminalreporter.line(f"qnumcheck: JAX's results were emulated for {self._target}.")
        else:
            terminalreporter.line(f"qnumcheck: {self._log.headline}", yellow=True, bold=True)

    def _filed_under(self, log: Log) -> Generator[None, Any, Any]:
        self._log.running.append(log)
        try:
            return (yield)
        finally:
            self._log.running.pop()
