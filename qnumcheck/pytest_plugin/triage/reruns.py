"""Running failed tests again, with some lines exempt from the target's arithmetic.

Each rerun is a new pytest process, so that what imports, fixtures and caches hold is made anew.
"""

import os
import pickle
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pytest

from qnumcheck.core.frames import Frame, innermost, is_installed
from qnumcheck.core.wording import counted
from qnumcheck.emulation import ApproximateFunction, ReducedProduct
from qnumcheck.pytest_plugin.triage.sources import PatchedImports, PatchedSource
from qnumcheck.targets.table import NO_FLOAT64

if TYPE_CHECKING:
    from qnumcheck.emulation.rewrite import PendingEntry

_CAUSES: dict[type, str] = {ReducedProduct: "products", ApproximateFunction: "functions"}
# Addresses and the number of pytest's temporary folder differ from run to run.
_INCIDENTAL = re.compile(r"0x[0-9a-f]{6,}|pytest-\d+")


class Line(NamedTuple):
    """The products, or the functions, of one line of source."""

    file: str
    line: int
    cause: str


@dataclass(frozen=True)
class Switches:
    """What is exempt: every line of some ``causes``, and some ``lines``. Or nothing is emulated."""

    causes: tuple[str, ...] = ()
    lines: frozenset[Line] = frozenset()
    is_native: bool = False
    #: The files that are imported as a patch would leave them.
    sources: tuple[PatchedSource, ...] = ()


@dataclass(frozen=True)
class Failure:
    place: tuple[str, int] | None
    message: str
    needs_float64: bool = False


@dataclass(frozen=True)
class Rerun:
    """How a test ended, and the ``exempt`` lines that it, or an import, ran."""

    failure: Failure | None
    exempt: frozenset[Line] = frozenset()
    at_import: frozenset[Line] = frozenset()
    has_run: bool = True


_NOT_RUN = Rerun(Failure(None, "it did not run"), has_run=False)


def key_of(item: pytest.Item) -> str:
    """Name a test in a way that does not depend on the command line."""
    inside = (node.name for node in item.listchain() if not node.path.is_dir())
    return "::".join([str(item.path), *inside])


def failure_of(report: pytest.TestReport) -> Failure:
    crash = getattr(report.longrepr, "reprcrash", None)
    message = _INCIDENTAL.sub("", crash.message if crash else report.longreprtext)
    return Failure(crash and (crash.path, crash.lineno), message, NO_FLOAT64 in message)


class Reruns:
    """Starts the reruns, with the options and the environment that the session began with."""

    def __init__(self, config: pytest.Config, environment: dict[str, str], folder: Path) -> None:
        self.count = 0
        self._config, self._folder = config, folder
        self._at_import: frozenset[Line] = frozenset()
        # Most programs are the same in every rerun.
        cache = {
            "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        self._environment = cache | environment | {"QNUMCHECK_RERUN": str(folder)}

    def __call__(self, tests: Mapping[str, Switches]) -> dict[str, Rerun]:
        """Rerun each test with its own switches. Those whose imports are alike share a process."""
        groups: dict[Switches, dict[str, Switches]] = {}
        for test, each in tests.items():
            imports = replace(each, lines=each.lines & self._at_import)
            groups.setdefault(imports, {})[test] = each
        results = dict.fromkeys(tests, _NOT_RUN)
        for imports, group in groups.items():
            results |= self._in_one_process(imports, group)
        self._at_import = self._at_import.union(*(each.at_import for each in results.values()))
        self.count += len(tests)
        return results

    def _in_one_process(self, imports: Switches, tests: dict[str, Switches]) -> dict[str, Rerun]:
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            terminal.write_line(f"qnumcheck: rerunning {counted(len(tests), 'test')}")
        (self._folder / "plan").write_bytes(pickle.dumps((imports, tests)))
        (self._folder / "results").write_bytes(pickle.dumps({}))
        start = self._config.invocation_params.dir
        subprocess.run(
            self._command(),
            cwd=start,
            env=self._environment,
            input="",
            text=True,
            capture_output=True,
        )
        results: dict[str, Rerun] = pickle.loads((self._folder / "results").read_bytes())
        return results

    def _command(self) -> list[str]:
        """Return the session's own command, changed to run every test and keep no files."""
        has, folder = self._config.pluginmanager.has_plugin, self._folder
        changes = ["--maxfail=0", f"--basetemp={folder / 'tmp'}", f"--qnum-report={folder / 'r'}"]
        for plugin, option in {
            "xdist": "-n0",
            "pytest_cov": "--no-cov",
            "junitxml": f"--junitxml={folder / 'junit'}",
            "cacheprovider": f"--override-ini=cache_dir={folder / 'cache'}",
        }.items():
            changes += [option] * has(plugin)
        given = list(map(str, self._config.invocation_params.args))
        end = given.index("--") if "--" in given else len(given)
        has_folder = not {"", str(self._config.invocation_params.dir)}.isdisjoint(sys.path)
        python = [sys.executable, *([] if has_folder else ["-P"])]
        return [*python, "-m", "pytest", *given[:end], *changes, *given[end:]]


class Rerunner:
    """The plugin of a rerun's process."""

    def __init__(self) -> None:
        # A pytest that a test starts is no rerun.
        self._folder = Path(os.environ.pop("QNUMCHECK_RERUN"))
        self.switches: Switches
        self._tests: dict[str, Switches]
        self.switches, self._tests = pickle.loads((self._folder / "plan").read_bytes())
        self._files = {test.partition("::")[0] for test in self._tests}
        self._patched = PatchedImports(self.switches.sources)
        if self.switches.sources:
            sys.meta_path.insert(0, self._patched)
        self._exempt: set[Line] = set()
        self._reports: list[pytest.TestReport] = []

    def is_exempt(self, note: "PendingEntry", frames: Iterable[Frame]) -> bool:
        cause = _CAUSES.get(type(note.entry))
        if not cause or not (frame := self._to_change(list(frames), note.is_pinned)):
            return False
        line = Line(frame.file, self._patched.line_before(frame.file, frame.line), cause)
        if is_exempt := cause in self.switches.causes or line in self.switches.lines:
            self._exempt.add(line)
        return is_exempt

    def _to_change(self, frames: list[Frame], is_pinned: bool) -> Frame | None:
        """Return the user's innermost line, unless it is a test's that calls a library.

        A precision that a call gives can be changed only there.
        """
        own = innermost(frames)
        is_test = own and (own.file in self._files or Path(own.file).name == "conftest.py")
        return (
            frames[0]
            if frames and (is_pinned or (is_test and is_installed(frames[0].file)))
            else own
        )

    def pytest_configure(self, config: pytest.Config) -> None:
        config.args = sorted(self._files)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        at_import, results = frozenset(self._exempt), {}
        for item in session.items:
            if (key := key_of(item)) not in self._tests:
                continue
            self.switches, self._exempt, self._reports = self._tests[key], set(at_import), []
            # With no next item every fixture is torn down, and so made again for the next test.
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
            failure = next((failure_of(report) for report in self._reports if report.failed), None)
            if not any(report.skipped for report in self._reports):
                results[key] = Rerun(failure, frozenset(self._exempt), at_import)
                (self._folder / "results").write_bytes(pickle.dumps(results))
        return True
