"""Judging wide results against Aer's own single-threaded run, by CPU time. Allow it 7 GB."""

import random
import time
import tracemalloc
from collections.abc import Iterator

import numpy as np
from ratios import Ratio, best_time

import qnumcheck as qn
from qnumcheck import strategies as qst
from qnumcheck.search import search
from qnumcheck.simulators import aer


def generated(qubits: int) -> qn.Circuit:
    strategy = qst.circuits(qubits=qubits)
    return search(
        strategy, lambda c: c, failed=bool, score=id, examples=1, seed=0, shrinks=0
    ).failure


def scrambled(qubits: int, gates: int) -> qn.Circuit:
    """Rotations and CNOTs on random wires, which leave the oracle no shortcut."""
    rng = random.Random(0)
    operations = [qn.Gate("ry", (wire,), (rng.uniform(1, 2),)) for wire in range(qubits)]
    while len(operations) < gates:
        first, second = rng.sample(range(qubits), 2)
        angles = [rng.uniform(0, 3) for _ in range(3)]
        operations += [qn.Gate("cx", (first, second)), qn.Gate("u3", (first,), angles)]
    return qn.Circuit(qubits, operations)


def against_aer(name: str, circuit: qn.Circuit, at_most: float) -> tuple[Ratio, np.ndarray]:
    started = time.process_time()
    state = aer.run(circuit)
    theirs = time.process_time() - started
    ours = best_time(
        lambda: qn.assert_matches(state, circuit, dtype="complex64"), 1, time.process_time
    )
    detail = f"{ours:.2f} s against {theirs:.2f} s, {circuit.size} gates"
    return Ratio(f"judging ÷ Aer's run, {name}", ours / theirs, None, at_most, detail), state


def measure() -> Iterator[Ratio]:
    aer._backend("statevector", "single")[0].set_options(max_parallel_threads=1)
    assert qn.verify("aer", generated(21))  # Loads everything.

    circuit = scrambled(22, 200)
    ratio, state = against_aer("22 qubits with no structure", circuit, 4)
    yield ratio
    tracemalloc.start()
    qn.assert_matches(state, circuit, dtype="complex64")
    peak = tracemalloc.get_traced_memory()[1] + state.nbytes
    tracemalloc.stop()
    yield Ratio("GB of arrays for that, the result included", peak / 1e9, at_most=0.7)

    for qubits in (22, 28):
        circuit = generated(qubits)
        ratio, state = against_aer(f"{qubits} generated qubits", circuit, 1)
        yield ratio
    state[2**27 + 2**24 : 2**27 + 2**25] *= -1
    error = qn.verify(lambda _: state, circuit, dtype="complex64").ratio
    yield Ratio("error ÷ budget there, with a wrong sign past index 2²⁷", error, at_least=1)
