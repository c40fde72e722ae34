"""A run of the linter: from paths to a report."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from qnumcheck.core.errors import InputError
from qnumcheck.lint.findings import Crash, Finding, Report
from qnumcheck.lint.project.baseline import beyond_baseline
from qnumcheck.lint.project.cache import Cache
from qnumcheck.lint.project.discovery import Folders, absolute, display_path, require
from qnumcheck.lint.project.project import Outcome, lint_project
from qnumcheck.lint.project.settings import Selection
from qnumcheck.lint.reading.files import File
from qnumcheck.lint.reading.sources import MAX_BYTES
from qnumcheck.lint.rule import Rule


def lint_paths(paths: Iterable[str | os.PathLike[str]], rules: Sequence[Rule]) -> Report:
    """Lint files and folders with their projects' settings, choosing from these rules."""
    return Linter([absolute(path) for path in paths], rules).run()


@dataclass
class Linter:
    """Lints some absolute paths, again and again if their ``contents`` are replaced in between.

    ``contents`` stands in for the disk: it holds standard input, and files as fixes leave them.
    """

    paths: Sequence[Path]
    rules: Sequence[Rule]
    selection: Selection = field(default_factory=Selection)
    contents: dict[Path, bytes] = field(default_factory=dict)
    baseline: Path | None = None
    force_exclude: bool = False
    use_cache: bool = True
    # Each target as it was when it was last linted.
    linted: dict[Path, bytes] = field(default_factory=dict, init=False)
    _caches: dict[Path, Cache] = field(default_factory=dict, init=False)

    @cached_property
    def folders(self) -> Folders:
        return Folders(self.rules)

    @cached_property
    def targets(self) -> dict[Path, Path]:
        """Each file to lint, with the root of its project."""
        self.selection.applied_to(set(), self.rules)
        found: dict[str, tuple[Path, Path]] = {}
        real_folder = cache(os.path.realpath)
        for named in self.paths:
            if named not in self.contents:
                require(named)
            is_folder = named not in self.contents and named.is_dir()
            settings = self.folders.settings(named if is_folder else named.parent)
            if self.force_exclude and settings.excludes(named, is_folder):
                continue
            for path in self.folders.files(named, excluding=True) if is_folder else (named,):
                is_plain = not path.is_symlink() and real_folder(path.parent) == str(path.parent)
                real = str(path) if is_plain else os.path.realpath(path)
                found.setdefault(real, (path, self.folders.root(path, named)))
        return dict(sorted(found.values(), key=lambda pair: pair[0].parts))

    def baseline_of(self, path: Path) -> Path | None:
        return self.baseline or self.folders.settings(path.parent).baseline

    def run(self, *, use_baseline: bool = True) -> Report:
        projects = defaultdict(list)
        for path, root in self.targets.items():
            projects[root].append(path)
        outcomes: dict[Path, Outcome] = {}
        for root, paths in projects.items():
            outcomes |= self._lint_project(root, paths)

        unreadable = list(self.folders.unreadable)
        by_baseline: dict[Path | None, list[Finding]] = defaultdict(list)
        for path in self.targets:
            outcome = outcomes[path]
            if not isinstance(outcome, Crash):
                unreadable += (error for error in outcome if isinstance(error, InputError))
                if not any(type(error) is InputError for error in outcome):
                    findings = by_baseline[self.baseline_of(path) if use_baseline else None]
                    findings += (finding for finding in outcome if isinstance(finding, Finding))
        new = [
            finding
            for baseline, findings in by_baseline.items()
            for finding in (beyond_baseline(baseline, findings) if baseline else findings)
        ]
        excused = sum(map(len, by_baseline.values())) - len(new)
        crashes = tuple(outcome for outcome in outcomes.values() if isinstance(outcome, Crash))
        files = len(outcomes) + len(self.folders.unreadable)
        return Report(tuple(new), tuple(unreadable), files, excused, crashes)

    def _lint_project(self, root: Path, paths: Sequence[Path]) -> Mapping[Path, Outcome]:
        if root not in self._caches:
            self._caches[root] = Cache(root, self.rules, self.use_cache)
        others = self.folders.files(root, excluding=False) if root.is_dir() else ()
        members = [path for path in others if self.folders.root(path, root) == root]
        outcomes: dict[Path, Outcome] = {}
        files: dict[Path, File] = {}
        for path in dict.fromkeys((*paths, *members)):
            key = "/".join(path.parts[len(root.parts) - 1 :])
            try:
                content, package = self._read(path), self.folders.package(path.parent)
                files[path] = File(key, display_path(path), content, package)
            except OSError as error:
                if path in self.targets:
                    cause = error.strerror or "cannot be read"
                    outcomes[path] = [InputError(cause, display_path(path))]
        readable = [path for path in paths if path in files]
        self.linted |= {path: files[path].content for path in readable}
        targets = {files[path].key: self._rules_for(path) for path in readable}
        found = lint_project(list(files.values()), targets, self._caches[root])
        return outcomes | {path: found[f.key] for path, f in files.items() if f.key in found}

    def _rules_for(self, path: Path) -> list[Rule]:
        return self.folders.settings(path.parent).rules_for(path, self.rules, self.selection)

    def _read(self, path: Path) -> bytes:
        if path in self.contents:
            return self.contents[path]
        with path.open("rb") as stream:
            return stream.read(min(path.stat().st_size or MAX_BYTES, MAX_BYTES) + 1)
