"""The pytest plugin. Until an option or the marker is used, it loads and changes nothing."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pytest

from qnumcheck.core.errors import Error
from qnumcheck.pytest_plugin.marker import (
    Setting,
    case_of,
    pytest_generate_tests,
    pytest_itemcollected,
    qnum,
)
from qnumcheck.pytest_plugin.recording import CheckRecorder

__all__ = ["Setting", "pytest_generate_tests", "pytest_itemcollected", "qnum"]


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("qnumcheck").addoption
    add("--qnum-target", metavar="TARGET", help="run everything with a device's arithmetic")
    add("--qnum-triage", action="store_true", help="find the cause and the lines of each failure")
    add("--qnum-lint", action="store_true", help="lint the project, one test item to a file")
    add("--qnum-examples", metavar="N", type=int, help="how many examples each search tries")
    add("--qnum-report", metavar="FILE.json", help="save every check's error and budget")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A conftest.py may compute when it is imported, which is before pytest_configure.
    _start_emulation(early_config, getattr(early_config.known_args_namespace, "qnum_target", None))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "qnum(dtypes=[...], targets=[...]): run the test once for each pair that exists, "
        "with JAX's x64 and the target's arithmetic set",
    )
    _start_emulation(config, config.getoption("qnum_target"))
    with _as_usage_error():
        config.pluginmanager.register(
            CheckRecorder(config, _until_the_end(config)), "qnum-recorder"
        )
    if config.getoption("qnum_triage") and not config.pluginmanager.has_plugin("qnum-rerun"):
        from qnumcheck.pytest_plugin.triage import Triage

        if config.getoption("qnum_target") in (None, "cpu"):
            raise pytest.UsageError(
                "qnumcheck: --qnum-triage needs a device to emulate, as in --qnum-target=tpu-v5e"
            )
        config.pluginmanager.register(Triage(config), "qnum-triage")
    if config.getoption("qnum_lint"):
        from qnumcheck.pytest_plugin import linting

        config.pluginmanager.register(linting, "qnum-linting")


def pytest_collection_finish(session: pytest.Session) -> None:
    plugins = session.config.pluginmanager
    if not plugins.has_plugin("qnum-emulation") and any(case_of(x).target for x in session.items):
        from qnumcheck.pytest_plugin.emulation import Emulations

        plugins.register(Emulations(None, _until_the_end(session.config)), "qnum-emulation")


def _start_emulation(config: pytest.Config, target: str | None) -> None:
    if target is None or config.pluginmanager.has_plugin("qnum-emulation"):
        return
    from qnumcheck.pytest_plugin.emulation import Emulations

    is_exempt = None
    if "QNUMCHECK_RERUN" in os.environ:
        from qnumcheck.pytest_plugin.triage.reruns import Rerunner

        config.pluginmanager.register(rerunner := Rerunner(), "qnum-rerun")
        target, is_exempt = "cpu" if rerunner.switches.is_native else target, rerunner.is_exempt
    with _as_usage_error():
        emulations = Emulations(target, _until_the_end(config), is_exempt)
        config.pluginmanager.register(emulations, "qnum-emulation")


def _until_the_end(config: pytest.Config) -> ExitStack:
    stack = ExitStack()
    config.add_cleanup(stack.close)
    return stack


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise pytest.UsageError(f"qnumcheck: {error}") from None
