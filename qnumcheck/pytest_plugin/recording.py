"""Every check's error and budget: the closing summary and ``--qnum-report``.

Measurements travel on the tests' reports, which pytest-xdist passes from its workers.
"""

import sys
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import pytest

from qnumcheck.core import context
from qnumcheck.core.arguments import whole_number
from qnumcheck.core.errors import UsageError
from qnumcheck.core.files import check_writable, write_text
from qnumcheck.core.measurement import CheckRecord, ratio
from qnumcheck.core.wording import counted, device_label, listed, printable
from qnumcheck.pytest_plugin.dropped import warn_if_dropped

FORMAT_VERSION = 1
#: Further fields of the report.
REPORT: pytest.StashKey[dict[str, Any]] = pytest.StashKey()
_SHOWN = 10


def note(report: pytest.TestReport) -> dict[str, Any]:
    """Return what qnumcheck keeps on a report."""
    kept: dict[str, Any] = vars(report).setdefault("qnumcheck", {})
    return kept


class CheckRecorder:
    def __init__(self, config: pytest.Config, lifetime: ExitStack) -> None:
        self._pending: list[CheckRecord] = []
        self._checks: list[dict[str, Any]] = []
        self._unemulated: list[str] = []
        self._unmodelled: dict[str, list[str]] = {}
        config.stash[REPORT] = {}
        examples, path = config.getoption("qnum_examples"), config.getoption("qnum_report")
        if examples is not None:
            whole_number("--qnum-examples", examples)
        is_worker = hasattr(config, "workerinput")
        self._path = None if path is None or is_worker else config.invocation_params.dir / path
        if self._path:
            check_writable(self._path)
        lifetime.enter_context(context.using(examples=examples, listener=self._record))

    def _record(self, check: CheckRecord) -> None:
        self._pending.append(check)
        warn_if_dropped(check)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        if self._pending:
            note(report)["checks"] = list(map(asdict, self._pending))
            self._pending.clear()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        kept = getattr(report, "qnumcheck", {})
        self._checks += [{"test": report.nodeid, **check} for check in kept.get("checks", ())]
        if kept.get("unmodelled"):
            self._unmodelled[report.nodeid] = kept["unmodelled"]
        if kept.get("unemulated"):
            self._unemulated.append(report.nodeid)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._checks.sort(key=lambda check: (-_ratio(check), check["test"]))
        if self._path is not None:
            from qnumcheck.report.documents import json_document

            checks = [{**check, "ratio": _ratio(check)} for check in self._checks]
            unmodelled = [{"test": t, "operations": x} for t, x in sorted(self._unmodelled.items())]
            fields = {"checks": checks, "unmodelled": unmodelled, **session.config.stash[REPORT]}
            text = json_document(FORMAT_VERSION, fields)
            try:
                write_text(self._path, f"{text}\n")
            except UsageError as error:
                print(f"\nqnumcheck: error: {printable(str(error))}", file=sys.stderr)
                session.exitstatus = 2

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        nearest: dict[str, dict[str, Any]] = {}
        for check in self._checks:
            nearest.setdefault(check["test"], check)
        if nearest:
            count = counted(len(self._checks), "check")
            terminalreporter.section(f"qnumcheck: nearest their budget, of {count}")
            terminalreporter.line("error/budget     error    budget")
        for check in list(nearest.values())[:_SHOWN]:
            target = device_label(check["target"], check["emulated"])
            terminalreporter.line(
                f"{_ratio(check):12.3g}  {check['error']:8.1e}  {check['budget']:8.1e}  "
                f"{check['status']}, {check['dtype']}, {target}: {printable(check['test'])}"
            )
        if self._unmodelled:
            names = listed(sorted({name for each in self._unmodelled.values() for name in each}))
            tests = counted(len(self._unmodelled), "test")
            message = f"qnumcheck: not modelled, so computed as the CPU does, in {tests}: {names}"
            terminalreporter.line(message, yellow=True)
        for test in sorted(self._unemulated)[:_SHOWN]:
            message = f"qnumcheck: nothing was emulated in {printable(test)}: JAX did no arithmetic"
            terminalreporter.line(message, yellow=True)
        if len(self._unemulated) > _SHOWN:
            terminalreporter.line(f"qnumcheck: nor in {len(self._unemulated) - _SHOWN} more tests")


def _ratio(check: dict[str, Any]) -> float:
    return ratio(check["error"], check["budget"])
