"""Applying fixes: in memory until nothing changes, then to the disk or as a diff."""

import codecs
import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from qnumcheck.core.errors import InputError
from qnumcheck.core.files import write_atomically
from qnumcheck.lint.findings import Finding, Report, escape_ci
from qnumcheck.lint.project.discovery import absolute, display_path
from qnumcheck.lint.reading.notebooks import read_source
from qnumcheck.lint.reading.parsing import on_deep_stack, outline_of
from qnumcheck.lint.reading.sources import Edit, Source
from qnumcheck.lint.runner import Linter


@dataclass(frozen=True)
class Change:
    """A file before and after its fixes."""

    path: Path
    before: bytes
    after: bytes
    fixes: int


def fix(linter: Linter, unsafe: bool, only: Finding | None = None) -> tuple[list[Change], Report]:
    """Return the changes that fixes make, and the findings that are left. Writes nothing.

    Each round's fixes are linted again, and stay only if they took their findings away and
    brought the file no other. If they fail, half as many are tried, until one alone is to blame.
    """
    changes: dict[Path, Change] = {}
    at_most: dict[Path, int] = {}
    refused: set[tuple[str, str, str]] = set()

    def is_wanted(finding: Finding) -> bool:
        is_allowed = bool(finding.fix) and (unsafe or finding.fix_is_safe)
        return is_allowed and only in (None, finding) and _identity(finding) not in refused

    report = linter.run()
    while wanted := _by_file(filter(is_wanted, report.findings)):
        tried = {path: _apart(found)[: at_most.get(path)] for path, found in wanted.items()}
        made = {path: _change(path, linter.linted[path], found) for path, found in tried.items()}
        linter.contents |= {path: change.after for path, change in made.items()}
        before, after = _by_file(report.findings), _by_file((report := linter.run()).findings)
        for path, change in made.items():
            if _codes(after[path]) + _codes(tried[path]) <= _codes(before[path]):
                first = changes.get(path) or replace(change, fixes=0)
                changes[path] = replace(first, after=change.after, fixes=first.fixes + change.fixes)
                continue
            linter.contents[path] = change.before
            at_most[path] = change.fixes // 2
            if not at_most[path]:
                refused.add(_identity(tried[path][0]))
                del at_most[path]
        if any(linter.contents[path] != change.after for path, change in made.items()):
            report = linter.run()
    left = (
        replace(finding, fix=(), fix_is_safe=False) if _identity(finding) in refused else finding
        for finding in report.findings
    )
    return list(changes.values()), replace(report, findings=tuple(left))


def _identity(finding: Finding) -> tuple[str, str, str]:
    return finding.path, finding.code, finding.expression


def _codes(findings: Iterable[Finding]) -> Counter[str]:
    return Counter(finding.code for finding in findings)


def _by_file(findings: Iterable[Finding]) -> dict[Path, list[Finding]]:
    grouped = defaultdict(list)
    for finding in findings:
        grouped[absolute(finding.path)].append(finding)
    return grouped


def _apart(findings: Iterable[Finding]) -> list[Finding]:
    """Return findings whose fixes do not overlap. A fix inside another waits for a later round."""
    chosen = []
    edits: set[Edit] = set()
    reached = (0, 0)
    for finding in sorted(findings, key=lambda finding: finding.fix):
        fresh = sorted(set(finding.fix) - edits)
        if not fresh or fresh[0].start > reached:
            edits.update(fresh)
            chosen.append(finding)
            reached = fresh[-1].end if fresh else reached
    return chosen


def _change(path: Path, before: bytes, findings: Sequence[Finding]) -> Change:
    source = read_source(before, display_path(path))
    after = source.patched({edit for finding in findings for edit in finding.fix})
    return Change(path, before, after if _parses(after, source) else before, len(findings))


def _parses(content: bytes, before: Source) -> bool:
    try:
        source = read_source(content, before.name)
        on_deep_stack(lambda: outline_of(source))
    except InputError:
        return False
    return len(source.broken_cells) <= len(before.broken_cells)


def write(change: Change) -> InputError | None:
    """Write a change, unless someone has edited the file since it was read."""
    try:
        if change.path.read_bytes() != change.before:
            return InputError(
                "changed while it was linted, so it is not fixed", display_path(change.path)
            )
        write_atomically(change.path, change.after)
    except OSError as error:
        return InputError(f"cannot be written: {error.strerror}", display_path(change.path))
    return None


def diff(change: Change, labels: tuple[str, str] | None = None) -> Iterator[str]:
    """Yield the lines of a unified diff. The two sides are by default labelled with the path."""
    name = escape_ci(display_path(change.path))
    mark = "\ufeff" if change.before.startswith(codecs.BOM_UTF8) else ""
    before, after = (
        re.findall(r".*\n|.+", mark + read_source(content, name).text)
        for content in (change.before, change.after)
    )
    for line in difflib.unified_diff(before, after, *(labels or (name, name))):
        yield _without_commands(line)
        if not line.endswith("\n"):
            yield "\n\\ No newline at end of file\n"


def _without_commands(line: str) -> str:
    """Escape no more than a terminal or a CI runner would act on, so that the patch applies."""
    dangerous = r"[^\t\f -~\n\r\xa0\ufeff]|\r(?!\n)|##\[|^\s*::(?=\w)"
    return re.sub(dangerous, lambda found: escape_ci(found[0]), line)
