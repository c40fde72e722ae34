import math
import re
from importlib.resources import files

import numpy as np
import pytest
from qiskit.circuit.library import C4XGate, U3Gate, get_standard_gate_name_mapping
from qiskit.circuit.library.standard_gates import C3XGate
from qiskit.quantum_info import Operator

import qnumcheck as qn
from qnumcheck.circuits import modifiers
from qnumcheck.circuits.numpy_simulation import matrix_of
from qnumcheck.circuits.table import CHANNELS, GATES

QISKIT = {name: gate.base_class for name, gate in get_standard_gate_name_mapping().items()}
QISKIT |= {"c3x": C3XGate, "c4x": C4XGate, "c3sqrtx": QISKIT["c3sx"], "rc3x": QISKIT["rcccx"]}
QISKIT |= {"gphase": QISKIT["global_phase"], "u0": lambda idle: QISKIT["id"]()}
ANGLES = (0.3, -1.9, 2.6, 0.8)


def example(name):
    return qn.Gate(name, range(GATES[name].wires), ANGLES[: len(GATES[name].scales)])


def product(operations, qubits):
    return matrix_of(operations, tuple(range(qubits)))


@pytest.mark.parametrize("name", GATES)
def test_a_matrix_equals_qiskits_in_our_wire_order(name):
    gate = example(name)
    expected = Operator(QISKIT[name](*gate.params)).reverse_qargs().data
    np.testing.assert_allclose(gate.matrix(), expected, rtol=0, atol=5e-16)
    assert gate.matrix("complex64").dtype == np.complex64


@pytest.mark.parametrize("library", ["qelib1.inc", "stdgates.inc"])
def test_every_gate_of_the_standard_libraries_is_known(library):
    text = (files("qiskit") / "qasm" / "libs" / library).read_text(encoding="utf-8")
    headers = re.findall(r"^gate (\w+)(?:\((.*?)\))? ([^{\n]*)", text, re.MULTILINE)
    assert len(headers) > 30
    for name, angles, wires in headers:
        gate = qn.Gate(name, range(wires.count(",") + 1), ANGLES[: len(re.findall(r"\w+", angles))])
        assert gate.name in GATES


@pytest.mark.parametrize("name", GATES)
def test_inverse_control_and_bare_forms_have_the_right_matrices(name):
    gate = example(name)
    count, matrix = len(gate.wires), gate.matrix()
    undone = product(modifiers.inverse([gate]), count)
    np.testing.assert_allclose(undone, matrix.conj().T, rtol=0, atol=1e-15)

    expected = np.kron(np.diag([0, 0, 1, 0]), matrix) + np.diag(np.repeat([1, 1, 0, 1], 2**count))
    shifted = qn.Gate(name, [wire + 2 for wire in gate.wires], gate.params)
    controlled = modifiers.controlled([shifted], (0, 1), (1, 0))
    np.testing.assert_allclose(product(controlled, count + 2), expected, rtol=0, atol=1e-15)
    undone = product(modifiers.inverse(controlled), count + 2)
    np.testing.assert_allclose(undone, expected.conj().T, rtol=0, atol=1e-15)

    parts = [
        op for by, base in modifiers.split_controls(gate) for op in modifiers.controlled([base], by)
    ]
    np.testing.assert_allclose(product(parts, count), matrix, rtol=0, atol=1e-15)


def test_a_multi_controlled_gate_takes_its_leading_wires_as_controls():
    expected = Operator(U3Gate(*ANGLES[:3]).control(3, annotated=True)).reverse_qargs().data
    np.testing.assert_allclose(
        qn.Gate("mcu3", range(4), ANGLES[:3]).matrix(), expected, rtol=0, atol=1e-15
    )


def test_a_huge_angle_is_reduced_exactly():
    assert qn.Gate("p", (0,), (1e22,)).matrix()[1, 1].imag == -0.8522008497671888


@pytest.mark.parametrize("name", CHANNELS)
def test_kraus_operators_preserve_the_trace(name):
    operators = qn.Gate(name, (0,), (0.3,)).kraus("complex128")
    np.testing.assert_allclose(
        sum(k.conj().T @ k for k in operators), np.eye(2), rtol=0, atol=1e-15
    )


def test_repeats_are_kept_as_written_and_expanded_lazily():
    x, h = qn.Gate("x", (0,)), qn.Gate("h", [1])
    circuit = qn.Circuit(2, [h, qn.Repeat([x, qn.Repeat([h], 2)], 30_000_000)])
    gates = circuit.gates()
    assert [next(gates) for _ in range(5)] == [h, x, h, h, x]
    assert (len(circuit.operations), circuit.size) == (2, 90_000_001)
    assert eval(repr(circuit), {name: getattr(qn, name) for name in qn.__all__}) == circuit


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: qn.Gate("cnot", (0, 1)), "unknown gate 'cnot'"),
        (lambda: qn.Gate("cx", (0,)), "takes 2 wires, not 1"),
        (lambda: qn.Gate("rx", (0,)), "takes 1 angle, not 0"),
        (lambda: qn.Gate("cx", (1, 1)), "repeated wire"),
        (lambda: qn.Gate("x", (-1,)), "negative wire"),
        (lambda: qn.Gate("x", 0), "sequence of whole numbers"),
        (lambda: qn.Gate("rx", (0,), (math.nan,)), "NaN"),
        (lambda: qn.Gate("rx", (0,), (1j,)), "real numbers"),
        (lambda: qn.Gate("bit_flip", (0,), (1.5,)), r"\[0, 1\], not 1.5"),
        (lambda: qn.Gate("bit_flip", (0,), (0.5,)).matrix(), "noise channel"),
        (lambda: qn.Gate("h", (0,)).matrix("float32"), "complex dtype"),
        (lambda: qn.Gate.from_matrix([[1, 1], [0, 1]], (0,)), "not unitary"),
        (lambda: qn.Repeat([], -1), "from 0 up"),
        (lambda: qn.Circuit(1, [qn.Gate("x", (1,))]), "outside"),
        (lambda: qn.Circuit(1, ["x"]), "only Gate and Repeat"),
        (lambda: qn.Circuit(10_001), "10,000 qubits"),
        (lambda: qn.Circuit(1, [qn.Repeat([qn.Gate("x", (0,))], 10**8 + 1)]), "100 million"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(qn.Error, match=message):
        make()
