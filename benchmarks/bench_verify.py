"""How the cost of ``verify`` grows with the work."""

import random
import tracemalloc
from collections.abc import Callable, Iterator

from ratios import Ratio, best_time

import qnumcheck as qn


def layered(qubits: int, gates: int) -> qn.Circuit:
    rng = random.Random(0)
    turn = lambda i: qn.Gate("ry", (i % qubits,), (rng.random(),))  # noqa: E731
    link = lambda i: qn.Gate("cx", (i % qubits, (i + 1) % qubits))  # noqa: E731
    return qn.Circuit(qubits, [(link if i % 3 == 2 else turn)(i) for i in range(gates)])


def peak_memory(work: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure() -> Iterator[Ratio]:
    first = best_time(lambda: qn.verify(seed=0), 1)
    yield Ratio("a default verify, compiling included ÷ one minute", first / 60, at_most=1)

    usual, large = (best_time(lambda n=n: qn.verify(seed=1, examples=n), 1) for n in (100, 1000))
    yield Ratio(
        "time for 10 times the examples", large / usual, at_most=20, detail=f"{large:.0f} s"
    )

    sizes = {
        "10 times the gates": (layered(10, 2000), layered(10, 20_000), 10),
        "8 times the amplitudes": (layered(16, 200), layered(19, 200), 8),
    }
    for name, (*circuits, factor) in sizes.items():
        runs = [lambda circuit=circuit: qn.verify("jax", circuit) for circuit in circuits]
        small, big = (best_time(run, 2) for run in runs)
        yield Ratio(f"time for {name}", big / small, at_most=1.5 * factor, detail=f"{big:.1f} s")
        small, big = map(peak_memory, runs)
        detail = f"{big / 1e6:.0f} MB"
        yield Ratio(f"memory for {name}", big / small, at_most=1.5 * factor, detail=detail)
