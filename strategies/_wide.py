"""Wide circuits whose answer is known by construction.

Any gates act on small groups of wires. Diagonal and permutation gates then link each group to the
next, which leaves a dense and entangled state whose every amplitude is a product of few numbers.
Only a few gates span the whole width, so that a tensor network can run the circuit too.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from qnumcheck.circuits import Gate, Operation
from qnumcheck.strategies.choices import Drawn, Seeded
from qnumcheck.strategies.gate_sets import GateSet, spread, width

_LINKS = ("cx", "cy", "cz", "cp", "cu1", "crz", "rzz", "swap", "ccx", "cswap")
# Wires are shuffled within stretches of this many before they are dealt into groups.
_STRETCH = 6
_GROUP_SIZES = (2, 3, 3, 4)
# Only a tensor network runs a wider circuit, and closing the ring would widen its every bond.
_WIDEST_RING = 40


def wide(drawn: Drawn, gates: GateSet, depth: int) -> list[Operation]:
    seeded = Seeded(drawn.fraction())
    gates_for_each_wire = seeded.pick((1, 1, 2, 3))
    # If the depth cannot fill the width, a run of the wires is used and the others stay idle.
    used = min(gates.qubits, max(2 * depth // (2 * gates_for_each_wire + 3), 1))
    first = seeded.pick(range(gates.qubits - used + 1))
    groups = list(_groups(seeded, _scattered(seeded, gates.qubits)[first : first + used], gates))
    front = spread(seeded, gates)
    operations: list[Operation] = [front[wire] for group in groups for wire in group if front]
    for group in groups:
        if (own := GateSet.fitting(gates.names, len(group), gates.angles)).names:
            operations += [
                _gate(seeded, own, group) for _ in range(gates_for_each_wire * len(group))
            ]
    is_ring = len(groups) > 2 and gates.qubits <= _WIDEST_RING
    chain = [*groups, groups[0]] if is_ring else groups
    return operations + list(_links(seeded, gates.only(_LINKS.__contains__), chain))


def _scattered(seeded: Seeded, qubits: int) -> list[int]:
    """Shuffle the wires locally, and let two from anywhere change places."""
    stretches = (range(qubits)[start : start + _STRETCH] for start in range(0, qubits, _STRETCH))
    wires = [wire for stretch in stretches for wire in seeded.shuffled(stretch)]
    first, second = seeded.pick(range(qubits)), seeded.pick(range(qubits))
    wires[first], wires[second] = wires[second], wires[first]
    return wires


def _groups(seeded: Seeded, wires: Sequence[int], gates: GateSet) -> Iterator[list[int]]:
    sizes = (*_GROUP_SIZES, max(2, *map(width, gates.names)))
    remaining = iter(wires)
    while group := list(islice(remaining, seeded.pick(sizes))):
        yield group


def _gate(seeded: Seeded, gates: GateSet, wires: Sequence[int]) -> Gate:
    name = seeded.pick(gates.names)
    return gates.choose(seeded, name, seeded.shuffled(wires)[: width(name)])


def _links(seeded: Seeded, links: GateSet, groups: Sequence[list[int]]) -> Iterator[Gate]:
    """Join each group to the next. No wire is in two links, so each light cone stays narrow."""
    for left, right in pairwise(groups):
        # A group's first wire is for the link before it, and the others for the link after it.
        wires = [right[0], *left[:0:-1]]
        if (own := GateSet.fitting(links.names, len(wires), links.angles)).names:
            name = seeded.pick(own.names)
            yield own.choose(seeded, name, seeded.shuffled(wires[: width(name)]))
