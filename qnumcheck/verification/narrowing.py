"""The narrowest width at which a wide circuit still fails."""

from collections.abc import Callable, Iterator

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.modifiers import renumbered, wires_of
from qnumcheck.verification.comparison import Outcome


def narrowest(
    failure: Outcome, first_failing: Callable[[Iterator[Circuit]], Outcome | None]
) -> Outcome:
    """Double the width until it fails, then bisect. Narrow circuits come first, being cheap."""
    passes = 0
    while passes + 1 < (fails := failure.circuit.qubits):
        qubits = min(max(2 * passes, 1), (passes + fails) // 2)
        found = first_failing(_cut_to(failure.circuit, qubits))
        if found is None:
            passes = qubits
        else:
            failure = found
    return failure


def _cut_to(circuit: Circuit, qubits: int) -> Iterator[Circuit]:
    """Leave out idle wires, and then the last or the first wires with all their gates."""
    used = wires_of(circuit.operations)
    idle = sorted(set(range(circuit.qubits)) - set(used))
    for order in (used, used[::-1]):
        yield Circuit(qubits, renumbered(circuit.operations, sorted([*order, *idle][:qubits])))
