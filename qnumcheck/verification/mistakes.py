"""Common mistakes, each told by making it on purpose and seeing whether the result then matches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qnumcheck.circuits import Circuit, Gate
from qnumcheck.circuits.repeat import rewritten
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.verification.comparison import Comparison, Outcome
from qnumcheck.verification.values import Array

Test = Callable[[Outcome, Comparison], bool]

_TINY = 1e-3
# Up to these sizes, each guess is worth another run of the oracle.
_MOST_WORK = 1 << 26
_MOST_GATES = 20_000


@dataclass(frozen=True)
class Mistake:
    """The result matches ``when`` something is done. ``explains`` tries that on one outcome."""

    when: str
    cure: str
    explains: Test
    is_local: bool = False
    """True if it depends on a threshold, and so need account only for the smallest failure."""
    hazard: str | None = None


def is_small(circuit: Circuit) -> bool:
    return circuit.size <= _MOST_GATES and circuit.size << circuit.qubits <= _MOST_WORK


def _fits(value: Array, circuit: Circuit, outcome: Outcome, comparison: Comparison) -> bool:
    return comparison.error(value, comparison.exact(circuit)) <= outcome.budget


def _with_gates(change: Callable[[Gate], Sequence[Gate]], reverse: bool = False) -> Test:
    def explains(outcome: Outcome, comparison: Comparison) -> bool:
        circuit = outcome.circuit
        # A changed circuit has other angles, so its gradient is another quantity.
        if comparison.quantity.name == "gradient" or not is_small(circuit):
            return False
        changed = Circuit(circuit.qubits, rewritten(circuit.operations, change, reverse=reverse))
        return _fits(np.asarray(outcome.value), changed, outcome, comparison)

    return explains


def _with_matrices(change: Callable[[Array], Array]) -> Test:
    return _with_gates(
        lambda g: [g if g.is_channel else Gate.from_matrix(change(g.matrix()), g.wires)]
    )


def _wires_reversed(outcome: Outcome, comparison: Comparison) -> bool:
    value = comparison.wires_reversed(np.asarray(outcome.value))
    return _fits(value, outcome.circuit, outcome, comparison)


def _up_to_phase(outcome: Outcome, comparison: Comparison) -> bool:
    lenient = replace(comparison, up_to_phase=True)
    return _fits(np.asarray(outcome.value), outcome.circuit, outcome, lenient)


def _normalised(outcome: Outcome, comparison: Comparison) -> bool:
    value = np.asarray(outcome.value)
    with np.errstate(over="ignore"):
        norm = float(np.linalg.norm(value))
    is_scalable = comparison.quantity.name == "state" and 0 < norm < math.inf
    return is_scalable and _fits(value / norm, outcome.circuit, outcome, comparison)


def _unless_tiny(gate: Gate) -> list[Gate]:
    return [] if gate.angles and max(map(abs, gate.angles)) < _TINY else [gate]


_SIGNS = "Check the signs in the matrices, and which of their axes meets the state."

MISTAKES = (
    Mistake(
        "with the wires reversed",
        'Wire 0 is the most significant bit under bit_order="big", the default, and the least '
        'under bit_order="little" (--bit-order little), as in Qiskit.',
        _wires_reversed,
    ),
    Mistake(
        "with the gate order reversed",
        "The first gate acts first, so its matrix is the rightmost of the product.",
        _with_gates(lambda gate: [gate], reverse=True),
    ),
    Mistake(
        "up to a global phase",
        "Pass up_to_phase=True (--up-to-phase) if the phase does not matter to you.",
        _up_to_phase,
    ),
    Mistake(
        "with the wires of each gate reversed",
        "A gate's first wire is the most significant bit of its matrix.",
        _with_gates(lambda gate: [Gate(gate.name, gate.wires[::-1], gate.params)]),
    ),
    Mistake("with the gates conjugated", _SIGNS, _with_matrices(np.conj)),
    Mistake("with the gates transposed", _SIGNS, _with_matrices(np.transpose)),
    Mistake(
        "with the tiny rotations left out",
        "Do not skip or round small angles: many of them add up.",
        _with_gates(_unless_tiny),
        is_local=True,
    ),
)
# Plain rounding of a small circuit can look like this one, so it is tried after those causes.
NOT_UNITARY = Mistake(
    "once it is normalised",
    "A gate's matrix is not unitary: look for a truncated constant such as 0.7071. "
    + HAZARDS["truncated-constant"].cure,
    _normalised,
    hazard="truncated-constant",
)
