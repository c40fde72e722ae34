"""Applying fixes: in memory until nothing changes, then to the disk or as a diff."""

import codecs
import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from qnumcheck.core.errors import InputError
from qnumcheck.core.files import write_atomically
from qnumcheck.lint.findings import Report, escape_ci
from qnumcheck.lint.project.discovery import absolute, display_path
from qnumcheck.lint.reading.notebooks import read_source
from qnumcheck.lint.reading.parsing import guarded, screen
from qnumcheck.lint.reading.sources import Edit, Fix, Source
from qnumcheck.lint.runner import Linter

# A fix inside another waits for the next round, so this is the deepest nesting that is mended.
_MOST_ROUNDS = 20


@dataclass(frozen=True)
class Change:
    """A file before and after its fixes."""

    path: Path
    before: bytes
    after: bytes
    fixes: int


def fix(linter: Linter, unsafe: bool) -> tuple[list[Change], Report]:
    """Return the changes that fixes make, and the findings that are left. Writes nothing."""
    changes: dict[Path, Change] = {}
    report = linter.run()
    for _ in range(_MOST_ROUNDS):
        wanted = defaultdict(list)
        for finding in report.findings:
            if finding.fix and (unsafe or finding.fix_is_safe):
                wanted[absolute(finding.path)].append(finding.fix)
        made = list(filter(None, (_change(path, linter, fixes) for path, fixes in wanted.items())))
        if not made:
            break
        for change in made:
            first = changes.get(change.path) or Change(change.path, change.before, b"", 0)
            total = first.fixes + change.fixes
            changes[change.path] = Change(change.path, first.before, change.after, total)
            linter.contents[change.path] = change.after
        report = linter.run()
    return list(changes.values()), report


def _change(path: Path, linter: Linter, fixes: Sequence[Fix]) -> Change | None:
    edits: set[Edit] = set()
    count = 0
    reached = (0, 0)
    for repair in sorted(fixes):
        fresh = sorted(set(repair) - edits)
        if not fresh or fresh[0].start > reached:
            edits.update(fresh)
            count += 1
            reached = fresh[-1].end if fresh else reached
    before = linter.linted[path]
    source = read_source(before, display_path(path))
    after = source.patched(edits)
    return (
        Change(path, before, after, count) if after != before and _parses(after, source) else None
    )


def _parses(content: bytes, before: Source) -> bool:
    try:
        source = read_source(content, before.name)
        guarded(source, lambda: screen(source, ()))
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


def diff(change: Change) -> Iterator[str]:
    """Yield the lines of a unified diff."""
    name = escape_ci(display_path(change.path))
    mark = "\ufeff" if change.before.startswith(codecs.BOM_UTF8) else ""
    before, after = (
        re.findall(r".*\n|.+", mark + read_source(content, name).text)
        for content in (change.before, change.after)
    )
    for line in difflib.unified_diff(before, after, name, name):
        yield _without_commands(line)
        if not line.endswith("\n"):
            yield "\n\\ No newline at end of file\n"


def _without_commands(line: str) -> str:
    """Escape no more than a terminal or a CI runner would act on, so that the patch applies."""
    dangerous = r"[^\t\f -~\n\r\xa0\ufeff]|\r(?!\n)|##\[|^\s*::(?=\w)"
    return re.sub(dangerous, lambda found: escape_ci(found[0]), line)
