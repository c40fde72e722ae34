"""The table ``[tool.qnumcheck]`` of ``pyproject.toml``, and the choice of rules."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qnumcheck.core.errors import InputError, UsageError
from qnumcheck.core.files import read_text
from qnumcheck.core.wording import did_you_mean
from qnumcheck.lint.project.patterns import Patterns
from qnumcheck.lint.rule import Rule, matching

KEYS = ("select", "extend-select", "ignore", "exclude", "per-file-ignores", "baseline", "version")
VERSION = 1


@dataclass(frozen=True)
class Selection:
    """Selectors of rules. Without ``select`` the default rules are the start."""

    select: Sequence[str] | None = None
    extend_select: Sequence[str] = ()
    ignore: Sequence[str] = ()

    def applied_to(self, codes: set[str], rules: Sequence[Rule]) -> set[str]:
        """Return the codes that are on. A narrower selector wins; among equals, ``ignore``."""
        chosen = set(codes) if self.select is None else set()
        steps = [(selector, False) for selector in (*(self.select or ()), *self.extend_select)]
        steps += [(selector, True) for selector in self.ignore]
        for selector, ignores in sorted(steps, key=lambda step: (_narrowness(step[0]), step[1])):
            named = {rule.code for rule in matching(selector, rules)}
            chosen = chosen - named if ignores else chosen | named
        return chosen


@dataclass(frozen=True)
class Settings:
    """What one ``pyproject.toml`` says. Its patterns are relative to its folder."""

    folder: Path | None = None
    selection: Selection = Selection()
    exclude: Patterns | None = None
    per_file_ignores: Sequence[tuple[Patterns, Selection]] = field(default_factory=list)
    baseline: Path | None = None

    def excludes(self, path: Path, is_folder: bool = False) -> bool:
        return self.exclude is not None and self.exclude.match(self._name(path, is_folder))

    def rules_for(self, path: Path, rules: Sequence[Rule], asked: Selection) -> list[Rule]:
        """Return the rules for a file: the defaults, then these settings, then what was asked."""
        codes = {rule.code for rule in rules if rule.default}
        here = [ignored for spec, ignored in self.per_file_ignores if spec.match(self._name(path))]
        for selection in (self.selection, asked, *here):
            codes = selection.applied_to(codes, rules)
        return [rule for rule in rules if rule.code in codes]

    def _name(self, path: Path, is_folder: bool = False) -> str:
        return path.relative_to(self.folder or path.parent).as_posix() + "/" * is_folder


def read_settings(file: Path, rules: Sequence[Rule]) -> Settings | None:
    """Return the settings in a ``pyproject.toml``, or ``None`` if it has no table for them."""
    text = read_text(file)
    try:
        tools = tomllib.loads(text).get("tool")
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}", str(file)) from None
    table = tools.get("qnumcheck") if isinstance(tools, dict) else None
    try:
        return None if table is None else _settings(table, file.parent, rules)
    except UsageError as error:
        raise InputError(f"in [tool.qnumcheck], {error}", str(file)) from None


def _settings(table: Any, folder: Path, rules: Sequence[Rule]) -> Settings:
    if not isinstance(table, dict):
        raise UsageError("the settings must be a table.")
    if table.get("version", VERSION) != VERSION:
        raise UsageError(f"the version is {table['version']!r:.20}; this release reads {VERSION}.")
    for key in table:
        if key not in KEYS:
            hint = did_you_mean(key, KEYS) or f" The settings are {', '.join(KEYS)}."
            raise UsageError(f"there is no setting {key!r}.{hint}")
    per_file, baseline = table.get("per-file-ignores", {}), table.get("baseline")
    if not isinstance(per_file, dict):
        raise UsageError('per-file-ignores must be a table, such as { "tests/*" = ["QNC501"] }.')
    if not isinstance(baseline, str | None) or "\0" in (baseline or ""):
        raise UsageError("baseline must be the name of a file.")

    def selectors(owner: Mapping[str, Any], key: str) -> list[str]:
        for selector in _strings(owner, key):
            matching(selector, rules)
        return _strings(owner, key)

    return Settings(
        folder,
        Selection(
            selectors(table, "select") if "select" in table else None,
            selectors(table, "extend-select"),
            selectors(table, "ignore"),
        ),
        Patterns(_strings(table, "exclude")),
        [(_files_of(key), Selection(ignore=selectors(per_file, key))) for key in per_file],
        folder / baseline if baseline else None,
    )


def _strings(table: Mapping[str, Any], key: str) -> list[str]:
    value = table.get(key, [])
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise UsageError(f"{key!r} must be a list of strings, not {value!r:.60}.")
    return value


def _files_of(key: str) -> Patterns:
    """Read a key of ``per-file-ignores``, where ``!src/**`` is all that ``src/**`` is not."""
    return Patterns(["*", key], as_ruff=True) if key.startswith("!") else Patterns([key])


def _narrowness(selector: str) -> int:
    return 0 if selector.strip().upper() == "ALL" else min(len(selector.strip()), len("QNC000"))
