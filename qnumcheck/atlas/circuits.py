"""The circuits that the atlas runs.

JAX compiles once for each width of state and each name of a gate with angles, in each arithmetic.
So nearly all have four wires, as a density matrix of two has, and they share a few names.
"""

import math
from itertools import cycle, islice

import numpy as np

from qnumcheck.circuits import Circuit, Gate, Repeat
from qnumcheck.circuits.table import GATES

QUBITS = 4
NOISY_QUBITS = 2


def call(gate: Gate) -> str:
    """Write a gate as OpenQASM does, without its wires."""
    return f"{gate.name}({', '.join(map(repr, gate.params))})" if gate.params else gate.name


def drawn(name: str, seed: int) -> Gate:
    """Return a gate on the leading wires, with angles from −π to π."""
    kind = GATES[name]
    return Gate(name, range(kind.wires), _random_angles(seed, len(kind.scales)))


def on_spread_state(gate: Gate) -> Circuit:
    """Apply a gate to a state of unequal complex amplitudes, which is made without any angle."""
    qubits = max(QUBITS, len(gate.wires))
    spread = [Gate(name, (wire,)) for wire in range(qubits) for name in ("h", "t")]
    return Circuit(qubits, [*spread, Gate("h", (0,)), gate])


def lone_rx(theta: float, qubits: int = QUBITS) -> Circuit:
    return Circuit(qubits, [Gate("rx", (0,), (theta,))])


def repeated_rx(theta: float, times: int) -> Circuit:
    return Circuit(QUBITS, [Repeat([Gate("rx", (0,), (theta,))], times)])


def layers(qubits: int, gates: int, seed: int) -> Circuit:
    """Alternate RX on each wire with RZZ on each pair of neighbours, all at random angles."""
    layer: list[tuple[str, tuple[int, ...]]] = [("rx", (wire,)) for wire in range(qubits)]
    layer += [("rzz", (wire, wire + 1)) for wire in range(qubits - 1)]
    placed = zip(islice(cycle(layer), gates), _random_angles(seed, gates), strict=True)
    return Circuit(qubits, [Gate(name, wires, (angle,)) for (name, wires), angle in placed])


def ansatz(seed: int) -> Circuit:
    """Return a trainable circuit: six RX, with fixed gates between them."""
    first, second = np.split(np.array(_random_angles(seed, 6)), [QUBITS])
    gates = [Gate("rx", (wire,), (angle,)) for wire, angle in enumerate(first)]
    gates += [Gate("cx", (wire, wire + 1)) for wire in range(QUBITS - 1)]
    gates += [Gate("t", (0,)), Gate("h", (1,))]
    gates += [Gate("rx", (wire,), (angle,)) for wire, angle in enumerate(second)]
    return Circuit(QUBITS, gates)


def noisy(channel: str, probability: float, seed: int = 0, times: int = 1) -> Circuit:
    """Put an entangled pair through a channel on each of its wires."""
    noise = [Gate(channel, (wire,), (probability,)) for wire in range(NOISY_QUBITS)]
    return Circuit(NOISY_QUBITS, [*_entangler(seed), Repeat(noise, times)])


def purification(p: float, seed: int) -> Circuit:
    """Leave wires 0 and 1 of a pure state in (1−p)|v⟩⟨v| + p·I/4, for a random v."""
    # Wires 2 and 3 take the eigenvalues 1 − 3p/4, p/4, p/4 and p/4 as their probabilities.
    first = 2 * math.asin(math.sqrt(p / 2))
    second = 2 * math.asin(math.sqrt(p / 4 / (1 - p / 2)))
    weights = [
        Gate("rx", (2,), (first,)),
        Gate("rx", (3,), (second,)),
        Gate("crx", (2, 3), (math.pi / 2 - second,)),
    ]
    return Circuit(QUBITS, [*weights, Gate("cx", (2, 0)), Gate("cx", (3, 1)), *_entangler(seed)])


def _entangler(seed: int) -> list[Gate]:
    angles = _random_angles(seed, 9)
    turns = [Gate("u3", (i % 2,), angles[3 * i : 3 * i + 3]) for i in range(3)]
    return [*turns[:2], Gate("cx", (0, 1)), turns[2]]


def _random_angles(seed: int, count: int) -> list[float]:
    """Draw angles that are short to print, and that no binary format holds exactly."""
    return [
        round(x, 4) for x in np.random.default_rng(seed).uniform(-math.pi, math.pi, count).tolist()
    ]
