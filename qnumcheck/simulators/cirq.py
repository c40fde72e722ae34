"""Cirq's ``Simulator``, or with noise its ``DensityMatrixSimulator``."""

import cmath
import math
from collections.abc import Callable, Sequence
from typing import Any

import cirq
import numpy as np
from numpy.typing import DTypeLike

from qnumcheck.circuits import Circuit, Gate
from qnumcheck.circuits.modifiers import split_controls
from qnumcheck.circuits.observable import ObservableLike, as_observable
from qnumcheck.circuits.repeat import expanded, rewritten


def _phase(angle: float) -> Any:
    return cirq.Z ** (angle / math.pi)


def _u3(theta: float, phi: float, lam: float) -> list[Any]:
    # Cirq's own QasmUGate has another global phase, which a control would turn into an error.
    return [_phase(lam), cirq.ry(theta), _phase(phi)]


_GATES: dict[str, Callable[..., list[Any]]] = {
    "id": lambda: [cirq.I],
    "u0": lambda idle: [cirq.I],
    "x": lambda: [cirq.X],
    "y": lambda: [cirq.Y],
    "z": lambda: [cirq.Z],
    "h": lambda: [cirq.H],
    "s": lambda: [cirq.S],
    "sdg": lambda: [cirq.S**-1],
    "t": lambda: [cirq.T],
    "tdg": lambda: [cirq.T**-1],
    "sx": lambda: [cirq.X**0.5],
    "sxdg": lambda: [cirq.X**-0.5],
    "rx": lambda angle: [cirq.rx(angle)],
    "ry": lambda angle: [cirq.ry(angle)],
    "rz": lambda angle: [cirq.rz(angle)],
    "p": lambda angle: [_phase(angle)],
    "u1": lambda angle: [_phase(angle)],
    "u2": lambda phi, lam: _u3(math.pi / 2, phi, lam),
    "u3": _u3,
    "u": _u3,
    "swap": lambda: [cirq.SWAP],
    "rxx": lambda angle: [cirq.XXPowGate(exponent=angle / math.pi, global_shift=-0.5)],
    "rzz": lambda angle: [cirq.ZZPowGate(exponent=angle / math.pi, global_shift=-0.5)],
    "ryy": lambda angle: [cirq.YYPowGate(exponent=angle / math.pi, global_shift=-0.5)],
    "iswap": lambda: [cirq.ISWAP],
    "gphase": lambda angle: [cirq.GlobalPhaseGate(cmath.exp(1j * angle))],
    "depolarizing": lambda p: [cirq.depolarize(p)],
    "bit_flip": lambda p: [cirq.bit_flip(p)],
    "phase_flip": lambda p: [cirq.phase_flip(p)],
    "amplitude_damping": lambda p: [cirq.amplitude_damp(p)],
    "phase_damping": lambda p: [cirq.phase_damp(p)],
}


def run(
    circuit: Circuit,
    *,
    dtype: DTypeLike = np.complex64,
    quantity: str = "state",
    observable: ObservableLike = "",
    wires: Sequence[int] = (),
) -> Any:
    """Compute a quantity of a circuit."""
    qubits = cirq.LineQubit.range(circuit.qubits)
    program = cirq.Circuit(expanded(rewritten(circuit.operations, _operations)))
    engine = cirq.DensityMatrixSimulator if circuit.is_noisy else cirq.Simulator
    result = engine(dtype=np.dtype(dtype).type).simulate(program, qubit_order=qubits)
    final = result.final_density_matrix if circuit.is_noisy else result.final_state_vector
    if quantity == "state":
        return final
    if quantity == "expectation":
        return _expectation(final, observable, qubits)
    kept = list(wires or range(circuit.qubits))
    if circuit.is_noisy:
        traced = cirq.partial_trace(final.reshape((2,) * 2 * circuit.qubits), kept)
        density = traced.reshape(1 << len(kept), -1)
    elif quantity == "probabilities":
        shaped = cirq.state_vector_to_probabilities(final).reshape((2,) * circuit.qubits)
        return np.moveaxis(shaped, kept, range(len(kept))).reshape(1 << len(kept), -1).sum(1)
    else:
        density = cirq.density_matrix_from_state_vector(final, kept)
    if quantity == "entropy":
        return cirq.von_neumann_entropy(density, validate=False)
    return density.diagonal().real if quantity == "probabilities" else density


def fidelity(rho: Any, sigma: Any) -> Any:
    return cirq.fidelity(rho, sigma, qid_shape=(len(rho),), validate=False)


def _operations(gate: Gate) -> list[Any]:
    return [
        native.on(*map(cirq.LineQubit, base.wires)).controlled_by(*map(cirq.LineQubit, controls))
        for controls, base in split_controls(gate)
        for native in _native(base)
    ]


def _native(gate: Gate) -> list[Any]:
    if gate.name not in _GATES:
        return [cirq.MatrixGate(gate.matrix(), unitary_check=False)]
    return _GATES[gate.name](*gate.params)


def _expectation(final: Any, observable: ObservableLike, qubits: Sequence[Any]) -> Any:
    index = {qubit: wire for wire, qubit in enumerate(qubits)}
    total = 0
    for weight, paulis in as_observable(observable).terms:
        string = cirq.DensePauliString(paulis, coefficient=weight).on(*qubits)
        is_mixed = final.ndim == 2
        measure = (
            string.expectation_from_density_matrix
            if is_mixed
            else string.expectation_from_state_vector
        )
        total += measure(final, index, check_preconditions=False)
    return np.real(total)
