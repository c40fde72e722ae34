"""Each framework's observables in its own order of wires, and what its circuits may hold."""

import cirq
import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import CUGate
from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp, Statevector

import qnumcheck as qn


def expectation(circuit, observable):
    return pytest.approx(float(qn.oracle.expectation(circuit, observable)), abs=1e-14)


def test_qiskits():
    circuit = QuantumCircuit(3)
    circuit.u(0.3, 0.4, 0.5, 0)
    circuit.cry(1.1, 0, 2)
    state, hamiltonian = Statevector(circuit), SparsePauliOp(["IIZ", "XIY", "III"], [0.5, 2, -1])
    energy = state.expectation_value(hamiltonian).real
    assert energy == expectation(circuit, hamiltonian)
    assert energy == expectation(circuit, SparseObservable(hamiltonian))
    assert state.expectation_value(Pauli("-IIX")).real == expectation(circuit, Pauli("-IIX"))
    assert qn.assert_matches(energy, circuit, quantity="expectation", observable=hamiltonian)
    with pytest.raises(qn.UsageError, match="not Hermitian"):
        qn.oracle.expectation(circuit, 1j * hamiltonian)


@pytest.mark.parametrize("qubits", [cirq.LineQubit.range(3, 9, 2), cirq.GridQubit.rect(1, 3)])
def test_cirqs(qubits):
    a, b, c = qubits
    circuit = cirq.Circuit(cirq.rx(0.3)(c), cirq.ry(0.9)(a), cirq.CX(a, b))
    hamiltonian = 2 * cirq.Y(c) * cirq.Z(b) - cirq.Z(a) + 0.5
    [energy] = cirq.Simulator(dtype=np.complex128).simulate_expectation_values(circuit, hamiltonian)
    assert energy.real == expectation(circuit, hamiltonian)
    assert qn.verify("cirq", [circuit], quantity="expectation", observable=hamiltonian)
    with pytest.raises(qn.UsageError, match="no wire of the circuit"):
        qn.oracle.expectation(qn.as_circuit(circuit), cirq.Z(c))


MATRIX = np.random.default_rng(0).normal(size=(4, 4, 2)) @ [1, 1j]


@pytest.mark.parametrize(
    "observable",
    [
        qml.Hamiltonian([0.5, 1e-10], [qml.Z("a") @ qml.X("b"), qml.Y("b")]),
        qml.Hermitian(MATRIX + MATRIX.conj().T, ["a", "b"]),
        qml.Hadamard("a") + 1e-10 * qml.Projector([1], "b"),
    ],
)
def test_pennylanes(observable):
    tape = qml.tape.QuantumScript([qml.Rot(1, 2, 3, "b"), qml.RX(1, "a"), qml.CNOT(["b", "a"])])
    state = qml.matrix(tape, ["b", "a"])[:, 0]
    energy = np.vdot(state, qml.matrix(observable, ["b", "a"]) @ state).real
    assert energy == expectation(tape, observable)


@pytest.mark.parametrize("control", [0, 1])
def test_a_controlled_cu_keeps_its_phase(control):
    circuit = QuantumCircuit(3)
    circuit.h([0, 1])
    circuit.append(CUGate(0.3, 0.4, 0.5, 0.6).control(1, ctrl_state=control), range(3))
    assert qn.assert_matches(Statevector(circuit), circuit, atol=1e-14)


def test_a_directive_that_sets_the_state_is_refused_and_one_that_saves_it_is_dropped():
    pytest.importorskip("qiskit_aer")
    circuit = QuantumCircuit(1)
    circuit.reset(0)
    circuit.save_statevector()
    assert qn.as_circuit(circuit).size == 0
    circuit.set_statevector([0.6, 0.8])
    with pytest.raises(qn.UsageError, match="set_statevector"):
        qn.as_circuit(circuit)


def test_cirqs_noise_after_a_measurement_is_dropped():
    q = cirq.LineQubit(0)
    noisy = cirq.Circuit(cirq.X(q), cirq.measure(q)).with_noise(cirq.bit_flip(0.25))
    assert np.asarray(qn.oracle.probabilities(cirq.reset(q) + noisy)).tolist() == [0.25, 0.75]


@pytest.mark.parametrize("simulator", ["jax", "pennylane", "cirq", "aer"])
def test_the_opt_in_gates_run_on_each_simulator(simulator):
    spread = [qn.Gate("u3", (wire,), (1, 2, 3 + wire)) for wire in range(2)]
    fixed = [qn.Gate(name, (1, 0)) for name in ("iswap", "ecr")]
    turns = [qn.Gate(name, (1, 0), (0.7,)) for name in ("ryy", "rzx")]
    assert qn.verify(simulator, qn.Circuit(2, spread + fixed + turns), dtype="complex128")
