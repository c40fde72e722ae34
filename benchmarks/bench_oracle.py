"""The oracle against a plain mpmath loop, and its growth with the work."""

import random
from collections.abc import Iterator
from pathlib import Path

import mpmath
import plain_mpmath
from ratios import Ratio, best_time

import qnumcheck as qn
from qnumcheck.oracle import evolution

DNN = Path(__file__).resolve().parents[2] / "shared" / "data" / "qasmbench" / "dnn_n16.qasm"
SLICE = 12


def oracle_time(circuit: qn.Circuit) -> float:
    def cold() -> None:
        evolution._cached_matrix.cache_clear()
        qn.oracle.state(circuit)

    return best_time(cold)


def loop_time_on_a_slice(circuit: qn.Circuit) -> float:
    """Time the loop on gates from all along the circuit, and scale up to the whole."""
    gates = random.Random(0).sample(list(circuit.gates()), SLICE)
    state = list(qn.oracle.state(circuit).to_mpmath())
    with mpmath.workdps(25):
        seconds = best_time(lambda: [plain_mpmath.apply(state, gate) for gate in gates], 1)
    return seconds * circuit.size / SLICE


def measure() -> Iterator[Ratio]:
    if DNN.exists():
        circuit = qn.load(DNN)
        ours, loop = oracle_time(circuit), loop_time_on_a_slice(circuit)
        detail = f"{ours:.2f} s against {loop:.0f} s, scaled from {SLICE} gates"
        yield Ratio("plain mpmath loop ÷ oracle, dnn_n16", loop / ours, at_least=500, detail=detail)
    else:
        print("  dnn_n16 is skipped: the reference data is not in ../shared")

    rng = random.Random(0)
    rotations = [
        qn.Gate(rng.choice(["rx", "ry", "rz"]), (0,), (rng.random(),)) for _ in range(5000)
    ]
    fixed = [qn.Gate(rng.choice(["h", "t", "sx"]), (0,)) for _ in range(5000)]
    for name, gates in (("rotations", rotations), ("fixed gates", fixed)):
        circuit = qn.Circuit(1, gates)
        with mpmath.workdps(25):
            loop = best_time(lambda circuit=circuit: plain_mpmath.state(circuit))
        ratio = oracle_time(circuit) / loop
        yield Ratio(f"oracle ÷ plain mpmath loop, one qubit, 5,000 {name}", ratio, at_most=1.5)
