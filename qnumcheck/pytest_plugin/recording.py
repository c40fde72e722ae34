"""Every check's error and budget: the closing summary and ``--qnum-report``.

Measurements travel on the tests' reports, which pytest-xdist passes from its workers.
"""

import os
import sys
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import pytest

from qnumcheck.core import context
from qnumcheck.core.arguments import whole_number
from qnumcheck.core.errors import UsageError
from qnumcheck.core.measurement import CheckRecord, ratio
from qnumcheck.core.wording import counted, device_label, printable
from qnumcheck.pytest_plugin.marker import LOG

FORMAT_VERSION = 1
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
        examples, path = config.getoption("qnum_examples"), config.getoption("qnum_report")
        if examples is not None:
            whole_number("--qnum-examples", examples)
        is_worker = hasattr(config, "workerinput")
        self._path = None if path is None or is_worker else config.invocation_params.dir / path
        if self._path and (self._path.is_dir() or not os.access(self._path.parent, os.W_OK)):
            raise UsageError(f"--qnum-report: cannot write the file {path}")
        lifetime.enter_context(context.using(examples=examples, listener=self._pending.append))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if self._pending:
            note(report)["checks"] = list(map(asdict, self._pending))
            self._pending.clear()
        log = item.stash.get(LOG, None)
        if log is not None and log.emulated:
            if report.failed:
                report.sections.append(("qnumcheck", str(log)))
            elif report.when == "call" and report.passed and not log.computed:
                note(report)["unemulated"] = True
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        kept = getattr(report, "qnumcheck", {})
        self._checks += [{"test": report.nodeid, **check} for check in kept.get("checks", ())]
        if kept.get("unemulated"):
            self._unemulated.append(report.nodeid)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._checks.sort(key=lambda check: (-_ratio(check), check["test"]))
        if self._path is not None:
            from qnumcheck.core.files import write_atomically, writing
            from qnumcheck.report.documents import json_document

            checks = [{**check, "ratio": _ratio(check)} for check in self._checks]
            text = json_document(FORMAT_VERSION, {"checks": checks})
            try:
                with writing(self._path):
                    write_atomically(self._path, f"{text}\n".encode())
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
        for test in sorted(self._unemulated)[:_SHOWN]:
            message = f"qnumcheck: nothing was emulated in {printable(test)}: JAX did no arithmetic"
            terminalreporter.line(message, yellow=True)
        if len(self._unemulated) > _SHOWN:
            terminalreporter.line(f"qnumcheck: nor in {len(self._unemulated) - _SHOWN} more tests")


def _ratio(check: dict[str, Any]) -> float:
    return ratio(check["error"], check["budget"])
