"""Circuits that chance alone would miss too often: for each gate, and for each size of angle."""

import math
from collections.abc import Iterator

from qnumcheck.circuits import Circuit, Gate, Operation, Repeat
from qnumcheck.circuits.repeat import expanded, size_of
from qnumcheck.strategies.choices import Seeded
from qnumcheck.strategies.family import Family
from qnumcheck.strategies.gate_sets import angle_count, spread, width

# Odd, and prime to the order of every fixed gate, so that a wrong gate does not undo itself.
_REPEATS = 5
_TYPICAL_QUBITS = 3
_TYPICAL_DEPTH = 30


def every_gate(family: Family, seed: int, count: int) -> Iterator[Circuit]:
    """Yield up to ``count`` circuits that between them put each gate on a state that shows it."""
    seeded = Seeded(seed)
    names = sorted(family.gate_set(family.qubits[-1]).names, key=width)
    size = math.ceil(len(names) / count)
    for start in range(0, len(names), size):
        group = names[start : start + size]
        wide_enough = (n for n in family.qubits if n >= max(width(group[-1]), 2))
        gates = family.gate_set(next(wide_enough, family.qubits[-1]))
        operations: list[Operation] = [*spread(seeded, gates)]
        repeats = _REPEATS if len(operations) + _REPEATS * len(group) <= family.depth else 1
        operations += [Repeat([gates.choose(seeded, name)], repeats) for name in group]
        yield _within_depth(family, gates.qubits, operations)


def angle_sweep(family: Family, seed: int, count: int) -> Iterator[Circuit]:
    """Yield up to ``count`` lone rotations, whose angles step through the sizes that go wrong."""
    seeded = Seeded(seed)
    gates = family.gate_set(family.qubits[0])
    rotations = [name for name in ("rx", "ry", "rz", "rxx", "u3", "u") if name in gates.names]
    others = [name for name in gates.names if angle_count(name)]
    if not rotations and not others:
        return
    eps = family.format.eps
    tiny = [eps * 4**step for step in (3, 2, 4, 5, 6)]
    large = [-gates.angles.largest / 2**step for step in (1, 4, 7)]
    near = [(turns * math.pi / 2, 24 * eps * 4**step) for turns in (1, 2) for step in (0, 2)]
    steps = [(0.0, tiny[0]), *((0.0, size) for size in large + tiny[1:]), *near]
    for centre, offset in steps[:count]:
        angle = centre + offset * (1 + seeded.fraction() / 4)
        name = seeded.pick(rotations[:2] or others)
        gate = Gate(name, range(width(name)), [angle, *[0.0] * (angle_count(name) - 1)])
        front = [] if rotations else spread(seeded, gates)
        yield _within_depth(family, gates.qubits, [*front, gate])


def typical(family: Family, seed: int) -> Circuit:
    """Return a short circuit with nothing special about it."""
    seeded = Seeded(seed)
    gates = family.gate_set(min(family.qubits, key=lambda qubits: abs(qubits - _TYPICAL_QUBITS)))
    body = [gates.choose(seeded) for _ in range(_TYPICAL_DEPTH)]
    return _within_depth(family, gates.qubits, [*spread(seeded, gates), *body])


def _within_depth(family: Family, qubits: int, operations: list[Operation]) -> Circuit:
    if size_of(operations) > family.depth:
        return Circuit(qubits, [*expanded(operations)][-family.depth :])
    return Circuit(qubits, operations)
