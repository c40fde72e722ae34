import cirq
import numpy as np
import pennylane as qml
import pytest
import sympy
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, library
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, Statevector, random_unitary
from scipy.sparse import csr_matrix

import qnumcheck as qn

A, B, C = cirq.LineQubit.range(3)
UNITARY = random_unitary(4, seed=1).data


def assert_state(circuit, expected):
    assert np.linalg.norm(np.asarray(qn.oracle.state(circuit)) - expected) < 2e-14


@pytest.mark.parametrize("seed", range(5))
def test_a_qiskit_circuit_keeps_its_state_and_phase(seed):
    circuit = random_circuit(5, 10, max_operands=4, seed=seed)
    circuit.global_phase = 0.4
    circuit.unitary(UNITARY, [3, 1])
    circuit.cu(0.1, 0.2, 0.3, 0.4, 0, 2, ctrl_state=0)
    circuit.mcp(0.3, [0, 1, 4], 2, ctrl_state=3)
    circuit.append(library.SGate().power(0.3, annotated=True).control(2, ctrl_state=1), [2, 0, 1])
    circuit.append(library.QFTGate(3), [4, 2, 0])
    circuit.append(random_circuit(2, 3, seed=seed).to_instruction(), [1, 4])
    state = Statevector(circuit)
    assert_state(circuit, state.reverse_qargs().data)
    circuit.measure_all()
    assert qn.assert_matches(state, circuit)
    assert qn.assert_matches(DensityMatrix(state), circuit, quantity="density_matrix")
    assert qn.assert_matches(state.data, circuit, bit_order="little")


def test_qiskit_may_initialise_only_qubits_that_are_still_untouched():
    circuit = QuantumCircuit(3)
    circuit.h(1)
    circuit.initialize([0.6, 0, 0.8j, 0], [2, 0])
    assert_state(circuit, Statevector(circuit).reverse_qargs().data)
    circuit.initialize([0, 1], [1])
    with pytest.raises(qn.UsageError, match="reset"):
        qn.as_circuit(circuit)


@pytest.mark.parametrize(("terms", "keeps_angles"), [(["XY", "ZI"], False), (["ZZ", "ZI"], True)])
def test_a_qiskit_evolution_is_the_exponential_and_no_product_formula(terms, keeps_angles):
    circuit = QuantumCircuit(2)
    circuit.h([0, 1])
    circuit.append(library.PauliEvolutionGate(SparsePauliOp(terms, [0.3, 0.7]), 1.0), [0, 1])
    assert_state(circuit, Statevector(circuit).reverse_qargs().data)
    assert bool(qn.oracle.gradient(circuit, "XI").shape[0]) == keeps_angles


@pytest.mark.parametrize(
    "operation",
    [
        *(gate(A) ** t for gate in (cirq.X, cirq.Y, cirq.Z, cirq.H) for t in (1, -0.5, 0.25, 5.3)),
        *(g(C, A) ** t for g in (cirq.CX, cirq.CZ, cirq.XX, cirq.YY, cirq.ZZ) for t in (1, 0.5)),
        cirq.rx(0.123456789012345)(B),
        cirq.rz(np.pi)(B),
        cirq.ms(0.3)(A, C),
        cirq.HPowGate(global_shift=0.2)(A),
        cirq.SWAP(A, C),
        cirq.FSimGate(0.3, 0.2)(B, A),
        cirq.CCX(C, A, B),
        cirq.CSWAP(B, C, A),
        cirq.X(A) * cirq.Y(B) * -1,
        cirq.MatrixGate(UNITARY)(C, A),
        (cirq.Y(A) ** 0.3).controlled_by(C, B, control_values=[0, 1]),
        cirq.global_phase_operation(1j).with_tags("tagged"),
        cirq.CircuitOperation(cirq.FrozenCircuit(cirq.T(A), cirq.CX(A, B)), repetitions=-5),
    ],
    ids=lambda operation: str(operation)[:20],
)
def test_a_cirq_operation_keeps_its_state_and_phase(operation):
    spread = [cirq.PhasedXPowGate(phase_exponent=q.x / 7, exponent=0.4)(q) for q in (A, B, C)]
    circuit = cirq.Circuit(spread, operation)
    assert_state(circuit + cirq.measure(A), cirq.unitary(circuit)[:, 0])


@pytest.mark.parametrize(
    "make",
    [
        lambda: qml.Rot(0.1, 0.2, 0.3, 1),
        lambda: qml.CRot(0.1, 0.2, 0.3, [2, 0]),
        lambda: qml.Toffoli([2, 0, 1]),
        lambda: qml.CZ([2, 0]),
        lambda: qml.ControlledPhaseShift(0.2, [1, 0]),
        lambda: qml.IsingYY(0.7, [0, 2]),
        lambda: qml.MultiRZ(0.7, [0, 2, 1]),
        lambda: qml.PauliRot(0.7, "XYZ", [0, 2, 1]),
        lambda: qml.SingleExcitation(0.7, [1, 2]),
        lambda: qml.ISWAP([1, 2]),
        lambda: qml.GlobalPhase(0.3),
        lambda: qml.adjoint(qml.SX(0)),
        lambda: qml.pow(qml.X(0), 0.3),
        lambda: qml.ctrl(qml.U3(1e-9, 0.2, 0.3, 0), [2, 1], control_values=[0, 1]),
        lambda: qml.QubitUnitary(UNITARY, [2, 0]),
        lambda: qml.QubitUnitary(csr_matrix(UNITARY), [0, 1]),
        lambda: qml.exp(qml.X(0) + qml.Z(0) @ qml.Z(1), -0.4j),
        lambda: qml.evolve(0.3 * qml.X(0) @ qml.Y(1) + 0.7 * qml.Z(0), 0.4),
        lambda: qml.TrotterProduct(0.3 * qml.X(0) @ qml.Y(1) + 0.7 * qml.Z(0), 1.0, n=2, order=2),
        lambda: qml.QFT([0, 1, 2]),
        lambda: qml.StronglyEntanglingLayers(np.arange(9.0).reshape(1, 3, 3), range(3)),
    ],
)
def test_a_pennylane_operation_keeps_its_state_and_phase(make):
    start = qml.StatePrep(random_unitary(8, seed=2).data[:, 0], [1, 2, 0])
    tape = qml.tape.QuantumScript([start, make()], [qml.state()])
    assert_state(tape, qml.execute([tape], qml.device("default.qubit", wires=3))[0])


def test_single_precision_parameters_are_widened_before_use():
    angle = np.float32(0.3)
    tape = qml.tape.QuantumScript([qml.H("a"), qml.evolve(qml.Z("a"), angle)])
    assert_state(tape, np.exp([-1j * float(angle), 1j * float(angle)]) / np.sqrt(2))


def test_the_angle_of_a_cirq_rotation_is_kept_to_the_last_bit():
    (gate,) = qn.as_circuit(cirq.Circuit(cirq.ry(1234567.891)(A))).operations
    assert gate == qn.Gate("ry", (0,), (1234567.891,))


def test_verify_takes_framework_circuits():
    theirs = random_circuit(3, 4, seed=0), cirq.Circuit(cirq.H(A), cirq.CX(A, B))
    assert qn.verify("jax", theirs).examples == 2
    assert qn.verify("jax", theirs[1]).ok


def qiskit_with(change):
    circuit = QuantumCircuit(1, 1)
    change(circuit)
    return circuit


@pytest.mark.parametrize(
    ("circuit", "message"),
    [
        (qiskit_with(lambda c: c.rx(Parameter("theta"), 0)), "unbound parameters: theta"),
        (qiskit_with(lambda c: (c.h(0), c.reset(0))), "operation reset is not supported"),
        (qiskit_with(lambda c: (c.measure(0, 0), c.x(0))), "mid-circuit"),
        (cirq.Circuit(cirq.X(A) ** sympy.Symbol("t")), "unbound parameters: t"),
        (cirq.Circuit(cirq.H(A), cirq.reset(A)), "reset"),
        (cirq.Circuit(cirq.measure(A), cirq.X(A)), "mid-circuit"),
        (
            cirq.Circuit(cirq.measure(A, key="m"), cirq.X(B).with_classical_controls("m")),
            "branches",
        ),
        (qml.tape.QuantumScript([qml.ResetError(0.1, 0.1, 0)]), "ResetError"),
        (qml.tape.QuantumScript([qml.RX([0.1, 0.2], 0)]), "batch"),
        ("bell.qasm", "expected a Circuit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_converted_is_named(circuit, message):
    with pytest.raises(qn.UsageError, match=message):
        qn.as_circuit(circuit)
