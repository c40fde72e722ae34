"""The part of a circuit that some wires depend on, and the groups of wires that never meet."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from qnumcheck.circuits import Circuit, Gate, Operation, Repeat
from qnumcheck.circuits.gate import UNITARY, departure
from qnumcheck.circuits.limits import MAX_STATE_QUBITS
from qnumcheck.circuits.modifiers import renumbered, wires_of
from qnumcheck.circuits.repeat import is_written_longer, tally
from qnumcheck.oracle.steps import Wires

# A state of this few wires is computed sooner than its circuit is taken apart.
FEW_WIRES = 12
_MOST_WRITTEN = 1_000_000
# What rounding a unitary matrix of up to 1,024 rows to double precision leaves of U·U† - I.
_ROUNDED_UNITARY = 1e-14


@dataclass(frozen=True)
class Group:
    """Some wires of a circuit, with all that acts on them. ``circuit`` numbers them from 0."""

    wires: Wires
    operations: Sequence[Operation]
    circuit: Circuit

    @cached_property
    def places(self) -> dict[int, int]:
        return {wire: place for place, wire in enumerate(self.wires)}

    def own(self, wires: Iterable[int]) -> Wires:
        """Return those of the wires that are in the group, by their numbers in it."""
        return tuple(self.places[wire] for wire in wires if wire in self.places)


def whole(circuit: Circuit) -> Group:
    return Group(tuple(range(circuit.qubits)), circuit.operations, circuit)


def is_kept_whole(circuit: Circuit) -> bool:
    """Say whether a circuit is too narrow, or too long, for taking it apart to pay."""
    return circuit.state_wires <= FEW_WIRES or is_written_longer(circuit.operations, _MOST_WRITTEN)


def light_cone(circuit: Circuit, wires: Iterable[int]) -> list[Operation]:
    """Return the operations that can affect what is measured on some wires."""
    live = set(wires)

    def is_needed(gate: Gate) -> bool:
        if not live.isdisjoint(gate.wires):
            return True
        if gate.name != UNITARY:
            return False
        # A given matrix is not quite unitary, and so scales the rest of the state.
        return circuit.qubits <= MAX_STATE_QUBITS or departure(gate.matrix()) > _ROUNDED_UNITARY

    def backwards(operations: Sequence[Operation]) -> list[Operation]:
        kept: list[Operation] = []
        for operation in reversed(operations):
            if isinstance(operation, Gate):
                if is_needed(operation):
                    live.update(operation.wires)
                    kept.append(operation)
                continue
            for times in range(operation.times, 0, -1):
                before = len(live)
                body = backwards(operation.operations)
                if len(live) == before and times > 1:  # All the earlier rounds are like this one.
                    kept += [Repeat(body[::-1], times)] if body else []
                    break
                kept += body
        return kept

    return backwards(circuit.operations)[::-1]


def separated(operations: Sequence[Operation], wires: Iterable[int]) -> list[Group]:
    """Split the operations' wires, and ``wires``, into groups. Idle wires share the last group."""
    members = {wire: [wire] for wire in wires_of(operations)}
    for gate in tally(operations):
        for wire in gate.wires[1:]:
            smaller, larger = sorted((members[wire], members[gate.wires[0]]), key=len)
            if smaller is not larger:
                larger += smaller
                members.update(dict.fromkeys(smaller, larger))
    sets = {group[0]: tuple(sorted(group)) for wire, group in members.items() if wire == group[0]}
    if idle := tuple(sorted(set(wires) - members.keys())):
        sets[idle[0]] = idle

    def dealt(items: Sequence[Operation]) -> dict[int, list[Operation]]:
        shares: dict[int, list[Operation]] = defaultdict(list)
        for item in items:
            if isinstance(item, Gate):
                shares[members[item.wires[0]][0] if item.wires else min(sets)].append(item)
            else:
                for key, body in dealt(item.operations).items():
                    shares[key].append(Repeat(body, item.times))
        return shares

    shares = dealt(operations)
    return [
        Group(own, shares[key], Circuit(len(own), renumbered(shares[key], own)))
        for key, own in sets.items()
    ]
