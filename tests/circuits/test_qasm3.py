"""OpenQASM 3's classical parts, and the gate names of Braket and pytket."""

import math
import re

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3
from scipy.linalg import expm

import qnumcheck as qn
from qnumcheck.circuits.numpy_simulation import matrix_of

HEADER = 'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[4] q;\n'
I2, X, Y, Z = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def gates(text):
    return list(qn.Circuit.from_qasm(HEADER + text).gates())


@pytest.mark.parametrize(
    ("text", "flipped"),
    [
        ("x q[-1];", [3]),
        ("x q[{3, 0}];", [3, 0]),
        ("x q[:1]; x q[2:]; x q[3:-2:0]; x q[-2:-1];", [0, 1, 2, 3, 3, 1, 2, 3]),
        ("let a = q[2:3] ++ q[0]; let b = a[{2, 0}]; x b;", [0, 2]),
        ("for int i in [0:2:3] { for i2 in [i:i + 1] x q[i2]; }", [0, 1, 2, 3]),
        ("for uint[8] i in {2, 0} x q[i]; for int i in [3:-1:2] { x q[i]; }", [2, 0, 3, 2]),
        ("for int i in [1:0] { x q[0]; } for int _ in [1:2] { x q[1]; }", [1, 1]),
        ("for int i in [0:1] { let a = q[i]; const int j = i + 2; x a; x q[j]; }", [0, 2, 1, 3]),
        ("x q[7 / 2]; x q[7 % 3]; x q[2 ** 1]; int n = 5 / 2; x q[n];", [3, 1, 2, 2]),
        ("box[100ns] { x q[0]; delay[4dt] q; } box { x q[1]; } stretch s; { x q[2]; }", [0, 1, 2]),
        ("reset q; x q[0]; reset q[1]; bit[4] c = measure q;", [0]),
        ('output bit[2] c; bit[2] d = "01"; x q[1]; c = measure q[{0, 1}];', [1]),
        ("pragma one; {\n#pragma braket verbatim\n@bind x; y\n@also\nx q[2];", [2]),
    ],
)
def test_ordinary_statements(text, flipped):
    assert gates(text) == [qn.Gate("x", (wire,)) for wire in flipped]


@pytest.mark.parametrize(
    ("text", "angle"),
    [
        ("rx(4 / 2 * pi / 3)", 2 * math.pi / 3),
        ("rx(1.0 / 2)", 0.5),
        ("const int n = 7 / 2; rx(float(n) / 2)", 1.5),
        ("const float[32] t = 0.1; rx(t)", float(np.float32(0.1))),
        ("const angle[4] t = pi / 2; rx(t * 3)", 1.5 * math.pi),
        ("for float t in {3} rx(t / 2)", 1.5),
        ("const int k = 1; gate g a { rx(k) a; } for int k in {2} g", 1),
    ],
)
def test_numbers_have_their_types(text, angle):
    assert gates(text + " q[0];") == [qn.Gate("rx", (0,), (angle,))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rx(1/2) q[0];", "Write 1.0"),
        ("gate g(t) a { rx(3/4 * t) a; } g(1) q[0];", "Write 3.0"),
        ("rx(2 ** -1) q[0];", "Write 2.0"),
        ("x q[-3 / 2];", "integer arithmetic"),
        ("x q[1 ^ 1];", "exclusive or"),
        ("x q[2 ** 99];", "overflows"),
        ("const uint[2] n = 4;", "does not fit"),
        ("const angle t = -pi / 2;", "would wrap"),
        ("const angle t = pi; rx(3 * t) q[0];", "would wrap"),
        ("const angle[4] t = 0.1;", "would round"),
        ("x q[0]; reset q;", "reset of a qubit"),
        ("for int i in [0:1] { reset q[0]; x q[0]; }", "reset of a qubit"),
        ("for int i in [0:1] { x q[0]; measure q[0]; }", "mid-circuit"),
        ("for int i in [0:4] { x q[i]; }", "out of range"),
        ("for int i in [0:1] { x q[0]; } x q[i];", "unknown name 'i'"),
        ("for int i in [0:1] { x q[0];", "no '}'"),
        ("box { qubit r; }", "inside a block"),
        ("x q[2:1];", "empty"),
        ("#pragma braket noise bit_flip(0.1) q[0]", "changes the state"),
        ("for int i in [0:10 ** 9] { x q[0]; }", "100 million"),
        ("for int i in [0:9999] for int j in [0:9999] rx(i + j) q[0];", "200,000 passes"),
        ("{" * 200, "100 levels"),
    ],
    ids=lambda value: value[:24],
)
def test_what_could_be_read_another_way_is_refused(text, message):
    with pytest.raises(qn.Error, match=f"^<string>:4:.*{re.escape(message)}"):
        gates(text)


def test_version_2_keeps_its_real_numbers_and_its_caret():
    [gate] = qn.Circuit.from_qasm("qreg q[1]; rx(1/2 + 2^3) q[0];").gates()
    assert gate.params == (8.5,)


def test_a_root_is_a_root():
    [root] = gates("pow(1/2) @ z q[0];")
    np.testing.assert_allclose(root.matrix(), np.diag([1, 1j]), rtol=0, atol=1e-15)


def test_a_loop_that_ignores_its_variable_is_a_repeat():
    circuit = qn.Circuit.from_qasm(HEADER + "for int i in [1:10 ** 7] { h q[0]; }")
    assert circuit.operations == (qn.Repeat([qn.Gate("h", (0,))], 10**7),)


def test_qiskits_delays_loops_and_boxes():
    circuit = QuantumCircuit(1)
    circuit.delay(16, 0)
    circuit.x(0)
    circuit.delay(32, 0)
    assert qn.Circuit.from_qasm(qasm2.dumps(circuit)).size == 1
    with circuit.for_loop(range(1, 6, 2)) as count:
        circuit.rx(count / 8, 0)
    with circuit.box():
        circuit.h(0)
    expected = [("x", ()), ("rx", (0.125,)), ("rx", (0.375,)), ("rx", (0.625,)), ("h", ())]
    assert [(gate.name, gate.params) for gate in qn.as_circuit(circuit).gates()] == expected
    circuit.data.pop(3)
    with circuit.for_loop(range(3)):
        circuit.s(0)
    read = qn.Circuit.from_qasm(qasm3.dumps(circuit))
    assert [gate.name for gate in read.gates()] == list("xhsss")


def turn(generator, angle):
    return expm(-0.5j * angle * generator)


def axis(angle):
    return math.cos(angle) * X + math.sin(angle) * Y


def phases(*turned):
    return np.diag(np.exp(0.3j * np.array(turned)))


XX, YY, ZZ = (np.kron(p, p) for p in (X, Y, Z))
ROOT_X = np.exp(0.25j * math.pi) * turn(X, math.pi / 2)
# From the definitions in the documentation of Amazon Braket and of pytket.
VENDORS = {
    "i": I2,
    "si": np.diag([1, -1j]),
    "ti": np.diag([1, np.exp(-0.25j * math.pi)]),
    "v": ROOT_X,
    "vi": ROOT_X.conj().T,
    "phaseshift(0.3)": phases(0, 1),
    "prx(0.3, 0.7)": turn(axis(0.7), 0.3),
    "gpi(0.7)": axis(0.7),
    "gpi2(0.7)": turn(axis(0.7), math.pi / 2),
    "cnot": np.eye(4)[[0, 1, 3, 2]],
    "ccnot": np.eye(8)[[0, 1, 2, 3, 4, 5, 7, 6]],
    "cv": np.kron(np.diag([1, 0]), I2) + np.kron(np.diag([0, 1]), ROOT_X),
    "cphaseshift(0.3)": phases(0, 0, 0, 1),
    "cphaseshift00(0.3)": phases(1, 0, 0, 0),
    "cphaseshift01(0.3)": phases(0, 1, 0, 0),
    "cphaseshift10(0.3)": phases(0, 0, 1, 0),
    "pswap(0.3)": phases(0, 1, 1, 0)[[0, 2, 1, 3]],
    "xx(0.3)": turn(XX, 0.3),
    "yy(0.3)": turn(YY, 0.3),
    "zz(0.3)": turn(ZZ, 0.3),
    "xy(0.3)": turn(XX + YY, -0.15),
    "ms(0.2, 0.7, 0.3)": turn(np.kron(axis(0.2), axis(0.7)), 0.3),
    "Rz(0.3)": turn(Z, 0.3),
    "U1q(0.3, 0.7)": turn(axis(0.7), 0.3),
    "ZZ": turn(ZZ, math.pi / 2),
    "RZZ(0.3)": turn(ZZ, 0.3),
    "Rxxyyzz(0.1, 0.2, 0.3)": turn(XX + 2 * YY + 3 * ZZ, 0.1),
    "cs": np.diag([1, 1, 1, 1j]),
    "csdg": np.diag([1, 1, 1, -1j]),
}


@pytest.mark.parametrize("call", VENDORS)
def test_a_vendors_gate(call):
    wires = tuple(range(len(VENDORS[call]).bit_length() - 1))
    read = gates(f'include "hqslib1.inc"; {call} {", ".join(f"q[{wire}]" for wire in wires)};')
    np.testing.assert_allclose(matrix_of(read, wires), VENDORS[call], rtol=0, atol=1e-15)


def test_a_files_own_gate_comes_before_a_vendors():
    assert gates("gate v a { h a; } v q[0];") == [qn.Gate("h", (0,))]
