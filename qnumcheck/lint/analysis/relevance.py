"""Which code is spared as a whole: tests, drawings, and helpers that a script calls harmlessly."""

import re
from collections.abc import Callable, Iterator
from functools import wraps
from typing import TypeVar

from qnumcheck.lint.analysis.algebra import uses_past
from qnumcheck.lint.reading.operations import CLOSENESS, COMPARISONS
from qnumcheck.lint.terms import Term

T = TypeVar("T")

_DRAWING = re.compile(
    r"(?i)(^|[/._])(plot(s|ting|ter)?|draw(er|ing)|visuali[sz]\w*|ui|progress)([/._]|$)"
)


def is_in_tests(term: Term) -> bool:
    """Recognise a file of tests by its place or name, or by test functions and assertions."""
    top = term.scope.host.module.top
    if "tests" not in top.facts:
        named = any(re.search(r"(^|\.)test[_A-Z]", function.name) for function in top.functions)
        is_placed = re.search(r"/(tests?/|(conftest|test_\w+|\w+_test)\.py$)", top.module.file.key)
        top.facts["tests"] = bool(is_placed) or (named and "assert" in top.module.text)
    return bool(top.facts["tests"])


def is_test_data(term: Term) -> bool:
    """Tell whether a value is only what a test expects, or what it passes to the code under test.

    Its inputs are fixed, so the test itself would show a loss that mattered.
    """
    if not re.search(r"(^|[./])test", term.scope.host.name):
        return False
    uses = uses_past(term, "add", "sub", "mul", "div", "neg", "sum", "sequence")
    return bool(uses) and all(
        use.op in (*COMPARISONS, *CLOSENESS) or (use.op == "call" and not use.library)
        for use in uses
    )


def is_in_drawing(term: Term) -> bool:
    """Recognise a function, class or file whose name says that it draws."""
    host = term.scope.host
    return bool(_DRAWING.search(f"{host.module.file.key.partition('/')[2]}/{host.name}"))


def outside_tests(check: Callable[[Term], Iterator[T]]) -> Callable[[Term], Iterator[T]]:
    """Spare a test's formulas. Its inputs are fixed, so it would show a loss that mattered.

    A drawing needs few digits. A script's helper is judged by the script's own calls of it.
    """

    @wraps(check)
    def spared(term: Term) -> Iterator[T]:
        hits = [] if is_in_tests(term) else list(check(term))
        if hits and not (is_test_data(term) or is_in_drawing(term)):
            calls = _as_its_script_calls_it(term)
            if not calls or any(any(check(twin)) for twin in calls):
                yield from hits

    return spared


def _as_its_script_calls_it(term: Term) -> list[Term]:
    module = term.scope.module
    if module.file.package or term.scope.caller or not term.scope.function:
        return []
    return [twin for twin in module.top.terms if twin.node is term.node and twin.op == term.op]
