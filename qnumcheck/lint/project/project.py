"""Linting files together with their project, until what they tell each other has settled."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from traceback import format_exc

from qnumcheck.core.errors import Error, InputError
from qnumcheck.core.files import read_text
from qnumcheck.lint.analysis.switches import switches_in_text
from qnumcheck.lint.checker import check
from qnumcheck.lint.findings import Crash, Finding
from qnumcheck.lint.project.cache import (
    Cache,
    Record,
    checksums,
    codes_of,
    packed_outline,
    stored,
    stored_error,
)
from qnumcheck.lint.project.summary import combined, summarise
from qnumcheck.lint.project.workers import spread
from qnumcheck.lint.reading import cst
from qnumcheck.lint.reading.facts import X64
from qnumcheck.lint.reading.files import File
from qnumcheck.lint.reading.imports import Importer
from qnumcheck.lint.reading.parsing import on_deep_stack
from qnumcheck.lint.rule import Rule

# Files in a project's top folder that set the environment of its programs.
_ENVIRONMENT_FILES = (
    *(".env", ".envrc", "Dockerfile", "Makefile", "environment.yml", "pixi.toml"),
    *("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "*.sh"),
)
# An outline takes about a tenth of the time of an analysis.
_OUTLINE_SPEEDUP = 10

Outcome = list[Finding | InputError] | Crash


def lint_project(
    files: Sequence[File], targets: Mapping[str, Sequence[Rule]], cache: Cache
) -> dict[str, Outcome]:
    """Return the outcome of each target, and of any other file on which the linter failed.

    A file is analysed with the project's facts as they were last known, and again if one that it
    asked for turns out otherwise. The other files are read only if a target asked for any.
    """
    by_key = {file.key: file for file in files}
    cache.refresh(files)
    if not cache.records and any(b"enable_x64" in file.content.lower() for file in files):
        cache.answers[X64] = 1  # A guess that saves most projects a second round.
    crashes: dict[str, Crash] = {}
    analyst = _Analyst(by_key, cache.answers, cache.outlines)

    def size_of(keys: Iterable[str]) -> int:
        return sum(len(by_key[key].content) for key in keys)

    def analyse(keys: Sequence[str]) -> None:
        jobs = [(key, targets.get(key, ())) for key in keys if key not in crashes]
        jobs = [(key, rules) for key, rules in jobs if not cache.holds(key, rules)]
        if jobs:
            import_module("libcst")  # Once, before the workers fork.
        # Outlines come first, or each worker would make its own of all that it imports.
        fresh = {key: by_key[key] for key, _ in jobs if key not in cache.outlines}
        packed = spread(packed_outline, list(fresh.values()), size_of(fresh) // _OUTLINE_SPEEDUP)
        cache.outlines.update(zip(fresh, packed, strict=True))
        results = spread(analyst, jobs, size_of(key for key, _ in jobs))
        for (key, _), result in zip(jobs, results, strict=True):
            if isinstance(result, Crash):
                crashes[key] = result
            else:
                cache.records[key] = result

    analyse(list(targets))
    while any(cache.records[key].asked for key in targets if key not in crashes):
        analyse(list(by_key))
        summaries = (record.summary for record in cache.records.values())
        answers = combined(summaries) | dict.fromkeys(_environment_switches(cache.root), 1)
        if answers == cache.answers:
            break
        cache.answers = answers
        analyst.learn(answers)
    cache.save()
    done = (key for key in targets if key not in crashes)
    return {**{key: cache.records[key].outcome(by_key[key].name) for key in done}, **crashes}


def lint_alone(content: bytes, rules: Sequence[Rule], name: str = "example.py") -> list[Finding]:
    """Lint one file as a project of its own, with no settings and no cache."""
    outcome = lint_project([File(name, name, content)], {name: rules}, Cache(None, rules))[name]
    if isinstance(outcome, Crash):
        raise RuntimeError(outcome.traceback)
    for error in outcome:
        if type(error) is InputError:
            raise error
    return [finding for finding in outcome if isinstance(finding, Finding)]


class _Analyst:
    """Analyses files one by one. Each worker process has its own."""

    def __init__(
        self, files: Mapping[str, File], answers: Mapping[str, int], outlines: Mapping[str, bytes]
    ) -> None:
        self._files, self._answers, self._outlines = files, answers, outlines

    @cached_property
    def _importer(self) -> Importer:
        return Importer(self._files.values(), self._answers, self._outlines)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._files, self._answers, self._outlines)

    def learn(self, answers: Mapping[str, int]) -> None:
        self._answers = answers
        self._importer.learn(answers)

    def __call__(self, job: tuple[str, Sequence[Rule]]) -> Record | Crash:
        file, rules = self._files[job[0]], job[1]
        try:
            with cst.lean():
                return on_deep_stack(lambda: self._record(file, rules))
        except InputError as error:
            return Record(codes_of(rules), errors=[stored_error(error)])
        except MemoryError:
            raise
        except Exception:
            # One file that trips the analysis must neither pass nor end the run for the others.
            self.__dict__.pop("_importer", None)
            return Crash(file.name, format_exc(limit=-12))

    def _record(self, file: File, rules: Sequence[Rule]) -> Record:
        module = self._importer.open(file)
        scopes = list(module.scopes())
        record = Record(
            codes=codes_of(rules),
            findings=[stored(finding) for finding in check(module, scopes, rules)],
            errors=list(map(stored_error, module.source.broken_cells)),
            summary=summarise(module, scopes),
            reads=checksums(self._importer.reads.all_words()).tobytes(),
            asked=module.project.asked,
        )
        module.close()
        return record


def _environment_switches(root: Path | None) -> set[str]:
    found: set[str] = set()
    for pattern in _ENVIRONMENT_FILES:
        for path in root.glob(pattern) if root else ():
            with suppress(OSError, Error):
                found |= switches_in_text(read_text(path) if path.is_file() else "")
    return found
