"""Emulation in every thread and fixture: for the whole run, or for the tests that are marked."""

import sys
from collections.abc import Callable, Generator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pytest

from qnumcheck.core.wording import counted
from qnumcheck.emulation import Log
from qnumcheck.emulation.log import Entry
from qnumcheck.emulation.process import emulate_process
from qnumcheck.pytest_plugin.marker import case_of
from qnumcheck.pytest_plugin.recording import note
from qnumcheck.targets import device_target, get_target, is_emulated


@dataclass(eq=False)
class _RoutedLog(Log):
    """The process's one log, which files each entry under whatever is running.

    A block of ``emulate`` around each test would cross those that a fixture holds open.
    """

    running: list[Log] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        self.running[-1].add(entry)


class _Fixture(NamedTuple):
    log: Log
    request: Any


class Emulations:
    """With no ``target`` for the whole run, only marked tests are emulated."""

    def __init__(
        self, target: str | None, lifetime: ExitStack, is_exempt: Callable[..., bool] | None = None
    ) -> None:
        self._is_whole_run = target is not None
        self._target = device_target() if target is None else get_target(target)
        self._imports = Log(self._target)
        self._fixtures: dict[Any, _Fixture] = {}
        self._log = _RoutedLog(self._target, self._is_whole_run, running=[self._imports])
        self._computed = False
        self._without_jax = 0
        lifetime.enter_context(emulate_process(self._log, is_exempt))

    def pytest_report_header(self) -> str:
        if self._target.name == "cpu":
            return "qnumcheck: target cpu, whose arithmetic needs no emulation"
        return f"qnumcheck: JAX runs with the emulated arithmetic of {self._target}"

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        with ExitStack() as stack:
            if marked := case_of(item).target:
                from qnumcheck.emulation import state

                stack.enter_context(state.process_target(marked if is_emulated(marked) else None))
            return (yield from self._filed_under(Log(marked or self._target)))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, Any, Any]:
        # As pytest does when a parameter changes, end what was computed for another target.
        for definition, (log, request) in list(self._fixtures.items()):
            if log.computed and log.target != self._log.running[-1].target:
                del self._fixtures[definition]
                definition.finish(request)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, Any]:
        log = Log(self._log.running[-1].target)
        self._fixtures[fixturedef] = _Fixture(log, request)
        return (yield from self._filed_under(log))

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self._fixtures.pop(fixturedef, None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        own, names = self._log.running[-1], getattr(item, "fixturenames", ())
        if own.target.name == "cpu":
            return report
        fixtures = [x.log for each, x in self._fixtures.items() if each.argname in names]
        computed = self._log.computed or any(log.computed for log in fixtures)
        has_imports = self._is_whole_run and own.target == self._target
        merged = Log(own.target, ran=self._log.ran, computed=computed)
        for log in (own, *fixtures, *[self._imports] * has_imports):
            merged.include(log)
        if not (self._is_whole_run or is_emulated(own.target)):
            return report
        merged.computed |= has_imports and self._imports.computed
        note(report)["computed"] = merged.computed
        if report.failed and (merged.computed or case_of(item).target):
            report.sections.append(("qnumcheck: this test, its fixtures and imports", str(merged)))
        if report.when == "call":
            note(report)["unmodelled"] = list(dict.fromkeys(x.operation for x in merged.unmodelled))
            if report.passed and not computed:
                note(report)["unemulated" if case_of(item).target else "without_jax"] = True
            if not merged.computed:
                for check in note(report).get("checks", ()):
                    check["emulated"] = False
        return report

    def pytest_collection_finish(self) -> None:
        self._imports.computed = self._log.computed

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._computed |= note(report).get("computed", False)
        self._without_jax += note(report).get("without_jax", False)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if not self._is_whole_run or self._target.name == "cpu":
            return
        if not (self._computed or self._log.computed):
            terminalreporter.line(f"qnumcheck: {self._log.headline}", yellow=True, bold=True)
            return
        terminalreporter.line(f"qnumcheck: JAX's results were emulated for {self._target}.")
        if self._without_jax:
            tests = counted(self._without_jax, "test")
            message = f"qnumcheck: {tests} ran no JAX arithmetic, and so passed with no emulation."
            terminalreporter.line(message, yellow=True)

    def _filed_under(self, log: Log) -> Generator[None, Any, Any]:
        before, self._log.computed = self._log.computed, False
        if state := sys.modules.get("qnumcheck.emulation.state"):
            state.watch_again()
        self._log.running.append(log)
        try:
            return (yield)
        finally:
            self._log.running.pop()
            log.computed = self._log.computed
            self._log.computed |= before
