"""What git ignores."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from qnumcheck.core.errors import Error
from qnumcheck.core.files import read_text

Ignores = tuple[tuple[Path, GitIgnoreSpec], ...]


def ignores_in(folder: Path) -> Ignores:
    found = []
    for file in filter(os.path.isfile, (folder / ".git/info/exclude", folder / ".gitignore")):
        with suppress(Error):
            lines = read_text(file).splitlines()
            found.append((folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines))))
    return tuple(found)


def _is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False  # Git skips such a line too.
    return True


def is_ignored(path: Path, is_folder: bool, ignores: Ignores) -> bool:
    """The deepest file with a matching pattern decides."""
    for folder, spec in reversed(ignores):
        name = "/".join(path.parts[len(folder.parts) :])
        verdict = spec.check_file(name + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False
