"""From reruns with lines switched on and off, to each failure's cause and its fewest lines."""

from collections import Counter
from collections.abc import Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from qnumcheck.pytest_plugin.triage.reruns import Failure, Line, Rerun, Reruns, Switches

_KINDS = (("products",), ("functions",), ("products", "functions"))


@dataclass(frozen=True)
class Triaged:
    """Why a test fails. If it has ``lines``, it passed with those of all findings changed."""

    cause: str
    lines: frozenset[Line] = frozenset()
    remark: str = ""


_FICKLE = Triaged(
    "unexplained", remark="it fails without emulation too, but not alike each time: seed its inputs"
)


def findings(failures: Mapping[str, Failure], rerun: Reruns) -> dict[str, Triaged]:
    """Return what was found for each test. All tests share each rerun."""
    wide = {test for test, failure in failures.items() if failure.needs_float64}
    left, cured = failures.keys() - wide, dict[str, Rerun]()
    for kinds in _KINDS:
        for test, result in rerun(dict.fromkeys(left, Switches(kinds))).items():
            if not result.failure:
                cured[test] = result
            elif result.failure.needs_float64:
                wide.add(test)
        left -= cured.keys() | wide
    found = dict.fromkeys(failures, Triaged("unexplained")) | _natively(left | wide, wide, rerun)

    again = rerun(dict.fromkeys(cured, Switches()))
    steady = [t for t, x in again.items() if x.failure and x.failure.place == failures[t].place]
    needed = _searched({test: cured[test] for test in steady}, rerun)
    changed = frozenset().union(*needed.values())
    # A search ends on the last set with which its test passed.
    untried = (test for test, lines in needed.items() if lines != changed)
    confirmed = rerun(dict.fromkeys(untried, Switches(lines=changed)))
    for test, lines in needed.items():
        if lines and not (test in confirmed and confirmed[test].failure):
            # A test that needs both kinds is not cured by a setting of the precision.
            found[test] = Triaged(min(line.cause for line in lines), lines)
    return found


def _natively(tests: set[str], wide: set[str], rerun: Reruns) -> dict[str, Triaged]:
    first = rerun(dict.fromkeys(tests, Switches(is_native=True)))
    failing = {test for test, result in first.items() if result.failure}
    second = rerun(dict.fromkeys(failing, Switches(is_native=True)))
    found = dict.fromkeys(wide - failing, Triaged("float64"))
    for test in (test for test in failing if first[test].has_run):
        is_alike = first[test].failure == second[test].failure
        found[test] = Triaged("anyway") if is_alike else _FICKLE
    return found


def _searched(cured: Mapping[str, Rerun], rerun: Reruns) -> dict[str, frozenset[Line]]:
    """Run one search for each test, in step."""
    users = Counter(line for result in cured.values() for line in result.exempt)
    files = {test.partition("::")[0] for test in cured}
    # Where either of two lines would do, all tests keep the library's, and the more used.
    searches = {
        test: fewest(sorted(result.exempt, key=lambda x: (x.file not in files, users[x], x)))
        for test, result in cured.items()
    }
    passing = {test: result.exempt for test, result in cured.items()}
    answers: dict[str, bool | None] = dict.fromkeys(searches)
    while answers:
        trials = {}
        for test, passed in answers.items():
            with suppress(StopIteration):
                trials[test] = searches[test].send(passed)
        results = rerun({test: Switches(lines=lines) for test, lines in trials.items()})
        answers = {test: not result.failure for test, result in results.items()}
        passing |= {test: trials[test] for test, passed in answers.items() if passed}
    return passing


def fewest(lines: Iterable[Line]) -> Generator[frozenset[Line], bool | None, None]:
    """Yield sets of lines to change, and be told whether the test passed with each.

    It passes with all and fails with none. The last set with which it passed has no line to
    spare. Lines are given up from the front, and each that is needed is found by halving.
    """
    needed, unknown = list[Line](), list(lines)
    # The test is known to fail without the first so many unknown lines.
    suspects = len(unknown)
    while unknown:
        if suspects == 1:
            needed.append(unknown.pop(0))
            suspects = 0
            continue
        # From the fourth needed line on, there are likely more of them.
        count = suspects // 2 or max(1, len(unknown) // max(1, len(needed) - 2))
        if (yield frozenset(needed + unknown[count:])):
            del unknown[:count]
            suspects = max(suspects - count, 0)
        else:
            suspects = count
