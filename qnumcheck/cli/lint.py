"""``qnumcheck lint``: find precision-risky code."""

from __future__ import annotations

import argparse
import atexit
import gc
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from qnumcheck.core.errors import UsageError
from qnumcheck.core.wording import counted

if TYPE_CHECKING:
    from qnumcheck.lint import Linter, Report

_STANDARD_INPUT = "-"
_INTERNAL_ERROR = 3


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files and folders (default: .), or - for stdin")
    for name, purpose in (
        ("--select", "use only these rules: codes, starts of codes, names or ALL, with commas"),
        ("--extend-select", "use these rules too"),
        ("--ignore", "do not use these rules"),
    ):
        add(name, action="extend", type=_selectors, metavar="RULES", help=purpose)
    add("--fix", action="store_true", help="apply the safe fixes")
    add("--unsafe-fixes", action="store_true", help="with --fix or --diff, the unsafe ones too")
    add("--diff", action="store_true", help="print the fixes as a diff and change no file")
    add(
        "--baseline",
        metavar="FILE",
        help="report only new findings; written if missing, not in CI",
    )
    add("--update-baseline", action="store_true", help="accept today's findings in the baseline")
    add("--format", choices=("text", "json", "sarif", "github"), default="text")
    add("--stdin-filename", metavar="PATH", help="the file that standard input stands for")
    add("--force-exclude", action="store_true", help="apply `exclude` to named files too")
    add("--no-cache", action="store_true", help="neither read nor write the cache")


def run(arguments: argparse.Namespace) -> int:
    # Going through syntax trees that are still alive would take a third of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from qnumcheck.lint.findings import escape_ci
    from qnumcheck.lint.formats import FORMATS
    from qnumcheck.lint.project.baseline import is_first_run, read_baseline

    linter = _linter(arguments)
    reads_input = bool(linter.contents)
    if arguments.update_baseline or (linter.baseline and is_first_run(linter.baseline)):
        _write_baselines(linter)
    elif linter.baseline:
        read_baseline(linter.baseline)  # A bad one is refused even if there is nothing to lint.
    if arguments.diff:
        report, has_news = _diff(linter, arguments.unsafe_fixes)
    else:
        report = _fix(linter, arguments.unsafe_fixes) if arguments.fix else linter.run()
        has_news = bool(report.findings)
        # Fixed input goes to standard output, which leaves the other stream for the findings.
        stream = sys.stderr if reads_input and arguments.fix else sys.stdout
        stream.write(FORMATS[arguments.format](report, linter.rules))
    sys.stdout.flush()
    for error in report.unreadable:
        print(escape_ci(str(error)), file=sys.stderr)
    for crash in report.crashes:
        print(crash, file=sys.stderr)
    if not report.files:
        print("qnumcheck: warning: there is no Python file to lint", file=sys.stderr)
    return _INTERNAL_ERROR if report.crashes else 2 if report.unreadable else int(has_news)


def _selectors(text: str) -> list[str]:
    return text.replace(",", " ").split() or [text]


def _linter(arguments: argparse.Namespace) -> Linter:
    from qnumcheck.lint import Linter
    from qnumcheck.lint.project.discovery import absolute
    from qnumcheck.lint.project.settings import Selection
    from qnumcheck.lint.reading.sources import MAX_BYTES
    from qnumcheck.rules import RULES

    contents = {}
    paths = [absolute(path) for path in arguments.paths or ["."]]
    if _STANDARD_INPUT in arguments.paths or arguments.stdin_filename:
        if arguments.paths not in ([], [_STANDARD_INPUT]):
            raise UsageError("standard input cannot be linted together with paths")
        paths = [absolute(arguments.stdin_filename or _STANDARD_INPUT)]
        contents[paths[0]] = sys.stdin.buffer.read(MAX_BYTES + 1)
    return Linter(
        paths,
        RULES,
        Selection(arguments.select, arguments.extend_select or (), arguments.ignore or ()),
        contents,
        baseline=absolute(arguments.baseline) if arguments.baseline else None,
        force_exclude=arguments.force_exclude,
        use_cache=not arguments.no_cache,
    )


def _write_baselines(linter: Linter) -> None:
    from qnumcheck.lint.findings import escape_ci
    from qnumcheck.lint.project.baseline import write_baseline
    from qnumcheck.lint.project.discovery import display_path

    files = dict.fromkeys(map(linter.baseline_of, linter.targets))
    if None in files:
        raise UsageError("--update-baseline needs --baseline FILE, or the setting `baseline`")
    report = linter.run(use_baseline=False)
    unread = dict(report.failures())
    for file in filter(None, files):
        paths = {display_path(p): p for p in linter.targets if linter.baseline_of(p) == file}
        findings = [finding for finding in report.findings if finding.path in paths]
        write_baseline(file, findings, [path for name, path in paths.items() if name not in unread])
        note = f"Wrote {counted(len(findings), 'finding')} to the baseline {display_path(file)}."
        print(escape_ci(note), file=sys.stderr)


def _diff(linter: Linter, unsafe: bool) -> tuple[Report, bool]:
    from qnumcheck.lint.fixes.applying import diff, fix

    changes, report = fix(linter, unsafe)
    for change in changes:
        sys.stdout.writelines(diff(change))
    fixes = sum(change.fixes for change in changes)
    left = counted(len(report.findings), "finding")
    print(f"Would make {counted(fixes, 'fix')} and leave {left}.", file=sys.stderr)
    return report, bool(changes)


def _fix(linter: Linter, unsafe: bool) -> Report:
    from qnumcheck.lint.fixes.applying import fix, write

    piped = next(iter(linter.contents), None)
    changes, report = fix(linter, unsafe)
    if piped:
        sys.stdout.buffer.write(linter.contents[piped])
        return report
    failures = {change: error for change in changes if (error := write(change))}
    if fixes := sum(change.fixes for change in changes if change not in failures):
        print(f"Made {counted(fixes, 'fix')}.", file=sys.stderr)
    if failures:
        linter.contents.clear()
        report = linter.run()
    return replace(report, unreadable=(*report.unreadable, *failures.values()))
