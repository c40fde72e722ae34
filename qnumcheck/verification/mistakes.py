"""Common mistakes, each told by making it on purpose and seeing whether the result then matches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qnumcheck.circuits import Circuit, Gate
from qnumcheck.circuits.quantity import QUANTITIES, Quantity
from qnumcheck.circuits.repeat import rewritten
from qnumcheck.core.formats import BFLOAT16, FLOAT16, Format
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.dtypes import rounded
from qnumcheck.verification.comparison import Comparison, Outcome
from qnumcheck.verification.values import Array

#: How far a result lies from what a mistake would give. Infinite where the mistake cannot be made.
Misfit = Callable[[Outcome, Comparison], float]

_TINY = 1e-3
# Up to these sizes, each guess is worth another run of the oracle.
_MOST_WORK = 1 << 26
_MOST_GATES = 20_000
# The most likely that a fit may be for an error of the same size in a random direction.
_CHANCE = 0.01


def _is_not_round(value: Array) -> bool:
    """Many a fault gives 0, 1 or √½, so those fit by chance however closely they do."""
    with np.errstate(all="ignore"):
        sixteenths = 16 * np.square([value.real, value.imag])
        return not np.all(np.abs(sixteenths - np.rint(sixteenths)) < 1e-5)


def _is_superposition(value: Array) -> bool:
    """Any wrong angle leaves a lone amplitude right but for its phase."""
    return int(np.sum(np.abs(value) > _TINY)) > 1


def _is_any(value: Array) -> bool:
    return True


@dataclass(frozen=True)
class Mistake:
    """The result matches ``when`` something is done."""

    when: str
    cure: str
    misfit: Misfit
    is_local: bool = False
    """True if it depends on a threshold, and so need account only for the smallest failure."""
    can_tell: Callable[[Array], bool] = _is_not_round
    """Whether a result that fits is any sign of it."""
    hazard: str | None = None

    def explains(self, witnesses: Sequence[Outcome], comparison: Comparison) -> bool:
        """Tell whether it fits every witness, and one of them too well for chance."""
        if self.is_local:
            if len(witnesses) > 2 and not witnesses[-1].ok:
                return False
            witnesses = witnesses[:1]
        is_telling = False
        for witness in witnesses:
            if not (misfit := self.misfit(witness, comparison)) <= witness.budget:
                return False
            value = np.asarray(witness.value)
            if not witness.ok and self.can_tell(value):
                is_telling |= misfit <= witness.error * _CHANCE ** (1 / min(value.size, 4))
        return is_telling


def is_small(circuit: Circuit) -> bool:
    return circuit.size <= _MOST_GATES and circuit.size << circuit.qubits <= _MOST_WORK


def _misfit(value: Array | None, circuit: Circuit, comparison: Comparison) -> float:
    return comparison.error(np.asarray(value), comparison.exact(circuit))


def _with_gates(change: Callable[[Gate], Sequence[Gate]], reverse: bool = False) -> Misfit:
    def misfit(outcome: Outcome, comparison: Comparison) -> float:
        circuit = outcome.circuit
        # A changed circuit has other angles, so its gradient is another quantity.
        if comparison.quantity.name == "gradient" or not is_small(circuit):
            return math.inf
        changed = Circuit(circuit.qubits, rewritten(circuit.operations, change, reverse=reverse))
        return _misfit(outcome.value, changed, comparison)

    return misfit


def _with_matrices(change: Callable[[Array], Array]) -> Misfit:
    return _with_gates(
        lambda g: [g if g.is_channel else Gate.from_matrix(change(g.matrix()), g.wires)]
    )


def _with_angles_in(half: Format) -> Misfit:
    def change(gate: Gate) -> list[Gate]:
        angles = rounded(np.array(gate.angles), half)
        is_finite = gate.angles and np.isfinite(angles).all()
        return [Gate(gate.name, gate.wires, angles) if is_finite else gate]

    return _with_gates(change)


def _with_terms(change: Callable[[float, str], tuple[float, str]]) -> Misfit:
    def misfit(outcome: Outcome, comparison: Comparison) -> float:
        asked, circuit = comparison.quantity, outcome.circuit
        if QUANTITIES[asked.name] != "observable" or not is_small(circuit):
            return math.inf
        terms = [change(*term) for term in asked.observable(circuit).terms]
        changed = replace(comparison, quantity=Quantity(asked.name, terms))
        return _misfit(outcome.value, circuit, changed)

    return misfit


def _wires_reversed(outcome: Outcome, comparison: Comparison) -> float:
    value = comparison.wires_reversed(np.asarray(outcome.value))
    return _misfit(value, outcome.circuit, comparison)


def _up_to_phase(outcome: Outcome, comparison: Comparison) -> float:
    return _misfit(outcome.value, outcome.circuit, replace(comparison, up_to_phase=True))


def _normalised(outcome: Outcome, comparison: Comparison) -> float:
    value = np.asarray(outcome.value)
    with np.errstate(over="ignore"):
        norm = float(np.linalg.norm(value))
    is_scalable = comparison.quantity.name == "state" and 0 < norm < math.inf
    return _misfit(value / norm, outcome.circuit, comparison) if is_scalable else math.inf


def _unless_tiny(gate: Gate) -> list[Gate]:
    if not gate.angles:
        return [gate]
    return [Gate(gate.name, gate.wires, [0.0 if abs(t) < _TINY else t for t in gate.angles])]


_SIGNS = "Check the signs in the matrices, and which of their axes meets the state."

MISTAKES = (
    Mistake(
        "with the wires reversed",
        'Wire 0 is the most significant bit under bit_order="big", the default, and the least '
        'under bit_order="little" (--bit-order little), as in Qiskit.',
        _wires_reversed,
        can_tell=_is_any,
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
        can_tell=_is_superposition,
    ),
    Mistake(
        "with the wires of each gate reversed",
        "A gate's first wire is the most significant bit of its matrix.",
        _with_gates(lambda gate: [Gate(gate.name, gate.wires[::-1], gate.params)]),
    ),
    Mistake("with the gates conjugated", _SIGNS, _with_matrices(np.conj)),
    Mistake("with the gates transposed", _SIGNS, _with_matrices(np.transpose)),
    Mistake(
        "with the observable reversed",
        'The first letter of a Pauli string acts on wire 0. In Qiskit the last does: "ZI" there is '
        '"IZ" here.',
        _with_terms(lambda weight, paulis: (weight, paulis[::-1])),
    ),
    Mistake(
        "with the observable's identity term left out",
        "Add the weight of the term that is all I: it needs no measurement, but it counts.",
        _with_terms(lambda weight, paulis: (weight * bool(paulis.strip("I")), paulis)),
    ),
    *(
        Mistake(
            f"with the angles rounded to {half}",
            HAZARDS["half-precision-circuit"].cure,
            _with_angles_in(half),
            hazard="half-precision-circuit",
        )
        for half in (FLOAT16, BFLOAT16)
    ),
    Mistake(
        "with the tiny rotations left out",
        "Do not skip or round small angles: many of them add up.",
        _with_gates(_unless_tiny),
        is_local=True,
        can_tell=_is_any,
    ),
)
# Plain rounding of a small circuit can look like this one, so it is tried after those causes.
NOT_UNITARY = Mistake(
    "once it is normalised",
    "A gate's matrix is not unitary: look for a truncated constant such as 0.7071. "
    + HAZARDS["truncated-constant"].cure,
    _normalised,
    can_tell=_is_any,
    hazard="truncated-constant",
)
