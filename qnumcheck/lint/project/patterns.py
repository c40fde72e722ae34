"""Patterns of paths in the settings: those of ``.gitignore``, and what ruff adds to them."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from pathspec import GitIgnoreSpec

from qnumcheck.core.errors import UsageError

_MOST_CHOICES = 1000
_BRACES = re.compile(r"{([^{}]+)}")
_STARS_IN_A_NAME = re.compile(r"[^/]\*\*|\*\*[^/]")


class Patterns:
    """A list of patterns, of which the last that matches decides; ``!`` takes a path out again.

    A pattern in a form that git lacks is read as ruff reads it too, where ``*`` crosses folders.
    With ``as_ruff`` they all are.
    """

    def __init__(self, patterns: Sequence[str], as_ruff: bool = False) -> None:
        self._rows = []
        for pattern in reversed(patterns):
            slashed = pattern.removeprefix("!").replace("\\", "/")
            choices = [p[1:] if p.startswith("./") else p for p in _choices(slashed)]
            is_ruffs = as_ruff or len(choices) > 1 or _STARS_IN_A_NAME.search(slashed)
            globs = [choice.lstrip("/") for choice in choices] if is_ruffs else []
            try:
                spec = GitIgnoreSpec.from_lines(choices)
            except (ValueError, re.error):
                raise UsageError(f"{pattern!r:.100} is not a pattern.") from None
            self._rows.append((spec, globs, not pattern.startswith("!")))

    def match(self, name: str) -> bool:
        """Tell whether a relative path is matched. That of a folder ends in a slash."""
        for spec, globs, verdict in self._rows:
            if spec.match_file(name) or any(_matches(name, glob) for glob in globs):
                return verdict
        return False


def _matches(name: str, glob: str) -> bool:
    # ``**/`` may stand for no folder at all.
    return fnmatchcase(f"/{name}", f"/{glob}".replace("/**/", "/")) or fnmatchcase(name, glob)


def _choices(pattern: str) -> list[str]:
    """Return a pattern as it is written, since a name may hold braces, and all that it spells."""
    choices = [pattern]
    for choice in choices:
        if found := _BRACES.search(choice):
            choices += (
                choice[: found.start()] + part + choice[found.end() :]
                for part in found[1].split(",")
            )
        if len(choices) > _MOST_CHOICES:
            raise UsageError(f"{pattern!r:.100} has more than {_MOST_CHOICES} choices.")
    return choices
