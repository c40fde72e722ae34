"""A baseline: the findings that a project has accepted, known by their text and not their line."""

import json
import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from qnumcheck.core.errors import InputError
from qnumcheck.core.files import read_text, write_text
from qnumcheck.lint.findings import Finding
from qnumcheck.lint.project.discovery import absolute, display_path

VERSION = 1
# Most services set the first. TF_BUILD is Azure's.
CI_VARIABLES = (
    "CI",
    "GITHUB_ACTIONS",
    "TF_BUILD",
    "JENKINS_URL",
    "TEAMCITY_VERSION",
    "CODEBUILD_BUILD_ID",
)


class Entry(NamedTuple):
    """One accepted finding. Its path is relative to the baseline's own folder."""

    path: str
    code: str
    function: str
    expression: str


def is_first_run(file: Path) -> bool:
    """Tell whether to write a baseline unasked. In CI a missing one is a mistake, never a start."""
    in_ci = any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in CI_VARIABLES)
    return not in_ci and not os.access(file, os.F_OK)


def read_baseline(file: Path) -> list[Entry]:
    name = display_path(file)
    if not os.access(file, os.F_OK):
        raise InputError("no such baseline; --update-baseline writes it", name)
    text = read_text(file, name)
    try:
        stored = json.loads(text)
        if (version := stored["version"]) == VERSION:
            return [Entry(*(str(row[key]) for key in Entry._fields)) for row in stored["findings"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError("not a baseline that qnumcheck wrote", name) from None
    raise InputError(f"a baseline of version {version!r:.20}; this one reads {VERSION}", name)


def write_baseline(file: Path, findings: Sequence[Finding], linted: Collection[Path]) -> None:
    """Record the findings of the linted files, and keep the entries of all other files."""
    replaced = {_relative(path, file) for path in linted}
    entries = Counter(_entry(finding, file) for finding in findings)
    if file.exists() and file.stat().st_size:
        others = (entry for entry in read_baseline(file) if entry.path not in replaced)
        entries |= Counter(entry for entry in others if (file.parent / entry.path).exists())
    rows = [entry._asdict() for entry in sorted(entries.elements())]
    stored = {"version": VERSION, "findings": rows}
    write_text(display_path(file), json.dumps(stored, indent=1) + "\n")


def beyond_baseline(file: Path, findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings that are new. Each entry excuses one, in its own function if it can."""
    unused = Counter(read_baseline(file))
    remaining = [(finding, _entry(finding, file)) for finding in findings]
    for _ in ("in the same function", "anywhere in the file"):
        new = []
        for finding, entry in remaining:
            if unused[entry]:
                unused[entry] -= 1
            else:
                new.append((finding, entry._replace(function="")))
        remaining = new
        unused = Counter(entry._replace(function="") for entry in unused.elements())
    return [finding for finding, _ in remaining]


def _entry(finding: Finding, file: Path) -> Entry:
    path = _relative(absolute(finding.path), file)
    return Entry(path, finding.code, finding.function, finding.expression)


def _relative(path: Path, file: Path) -> str:
    return Path(os.path.relpath(path, file.parent)).as_posix()
