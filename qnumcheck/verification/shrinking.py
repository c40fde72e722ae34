"""Cutting a failing circuit down to the few gates that matter.

Hypothesis shrinks a recipe, and cannot take one gate out of the middle of what a seed expands to.
This works on the circuit itself.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

from qnumcheck.circuits import Circuit, Gate, Operation, Repeat
from qnumcheck.circuits.limits import NARROW_QUBITS
from qnumcheck.circuits.modifiers import renumbered, wires_of
from qnumcheck.circuits.repeat import rewritten, written
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.core.wording import counted
from qnumcheck.verification import peers
from qnumcheck.verification.comparison import Outcome
from qnumcheck.verification.narrowing import narrowest

_MOST_ATTEMPTS = 600
_FEW = 12
#: How long gates are taken out of a wide failure, once its narrowest width is known.
WIDE_SECONDS = 20.0


@dataclass(frozen=True)
class AllowedEdits:
    """What shrinking may do beside leaving gates out, without leaving the simulator's domain."""

    qubits: tuple[int, ...] = ()
    gates: tuple[str, ...] = ()


def written_gates(circuit: Circuit) -> int:
    return sum(1 for _ in written(circuit.operations))


def shrunk(failure: Outcome, run: Callable[[Circuit], Outcome], allowed: AllowedEdits) -> Outcome:
    """Return the failure of a smaller circuit that fails in the same way."""
    tried = {failure.circuit}
    is_wide = failure.circuit.qubits > NARROW_QUBITS
    # Processes that run in step must stop in step, so they count attempts and watch no clock.
    is_timed = is_wide and not peers.are_joined()
    most_attempts = _MOST_ATTEMPTS // (10 if is_wide and not is_timed else 1)
    deadline = math.inf

    def is_spent() -> bool:
        return len(tried) > most_attempts or time.monotonic() > deadline

    def first_failing(candidates: Iterator[Circuit], *, always: bool = False) -> Outcome | None:
        for circuit in candidates:
            if is_spent() and not always:
                break
            if circuit in tried:
                continue
            tried.add(circuit)
            try:
                outcome = run(circuit)
            except (UsageError, LimitError):  # The quantity or the simulator does not fit this one.
                continue
            if outcome.status == "failed" and _sort(outcome) == _sort(failure):
                return outcome
        return None

    if is_wide:
        failure = narrowest(failure, partial(first_failing, always=True))
        deadline = time.monotonic() + WIDE_SECONDS if is_timed else math.inf
    while (smaller := first_failing(_simpler(failure.circuit, allowed))) is not None:
        failure = smaller
    if not is_wide:
        return failure
    cut_short = "; shrinking was cut short, so fewer gates may do" * is_spent()
    # With fewer gates, more wires are idle.
    failure = narrowest(failure, partial(first_failing, always=True))
    width = counted(failure.circuit.qubits, "qubit")
    return failure.with_note(f"The narrowest width found to fail is {width}{cut_short}")


def _sort(outcome: Outcome) -> list[str]:
    """The first words of a problem tell one sort of failure from another."""
    return (outcome.problem or "").split()[:4]


def _simpler(circuit: Circuit, allowed: AllowedEdits) -> Iterator[Circuit]:
    for operations in _shorter(circuit.operations):
        yield Circuit(circuit.qubits, operations)
    gates = [gate for gate, _ in written(circuit.operations)]
    if len(gates) > _FEW:
        return
    # A gate may need others only to bring its wires into superposition, which h does sooner.
    choices = [list(pair) for pair in combinations(gates, 2)]
    for gate in gates if "h" in allowed.gates else ():
        for count in range(1, len(gate.wires) + 1):
            for wires in combinations(gate.wires, count):
                choices.append([*(Gate("h", (wire,)) for wire in wires), gate])
    for choice in sorted(choices, key=len):
        if len(choice) < len(gates):
            yield Circuit(circuit.qubits, choice)
    yield from _narrower(circuit, allowed.qubits)
    if allowed.gates:
        yield from _rounder(circuit, gates)


def _shorter(operations: Sequence[Operation]) -> Iterator[list[Operation]]:
    """Leave out halves, quarters and so on; then open, shorten or thin each repeat."""
    length = (len(operations) + 1) // 2
    while length:
        for start in reversed(range(0, len(operations), length)):
            yield [*operations[:start], *operations[start + length :]]
        length //= 2
    for index, repeat in enumerate(operations):
        if isinstance(repeat, Repeat):
            before, after = operations[:index], operations[index + 1 :]
            if repeat.times:
                yield [*before, *repeat.operations, *after]
            for times in dict.fromkeys((2, repeat.times // 8, repeat.times // 2)):
                if 1 < times < repeat.times:
                    yield [*before, Repeat(repeat.operations, times), *after]
            for body in _shorter(repeat.operations):
                yield [*before, Repeat(body, repeat.times), *after]


def _narrower(circuit: Circuit, allowed: Sequence[int]) -> Iterator[Circuit]:
    """Renumber the wires in use from 0, in a circuit as narrow as may be."""
    used = wires_of(circuit.operations)
    moved = renumbered(circuit.operations, used)
    for qubits in allowed:
        if len(used) <= qubits <= circuit.qubits:
            yield Circuit(qubits, moved)


def _rounder(circuit: Circuit, gates: Sequence[Gate]) -> Iterator[Circuit]:
    """Write one angle with fewer digits."""
    for gate in gates:
        for index, angle in enumerate(gate.angles):
            shorter = [0.0, *(float(f"{angle:.{digits}g}") for digits in (1, 2, 3, 5))]
            for rounded in shorter[: shorter.index(angle) if angle in shorter else None]:
                params = [*gate.params[:index], rounded, *gate.params[index + 1 :]]
                change = {gate: Gate(gate.name, gate.wires, params)}
                yield Circuit(
                    circuit.qubits, rewritten(circuit.operations, partial(_swapped, change))
                )


def _swapped(change: dict[Gate, Gate], gate: Gate) -> list[Gate]:
    return [change.get(gate, gate)]
