"""What every benchmark reports: a ratio against a baseline measured in the same run.

A benchmark is a file ``bench_*.py`` here whose ``measure()`` yields ratios.
"""

import time
import tracemalloc
from collections.abc import Callable, Iterator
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


@dataclass(frozen=True)
class Usage:
    """The seconds that some work takes, and the most bytes that it holds."""

    seconds: float
    memory: int


def best_time(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the shortest of several timings of ``work``, in seconds."""
    timings = []
    for _ in range(repeats):
        start = clock()
        work()
        timings.append(clock() - start)
    return min(timings)


def usage(work: Callable[[], object]) -> Usage:
    """Measure CPU time with warm caches, and the memory of Python and NumPy but not of XLA."""
    seconds = best_time(work, 2, time.process_time)
    tracemalloc.start()
    try:
        work()
        return Usage(seconds, tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()


def growth(
    name: str, small: Usage, large: Usage, most_time: float, most_memory: float
) -> Iterator[Ratio]:
    """Yield the factors by which time and memory grow from a usual size to a large one."""
    times = f"{small.seconds:.3g} s to {large.seconds:.3g} s"
    yield Ratio(f"{name}: time", large.seconds / small.seconds, None, most_time, times)
    sizes = f"{small.memory / 1e6:.3g} MB to {large.memory / 1e6:.3g} MB"
    yield Ratio(f"{name}: memory", large.memory / small.memory, None, most_memory, sizes)
