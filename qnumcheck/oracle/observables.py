"""Pauli observables and partial traces of an exact state or density matrix."""

import math

import numpy as np

from qnumcheck.circuits import Gate
from qnumcheck.circuits.observable import Observable
from qnumcheck.exact import Fixed
from qnumcheck.oracle.evolution import Evolution
from qnumcheck.oracle.steps import Wires, apply, fused, gathered, identity


def costate(evolution: Evolution, final: Fixed, observable: Observable) -> tuple[Fixed, int]:
    """Return ``column, exponent`` such that ⟨O⟩ = 2**exponent · Re ⟨column, final⟩.

    The column is Oψ for a state and O itself for a density matrix, scaled to a norm below 1.
    """
    qubits, bits = evolution.circuit.qubits, evolution.bits
    exponent = math.frexp(observable.weight)[1]
    operand = final
    if evolution.circuit.is_noisy:
        operand = identity(qubits, bits).reshape(-1, 1)
        exponent += 2 * qubits
    total = Fixed.zeros(final.shape, bits)
    for weight, paulis in observable.terms:
        gates = [Gate(p.lower(), (wire,)) for wire, p in enumerate(paulis) if p != "I"]
        steps = fused((evolution.gate_steps(gate)[0] for gate in gates), 4)
        factor = Fixed.from_floats([[math.ldexp(weight, -exponent)]], bits)
        total += factor * apply(steps, operand, evolution.wires)
    return total, exponent


def inner(left: Fixed, right: Fixed) -> Fixed:
    """Return the sum of ``conj(left) * right`` as a scalar."""
    return (left.conj().reshape(1, -1) @ right.reshape(-1, 1))[0, 0]


def reduced(evolution: Evolution, final: Fixed, wires: Wires) -> Fixed:
    """Return the density matrix of ``wires``, in their order."""
    front = gathered(final, evolution.wires, evolution.doubled(wires))
    if not evolution.circuit.is_noisy:
        return front @ front.adjoint
    size, traced = 1 << len(wires), 1 << (evolution.circuit.qubits - len(wires))
    return front[:, :: traced + 1].sum(1).reshape(size, size)


def marginal(evolution: Evolution, final: Fixed, wires: Wires) -> Fixed:
    """Return the probabilities of the outcomes on ``wires``."""
    qubits = evolution.circuit.qubits
    diagonal = final[:: (1 << qubits) + 1] if evolution.circuit.is_noisy else final * final.conj()
    probabilities = gathered(diagonal.real, tuple(range(qubits)), wires).sum(1)
    # A probability of zero may have come out one last place below it.
    probabilities.limbs[:, np.signbit(probabilities.to_numpy())] = 0
    return probabilities
