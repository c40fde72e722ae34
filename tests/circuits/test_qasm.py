import contextlib
import math
import random
import re

import cirq
import numpy as np
import pennylane as qml
import pytest
from hypothesis import given
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit import library
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Statevector

import qnumcheck as qn
from qnumcheck import strategies as qst
from qnumcheck.circuits.table import GATES

HEADER = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2];\ncreg c[2];\n'
PROGRAM = """// Übung: π/2, with ; and { in a comment
OPENQASM 2.0;
include "qelib1.inc";
qreg a[2]; qreg b[2];
creg c[2];
gate twist(t, s) x, y { rx(t / 2) x; barrier x, y; cx x, y; rz(-s ^ 2) y; }

h a;
cx a, b;
cx a[0], b;
twist(pi, sqrt(4) - 1.e-1 * ln(exp(10))) b[1], a[0];
barrier a;
measure a -> c;
U(0, 0, .5) b[0];
"""
VERSION_3 = """OPENQASM 3.0;
include "stdgates.inc";
const float turn = τ / 8; /* an eighth */
qubit[3] q; qubit last; bit[3] c;
gate both(θ) a, b { gphase(θ); ry(θ) a; inv @ s b; }
h q[0:2];
ctrl @ both(turn) q[0], q[1], q[2];
negctrl(2) @ rx(0.4) q[0], q[2], last;
pow(0.5) @ swap q[1], last;
inv @ pow(-3) @ t q[1];
ctrl @ gphase(0.2) q[2];
gphase(-0.7);
delay[10ns] last;
c = measure q;
"""
LOOPS = """qubit[4] q; const int n = 7 / 2; angle[8] a = pi / 4; float f = 2 ** n % 3;
let pair = q[{0, -1}] ++ q[1:1];
reset q[:2];
#pragma anything
for uint i in [0:2:n] { box[1ns] { rz(a * i) q[i]; } for int j in {1, 2} cnot pair[0], pair[j]; }
bit[4] c = measure q;
"""
REFUSED = {
    "hhl_n10": ":186801: undeclared quantum register 'q'",
    "vqe_uccsd_n4": ":225: undeclared quantum register 'q'",
    "vqe_uccsd_n6": ":2286: undeclared quantum register 'q'",
    "vqe_uccsd_n8": ":10813: undeclared quantum register 'q'",
    "bb84_n8": ":40: .*measure at line 33",
    "inverseqft_n4": ":13: if",
    "ipea_n2": ":29: reset",
    "qec_sm_n5": ":17: if",
    "shor_n5": ":9: reset",
}


def qiskit_state(circuit):
    return Statevector(circuit).reverse_qargs().data


def assert_same_up_to_phase(circuit, expected, atol):
    state = np.asarray(qn.oracle.state(circuit))
    assert np.linalg.norm(state * np.vdot(state, expected) - expected) < atol


def test_registers_broadcasting_definitions_and_expressions():
    gates = [(g.name, g.wires, g.params) for g in qn.Circuit.from_qasm(PROGRAM).gates()]
    assert gates == [
        ("h", (0,), ()),
        ("h", (1,), ()),
        *[("cx", wires, ()) for wires in ((0, 2), (1, 3), (0, 2), (0, 3))],
        ("rx", (3,), (math.pi / 2,)),
        ("cx", (3, 0), ()),
        ("rz", (0,), (-1.0,)),
        ("u", (2,), (0.0, 0.0, 0.5)),
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, newline, encoding):
    path = tmp_path / "saved.qasm"
    path.write_bytes(PROGRAM.replace("\n", newline).replace(" ", "\t").encode(encoding, "replace"))
    assert qn.load(path) == qn.Circuit.from_qasm(PROGRAM)


@pytest.mark.slow
def test_qasmbench_loads_and_agrees_with_qiskit(shared):
    paths = [p for p in (shared / "data" / "qasmbench").glob("*.qasm") if p.stem not in REFUSED]
    assert len(paths) == 39
    for path in (path for path in paths if qn.load(path).qubits <= 24):
        theirs = QuantumCircuit.from_qasm_file(path).remove_final_measurements(inplace=False)
        ours = qn.oracle.probabilities(qn.load(path))
        assert np.abs(np.asarray(ours) - np.abs(qiskit_state(theirs)) ** 2).max() < 1e-12, path


@pytest.mark.parametrize("name", REFUSED)
def test_qasmbench_refusals_name_the_line_and_the_construct(shared, name):
    with pytest.raises(qn.Error, match=f"{name}.qasm{REFUSED[name]}"):
        qn.load(shared / "data" / "qasmbench" / f"{name}.qasm")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("dumps", [qasm2.dumps, qasm3.dumps], ids=["2", "3"])
def test_qiskits_exports_are_read(seed, dumps):
    circuit = random_circuit(5, 12, max_operands=4, seed=seed)
    circuit.mcx([0, 1, 2, 3], 4, ctrl_state=5)
    circuit.append(library.RYGate(0.3).control(2, annotated=False), [4, 0, 2])
    expected = qiskit_state(circuit)
    circuit.delay(16, 0)
    circuit.measure_all()
    assert_same_up_to_phase(qn.Circuit.from_qasm(dumps(circuit)), expected, 1e-12)


@pytest.mark.parametrize("version", ["2.0", "3.0"])
def test_cirqs_exports_are_read(version):
    a, b, c = qubits = cirq.LineQubit.range(3)
    circuit = cirq.testing.random_circuit(qubits, 12, 0.9, random_state=1)
    circuit += [cirq.X(a) ** 0.3, cirq.ISWAP(a, b) ** 0.2, cirq.CCZ(a, b, c), cirq.H(c) ** 0.7]
    expected = circuit.final_state_vector(dtype=np.complex128)
    text = (circuit + cirq.measure(a, b, key="my result")).to_qasm(version=version)
    assert_same_up_to_phase(qn.Circuit.from_qasm(text), expected, 1e-8)


def test_pennylanes_export_is_read():
    @qml.qnode(qml.device("default.qubit", wires=3))
    def node():
        qml.StronglyEntanglingLayers(np.arange(18.0).reshape(2, 3, 3), wires=range(3))
        qml.GlobalPhase(0.3)
        qml.SingleExcitation(1e-5, [0, 2])
        return qml.state()

    assert_same_up_to_phase(qn.Circuit.from_qasm(qml.to_openqasm(node)()), node(), 1e-12)


def test_version_3_modifiers_and_phases():
    both = QuantumCircuit(2, global_phase=math.pi / 4)
    both.ry(math.pi / 4, 0)
    both.sdg(1)
    expected = QuantumCircuit(4, global_phase=-0.7)
    expected.h([0, 1, 2])
    expected.append(both.to_gate().control(1, annotated=True), [0, 1, 2])
    expected.append(library.RXGate(0.4).control(2, ctrl_state=0, annotated=True), [0, 2, 3])
    root = [[2, 0, 0, 0], [0, 1 + 1j, 1 - 1j, 0], [0, 1 - 1j, 1 + 1j, 0], [0, 0, 0, 2]]
    expected.unitary(np.array(root) / 2, [1, 3])
    expected.p(3 * math.pi / 4, 1)
    expected.p(0.2, 2)
    state = qn.oracle.state(qn.Circuit.from_qasm(VERSION_3))
    np.testing.assert_allclose(state, qiskit_state(expected), rtol=0, atol=2e-15)


def test_physical_qubits_are_wires():
    circuit = qn.Circuit.from_qasm("OPENQASM 3; bit c; cx $2, $0; c = measure $0;")
    assert circuit == qn.Circuit(3, [qn.Gate("cx", (2, 0))])


@pytest.mark.parametrize("name", GATES)
def test_both_of_qiskits_readers_take_what_is_written(name):
    spread = [qn.Gate("u3", (wire,), (1 + wire / 3, 1e-5, wire)) for wire in range(5)]
    angles = (3.0, -1e-20, 10.0, 0.7)[: len(GATES[name].scales)]
    circuit = qn.Circuit(5, [*spread, qn.Gate(name, (3, 0, 4, 1, 2)[: GATES[name].wires], angles)])
    text = circuit.to_qasm()
    assert qn.Circuit.from_qasm(text) == circuit
    for theirs in (qasm2.loads(text, strict=True), QuantumCircuit.from_qasm_str(text)):
        np.testing.assert_allclose(
            qn.oracle.state(circuit), qiskit_state(theirs), rtol=0, atol=1e-14
        )


@given(qst.circuits(max_depth=60))
def test_what_is_written_reads_back_as_the_same_gates(circuit):
    assert list(qn.Circuit.from_qasm(circuit.to_qasm()).gates()) == list(circuit.gates())


def test_a_long_repeat_is_written_and_read_without_being_spelt_out():
    circuit = qn.Circuit(2, [qn.Repeat([qn.Gate("ry", (1,), (2.0**-20,))], 99_999_999)])
    text = circuit.to_qasm()
    assert len(text) < 4000
    assert qasm2.loads(text).num_qubits == 2
    value = float(qn.oracle.expectation(qn.Circuit.from_qasm(text), "IZ"))
    assert value == pytest.approx(math.cos(99_999_999 / 2**20), abs=1e-15)


DOUBLING = "gate g0 a { x a; } " + "".join(
    f"gate g{i + 1} a {{ g{i} a; g{i} a; }} " for i in range(40)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("h q[0]\nh q[1];", "a ';' is missing"),
        ("h q[0]", "file ends inside a statement"),
        ("h q[0] ?;", "unexpected character '?'"),
        ("/* h q[0];", "syntax error"),
        ("hh q[0];", "unknown gate 'hh'"),
        ("cx q[0];", "takes 2 wires, not 1"),
        ("rx(1, 2) q[0];", "takes 1 angle, not 2"),
        ("cx q[0], q[0];", "repeated wire"),
        ("cx q, q[1];", "repeated wire"),
        ("gate g a, b { x a; } g q[0], q[0];", "repeated wire"),
        ("h q[2];", "out of range"),
        ("qreg r[3]; cx q, r;", "registers of sizes"),
        ("qreg q[1];", "declared twice"),
        ("rx(0/0) q[0];", "NaN"),
        ("rx(sqrt(-1)) q[0];", "NaN"),
        ("rx(1e999) q[0];", "infinite"),
        ("rx(nan) q[0];", "finite"),
        ("rx(theta) q[0];", "unknown name 'theta'"),
        ("input float theta;", "unbound parameter"),
        ("gate g a { g a; }", "recursive"),
        ("gate g a { x b; }", "not a plain wire"),
        ("gate g a { x a;", "has no '}'"),
        ("opaque g a; g q[0];", "opaque"),
        ("measure q -> c; h q[1];", "mid-circuit"),
        ("measure q -> c[0];", "as many bits"),
        ('include "mine.inc";', "cannot include 'mine.inc'"),
        ("qreg r[9999];", "limit of 10,000 qubits"),
        (DOUBLING + "g40 q[0];", "100 million"),
        ("pow(1e300) @ x q[0];", "100 million"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_input_names_the_line_and_the_cause(text, message):
    with pytest.raises(qn.Error, match=f"^<string>:5:.*{re.escape(message)}"):
        qn.Circuit.from_qasm(HEADER + text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(qn.InputError, match=r"absent\.qasm: cannot be read"):
        qn.load(tmp_path / "absent.qasm")


def test_deep_and_long_expressions_are_ordinary():
    angle = "(" * 10_000 + "+".join(["1"] * 10_000) + ")" * 10_000
    assert qn.Circuit.from_qasm(f"{HEADER}rx({angle}) q[0];").operations[0].params == (10_000,)


def test_mutated_text_gives_a_circuit_or_our_error():
    rng = random.Random(0)
    sources = [re.findall(r"\w+|\s+|.", text) for text in (PROGRAM, VERSION_3)]
    sources.append(re.findall(r"\w+|\s+|.", LOOPS))
    words = [
        *sources[0],
        *sources[1],
        *sources[2],
        "1e308",
        "-",
        "0",
        "99999999999",
        "$1",
        "\0",
        "opaque",
        "٣",
    ]
    loaded = 0
    for _ in range(3000):
        tokens = list(rng.choice(sources))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(tokens))
            tokens[at : at + rng.randint(0, 2)] = rng.choices(words, k=rng.randint(0, 2))
        with contextlib.suppress(qn.Error):
            loaded += isinstance(qn.Circuit.from_qasm("".join(tokens)), qn.Circuit)
    assert 100 < loaded < 2900
