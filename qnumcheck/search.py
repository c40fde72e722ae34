"""A seeded search through a Hypothesis strategy for the input that a check does worst on."""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis._settings import local_settings
from hypothesis.errors import HypothesisException, Unsatisfiable
from hypothesis.strategies import SearchStrategy

from qnumcheck.core import context
from qnumcheck.core.arguments import whole_number
from qnumcheck.core.errors import UsageError

Example = TypeVar("Example")
Result = TypeVar("Result")

DEFAULT_EXAMPLES = 100


@dataclass(frozen=True)
class Search(Generic[Result]):
    """The results of the examples that ran up to the first failure, and that failure shrunk."""

    results: list[Result]
    failure: Result | None


class _Stop(BaseException):
    """Leaves Hypothesis at once. It would retry and shrink on any ``Exception``."""


class _Failed(Exception):
    """Tells Hypothesis that an example is worth shrinking."""


def effort(examples: int | None) -> int:
    """Return how many examples to try: those asked for, else the context's, else 100."""
    if examples is None:
        return context.current().examples or DEFAULT_EXAMPLES
    return whole_number("examples", examples)


def chosen_seed(seed: int | None) -> int:
    """Return the seed given, else a fresh one that a report can print."""
    if seed is None:
        return secrets.randbelow(1 << 31)
    return whole_number("seed", seed, least=None)


def search(
    strategy: SearchStrategy[Example],
    attempt: Callable[[Example], Result],
    *,
    failed: Callable[[Result], bool],
    score: Callable[[Result], float],
    examples: int,
    seed: int,
    shrinks: int = 200,
) -> Search[Result]:
    """Call ``attempt`` on examples, steering towards a high score, and shrink the first failure.

    Shrinking makes at most ``shrinks`` further attempts. An exception from ``attempt`` ends the
    search and is passed on. If the strategy gives no example, the results are empty.
    """
    results: list[Result] = []
    failures: list[Result] = []
    errors: list[Exception] = []
    shrinks_left = shrinks

    settings = hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=examples,
        database=None,
        deadline=None,
        phases=(Phase.generate, Phase.target, Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    # Inside a test of the user's, it is the settings in force that must allow a nested search.
    with local_settings(settings):
        given = hypothesis.given(strategy)

    @hypothesis.seed(seed)
    @settings
    @given
    def run(example: Example) -> None:
        nonlocal shrinks_left
        try:
            result = attempt(example)
        except Exception as error:
            errors.append(error)
            raise _Stop from None
        if failures:
            shrinks_left -= 1
        else:
            results.append(result)
        if failed(result):
            failures.append(result)
        if failures and shrinks_left <= 0:
            raise _Stop
        if failed(result):
            raise _Failed
        if math.isfinite(value := score(result)):
            hypothesis.target(value)

    try:
        run()
    except (_Stop, _Failed, Unsatisfiable):
        pass
    except HypothesisException as error:
        # A failure that does not come back on a second try is a failure all the same.
        if not failures:
            raise UsageError(f"the strategy cannot be used: {error}") from error
    if errors:
        raise errors[0]
    return Search(results, failures[-1] if failures else None)
