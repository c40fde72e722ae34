"""Qiskit Aer. The circuit is not transpiled, since the transpiler drops and merges rotations."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from qiskit import QuantumCircuit
from qiskit.circuit.library import (
    HamiltonianGate,
    MCXGate,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.quantum_info import Kraus, SparsePauliOp, state_fidelity
from qiskit_aer import AerSimulator
from scipy.special import entr

from qnumcheck.circuits import Circuit, Gate
from qnumcheck.circuits.limits import MAX_STATE_QUBITS
from qnumcheck.circuits.observable import ObservableLike, as_observable
from qnumcheck.circuits.repeat import expanded, rewritten
from qnumcheck.simulators.spec import check_held

_STANDARD = get_standard_gate_name_mapping()
_CHAIN = "matrix_product_state"


def run(
    circuit: Circuit,
    *,
    dtype: DTypeLike = np.complex64,
    quantity: str = "state",
    observable: ObservableLike = "",
    wires: Sequence[int] = (),
    indices: Sequence[int] = (),
    method: str | None = None,
) -> Any:
    """Compute a quantity of a circuit. Aer returns double precision whatever it computed in."""
    precision = "single" if dtype == np.complex64 else "double"
    if circuit.is_noisy or quantity == "state":
        check_held(circuit, "aer")
    is_held = quantity == "state" or circuit.qubits <= MAX_STATE_QUBITS
    method = (
        "density_matrix" if circuit.is_noisy else method or ("statevector" if is_held else _CHAIN)
    )
    backend, native = _backend(method, precision)
    program = QuantumCircuit(circuit.qubits)
    # Wire 0 goes on the last qubit, which is Qiskit's most significant.
    qubits = program.qubits[::-1]
    steps = rewritten(circuit.operations, lambda gate: [_instruction(gate, native)])
    for instruction, on in expanded(steps):
        program.append(instruction, [qubits[wire] for wire in on], copy=False)
    kept = [qubits[wire] for wire in reversed(wires or range(circuit.qubits))]
    if quantity == "state":
        program.save_statevector("result")
    elif quantity == "amplitudes" and method == _CHAIN:  # Aer's indices end at 64 bits.
        program.save_matrix_product_state("result")
    elif quantity == "amplitudes":
        program.save_amplitudes(list(indices), "result")
    elif quantity == "probabilities":
        program.save_probabilities(kept, "result")
    elif quantity == "expectation":
        weights, strings = zip(*as_observable(observable).terms, strict=True)
        program.save_expectation_value(SparsePauliOp(strings, weights), program.qubits, "result")
    else:
        program.save_density_matrix(kept, "result")
    result = backend.run(program, shots=1).result().data()["result"]
    if quantity == "amplitudes" and method == _CHAIN:
        return np.array([_amplitude(result[0], result[1], index) for index in indices])
    if quantity != "entropy":
        return np.asarray(result)
    # Qiskit's own entropy() refuses a state whose trace has drifted from 1, as in single precision.
    return entr(np.maximum(np.linalg.eigvalsh(result), 0)).sum() / np.log(2)


run_matrix_product_state = partial(run, method=_CHAIN)


def fidelity(rho: Any, sigma: Any) -> Any:
    return state_fidelity(rho, sigma, validate=False)


def expm(exponent: Any) -> Any:
    return HamiltonianGate(1j * exponent, 1).to_matrix()


@cache
def _backend(method: str, precision: str) -> tuple[Any, frozenset[str]]:
    backend = AerSimulator(method=method, precision=precision)
    return backend, frozenset(backend.configuration().basis_gates)


def _amplitude(sites: Sequence[Any], bonds: Sequence[Any], index: int) -> Any:
    row = np.ones(1)
    for qubit, (site, bond) in enumerate(zip(sites, [*bonds, 1], strict=True)):
        row = row @ site[index >> qubit & 1] * bond
    return row[0]


def _instruction(gate: Gate, native: frozenset[str]) -> tuple[Any, Sequence[int]]:
    if gate.is_channel:
        return Kraus(gate.kraus()).to_instruction(), gate.wires
    if gate.name in _STANDARD and gate.name in native:
        return _STANDARD[gate.name].base_class(*gate.params), gate.wires
    if gate.name in ("c3x", "c4x", "mcx") and "mcx" in native:
        return MCXGate(gate.kind.controls), gate.wires
    matrix = gate.matrix() if gate.wires else gate.matrix()[0, 0] * np.eye(2)
    return UnitaryGate(matrix, check_input=False), gate.wires[::-1] or (0,)
