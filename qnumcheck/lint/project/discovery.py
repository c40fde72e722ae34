"""Finding files, the project that each belongs to, and the settings that apply to it."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from qnumcheck.core.errors import InputError, UsageError
from qnumcheck.core.wording import did_you_mean
from qnumcheck.lint.project.ignores import Ignores, ignores_in, is_ignored
from qnumcheck.lint.project.settings import Settings, read_settings
from qnumcheck.lint.rule import Rule

SUFFIXES = (".py", ".pyw", ".ipynb")
_INSTALLED = ("site-packages", "dist-packages")
_NEVER_ENTERED = frozenset({"__pycache__", "__pypackages__", "node_modules", *_INSTALLED})


def absolute(path: str | os.PathLike[str]) -> Path:
    """Return a full path without following links, so that a file keeps the name it was given."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def display_path(path: Path) -> str:
    """Return a path as messages print it: relative, if it lies under the working folder."""
    # By text, since this runs for each file and ``relative_to`` is slow.
    name, here = str(path), os.getcwd()  # noqa: PTH109
    name = "." if name == here else name.removeprefix(here.rstrip(os.sep) + os.sep)
    return name.replace(os.sep, "/")


def require(path: Path) -> None:
    """Refuse a path that does not exist, and suggest the nearest that does."""
    if _exists(path):
        return
    known = next(folder for folder in path.parents if _exists(folder))
    missing, *rest = path.relative_to(known).parts
    hint = ""
    with suppress(OSError):
        hint = did_you_mean(missing, (entry.name for entry in known.iterdir()))
    if rest and hint:
        hint = f"{hint[:-1]} for {missing!r}?"
    raise UsageError(f"{display_path(path)}: no such file or folder.{hint}")


class Folders:
    """The folders of one run. Each is asked once for its marks and its settings."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._settings: dict[Path, Settings] = {}
        self._roots: dict[Path, Path | None] = {}
        self._homes: dict[tuple[Path, Path], Path | None] = {}
        self._packages: dict[Path, str] = {}
        self._listings: dict[tuple[Path, ...], tuple[Ignores, list[tuple[Path, bool]]]] = {}
        self.unreadable: list[InputError] = []

    def settings(self, folder: Path) -> Settings:
        """Return the nearest settings, looking no higher than the repository."""
        if folder not in self._settings:
            file = folder / "pyproject.toml"
            found = read_settings(file, self._rules) if _exists(file) else None
            if found is None:
                found = Settings() if _is_top(folder) else self.settings(folder.parent)
            self._settings[folder] = found
        return self._settings[folder]

    def package(self, folder: Path) -> str:
        """Return the dotted name of the package that a folder is, or nothing."""
        if folder not in self._packages:
            is_package = folder != folder.parent and _exists(folder / "__init__.py")
            name = f"{self.package(folder.parent)}.{folder.name}" if is_package else ""
            self._packages[folder] = name.lstrip(".")
        return self._packages[folder]

    def root(self, file: Path, named: Path) -> Path:
        """Return the folder of a file's project, or the file itself if it stands alone."""
        key = file.parent, named
        if key not in self._homes:
            self._homes[key] = self._home(*key)
        return self._homes[key] or file

    def files(self, folder: Path, *, excluding: bool) -> Iterator[Path]:
        """Yield the Python files and notebooks under a folder, but none that git ignores."""
        above = []
        for parent in () if _is_top(folder) else folder.parents:
            above.append(parent)
            if _is_top(parent):
                break
        if not (above and _exists(above[-1] / ".git")):
            above = [parent for parent in above if self._marked_root(parent)]
        # A folder that was asked for by name is entered even if it is ignored as a whole.
        inherited = [rule for parent in reversed(above) for rule in ignores_in(parent)]
        kept = tuple(rule for rule in inherited if not is_ignored(folder, True, (rule,)))
        excluding = excluding and not self.settings(folder).excludes(folder, True)
        pending = [(folder, kept)]
        while pending:
            current, ignores = pending.pop()
            ignores, entries = self._listing(current, ignores, report=excluding)
            settings = self.settings(current) if excluding else None
            for path, is_folder in entries:
                if settings and settings.excludes(path, is_folder):
                    continue
                if is_folder:
                    pending.append((path, ignores))
                else:
                    yield path

    def _home(self, folder: Path, named: Path) -> Path | None:
        if marked := self._marked_root(folder):
            return marked
        candidates = [named, *takewhile(self.package, (folder, *folder.parents))]
        here = Path.cwd()
        is_open_ground = here in (here.parent, Path.home(), Path(tempfile.gettempdir()))
        if not is_open_ground and not set(_INSTALLED).intersection(folder.parts):
            candidates.append(here)
        return min(filter(folder.is_relative_to, candidates), key=_depth, default=None)

    def _listing(
        self, folder: Path, above: Ignores, report: bool
    ) -> tuple[Ignores, list[tuple[Path, bool]]]:
        """Return what git ignores in a folder, and the rest. Most folders are asked twice."""
        key = (folder, *(owner for owner, _ in above))
        if key not in self._listings:
            ignores = above + ignores_in(folder)
            entries = self._entries(folder, report)
            self._listings[key] = ignores, [e for e in entries if not is_ignored(*e, ignores)]
        return self._listings[key]

    def _entries(self, folder: Path, report: bool) -> Iterator[tuple[Path, bool]]:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            if report:
                self.unreadable.append(
                    InputError(error.strerror or "unreadable", display_path(folder))
                )
            return
        for entry in entries:
            path = folder / entry.name
            if entry.is_dir(follow_symlinks=False):
                is_foreign = entry.name in _NEVER_ENTERED or _exists(path / "pyvenv.cfg")
                if not (entry.name.startswith(".") or is_foreign or _exists(path / "conda-meta")):
                    yield path, True
            elif entry.name.lower().endswith(SUFFIXES) and _exists(path) and entry.is_file():
                yield path, False

    def _marked_root(self, folder: Path) -> Path | None:
        if folder not in self._roots:
            is_marked = any(_exists(folder / mark) for mark in ("pyproject.toml", ".git"))
            above = None if is_marked or _is_top(folder) else self._marked_root(folder.parent)
            is_old_style = _exists(folder / "setup.py") and not _exists(folder / "__init__.py")
            self._roots[folder] = above or (folder if is_marked or is_old_style else None)
        return self._roots[folder]


def _exists(path: Path) -> bool:
    """Unlike ``Path.exists``, this says no where a folder may not be searched."""
    return os.access(path, os.F_OK)


def _depth(path: Path) -> int:
    return len(path.parts)


def _is_top(folder: Path) -> bool:
    return folder == folder.parent or folder.name in _INSTALLED or _exists(folder / ".git")
