"""What every benchmark reports: a ratio against a baseline measured in the same run.

A benchmark is a file ``bench_*.py`` here whose ``measure()`` yields ratios.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Ratio:
    """A measured ratio and its goal. With neither bound it is reported and not judged."""

    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def met(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )

    def __str__(self) -> str:
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        goal = " ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        verdict = ("met" if self.met else "MISSED") if goal else ""
        return f"{self.name:<68} {self.value:>9.2f}  {goal:<8} {verdict:<6} {self.detail}"


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the shortest of several timings of ``work``, in seconds."""
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return min(timings)
