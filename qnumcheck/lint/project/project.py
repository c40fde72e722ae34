"""Linting files together with their project, until what they tell each other has settled."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module

from qnumcheck.core.errors import InputError
from qnumcheck.lint.findings import Crash, Finding
from qnumcheck.lint.project.analyst import Analyst
from qnumcheck.lint.project.cache import Cache, packed_outline
from qnumcheck.lint.project.summary import combined, environment_switches
from qnumcheck.lint.project.workers import spread
from qnumcheck.lint.reading.facts import X64
from qnumcheck.lint.reading.files import File
from qnumcheck.lint.rule import Rule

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
    analyst = Analyst(by_key, cache.answers, cache.outlines)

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
        answers = combined(summaries) | dict.fromkeys(environment_switches(cache.root), 1)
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
