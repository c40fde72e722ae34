"""Pauli observables of an exact state or density matrix."""

import math
from collections.abc import Sequence
from typing import Any

from qnumcheck.circuits import Gate
from qnumcheck.exact import Fixed, mp_context
from qnumcheck.oracle.evolution import Evolution
from qnumcheck.oracle.steps import apply, fused, identity


def costate(
    evolution: Evolution, final: Fixed, terms: Sequence[tuple[Any, str]]
) -> tuple[Fixed, int]:
    """Return ``column, exponent`` such that ⟨O⟩ = 2**exponent · Re ⟨column, final⟩.

    The column is Oψ for a state and O itself for a density matrix, scaled to a norm below 1.
    """
    qubits, bits = evolution.circuit.qubits, evolution.bits
    exponent = math.frexp(sum(abs(float(weight)) for weight, _ in terms))[1]
    operand = final
    if evolution.circuit.is_noisy:
        operand = identity(qubits, bits).reshape(-1, 1)
        exponent += 2 * qubits
    total = Fixed.zeros(final.shape, bits)
    for weight, paulis in terms:
        gates = [Gate(p.lower(), (wire,)) for wire, p in enumerate(paulis) if p != "I"]
        steps = fused((evolution.gate_steps(gate)[0] for gate in gates), 4)
        factor = Fixed.from_mpmath([[mp_context(bits).ldexp(weight, -exponent)]], bits)
        total += factor * apply(steps, operand, evolution.wires)
    return total, exponent


def inner(left: Fixed, right: Fixed) -> Fixed:
    """Return the sum of ``conj(left) * right`` as a scalar."""
    return (left.conj().reshape(1, -1) @ right.reshape(-1, 1))[0, 0]
