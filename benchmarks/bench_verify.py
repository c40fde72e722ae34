"""How the cost of ``verify`` grows with the work."""

import random
import time
from collections.abc import Iterator
from functools import partial

from ratios import Ratio, best_time, growth, usage

import qnumcheck as qn


def layered(qubits: int, gates: int) -> qn.Circuit:
    rng = random.Random(0)
    turn = lambda i: qn.Gate("ry", (i % qubits,), (rng.random(),))  # noqa: E731
    link = lambda i: qn.Gate("cx", (i % qubits, (i + 1) % qubits))  # noqa: E731
    return qn.Circuit(qubits, [(link if i % 3 == 2 else turn)(i) for i in range(gates)])


def measure() -> Iterator[Ratio]:
    first = best_time(lambda: qn.verify(seed=0), 1, time.process_time)
    yield Ratio("a default verify's CPU time, compiling included ÷ 15 s", first / 15, at_most=1)

    small, large = (usage(partial(qn.verify, seed=1, examples=n)) for n in (100, 1000))
    yield from growth("10 times the examples", small, large, 20, 20)

    sizes = {
        "10 times the gates": (layered(10, 2000), layered(10, 20_000), 10),
        "8 times the amplitudes": (layered(16, 200), layered(19, 200), 8),
    }
    for name, (*circuits, factor) in sizes.items():
        small, large = (usage(partial(qn.verify, "jax", circuit)) for circuit in circuits)
        yield from growth(name, small, large, 1.5 * factor, 1.5 * factor)
