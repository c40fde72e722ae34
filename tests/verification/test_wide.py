"""Verifying at widths where the oracle holds no whole state."""

import math

import numpy as np
import pytest
from hypothesis import given, settings

import qnumcheck as qn
from qnumcheck import Circuit, Gate
from qnumcheck import strategies as qst
from qnumcheck.circuits.numpy_simulation import applied
from qnumcheck.cli import main
from qnumcheck.verification import comparison, shards, shrinking


def plain(circuit, dtype=np.complex128):
    state = np.zeros(1 << circuit.qubits, dtype)
    state[0] = 1
    for gate in circuit.gates():
        state = applied(gate.matrix(dtype), gate.wires, state)
    return state


def turned(qubits, angle=1.0):
    return Circuit(qubits, [Gate("ry", (wire,), (angle,)) for wire in range(qubits)])


def turned_amplitudes(qubits, indices, angle=1.0):
    cos, sin = math.cos(angle / 2), math.sin(angle / 2)
    return np.array([cos ** (qubits - i.bit_count()) * sin ** i.bit_count() for i in indices])


def refusal(*arguments, **options):
    with pytest.raises(AssertionError) as caught:
        qn.assert_matches(*arguments, **options)
    return str(caught.value)


@pytest.fixture
def small_blocks(monkeypatch):
    """Judge narrow states as wide ones are, in many blocks."""
    monkeypatch.setattr(comparison, "NARROW_QUBITS", 5)
    monkeypatch.setattr(shards, "_BLOCK_BITS", 10)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("angle", [1.0, math.pi / 2])
def test_amplitudes_are_judged_by_their_own_size(dtype, angle):
    circuit, indices = turned(100, angle), [2**100 - 2**40, 2**60 - 1]
    right = turned_amplitudes(100, indices, angle).astype(dtype)
    options = {"quantity": "amplitudes", "indices": indices}
    outcome = qn.assert_matches(right, circuit, **options)
    assert outcome.budget == pytest.approx(qn.budget(circuit, dtype, **options), rel=1e-6, abs=0)
    assert outcome.budget < 1e-3 * abs(right[0])
    for wrong in (0 * right, -right, right * dtype(1.001)):
        refusal(wrong, circuit, **options)


def test_amplitudes_that_cancel_are_no_failure():
    there_and_back = [Gate("rx", (0,), (1.0,)), Gate("rx", (0,), (-1.0,))]
    options = {"quantity": "amplitudes", "indices": [2**49]}
    circuit = Circuit(50, [*there_and_back, *(Gate("z", (wire,)) for wire in range(50))])
    assert qn.assert_matches(np.complex64([3e-8]), circuit, **options)
    assert refusal(np.complex64([1e-3]), circuit, **options).startswith("failed")
    flipped = Circuit(50, [Gate("rx", (wire,), (math.pi,)) for wire in range(50)])
    options["indices"] = [2**50 - 2]
    assert "inconclusive" in refusal(np.complex64([4e-8]), flipped, **options)


@pytest.mark.parametrize(("qubits", "dtype"), [(400, np.complex64), (2400, np.complex128)])
def test_amplitudes_below_a_dtypes_range_do_not_pass(qubits, dtype):
    circuit = Circuit(qubits, [Gate("h", (wire,)) for wire in range(qubits)])
    said = refusal(np.zeros(1, dtype), circuit, quantity="amplitudes", indices=[0])
    assert said.startswith("inconclusive")
    assert "too small for" in said


def test_indices_count_in_the_simulators_bit_order():
    circuit = Circuit(70, [Gate("x", (0,))])
    options = {"quantity": "amplitudes", "indices": [1, 2**69]}
    assert qn.assert_matches([0.0, 1.0], circuit, **options)
    assert qn.assert_matches([1j, 0], circuit, bit_order="little", up_to_phase=True, **options)


def test_budgets_of_local_quantities_do_not_grow_with_the_state():
    circuit, options = turned(300), {"quantity": "probabilities", "wires": [299]}
    right = np.float32([math.cos(0.5) ** 2, math.sin(0.5) ** 2])
    assert qn.assert_matches(right, circuit, **options).budget < 1e-3
    assert qn.budget(Circuit(10_000), "complex128", quantity="expectation") < 1e-10
    assert qn.budget(Circuit(10_000), "complex128", quantity="entropy", wires=range(5000)) < 1e-6


@settings(max_examples=4)
@given(qst.circuits(qubits=14, kinds=["wide"]))
def test_a_generated_wide_circuit_has_the_answer_of_a_plain_simulation(circuit):
    state, indices = plain(circuit), range(0, 2**14, 701)
    assert np.allclose(qn.oracle.amplitudes(circuit, indices), state[indices], rtol=0, atol=1e-14)
    assert np.count_nonzero(state) == len(state)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("kind", ["groups", "sparse", "chain", "whole"])
def test_a_wide_state_is_judged_block_by_block(kind, monkeypatch):
    links = [Gate("cx", (wire, wire + 1)) for wire in range(13)]
    layer = list(turned(14).operations)
    gates = {
        "groups": [*layer, Gate("ccx", (13, 0, 6)), Gate("swap", (1, 12)), Gate("cy", (2, 9))],
        "sparse": [layer[0], *links, layer[13]],
    }.get(kind, [*layer, *links, *layer])
    monkeypatch.setattr("qnumcheck.oracle.forms.QUICK_WORK", 1 << (14 if kind == "chain" else 27))
    circuit = Circuit(14, [*gates, Gate("rzz", (0, 13), (0.3,))])
    state = plain(circuit, np.complex64)
    outcome = qn.assert_matches(state.reshape([2] * 14), circuit)
    assert outcome.error == pytest.approx(np.linalg.norm(state - plain(circuit)), rel=1e-6)
    assert qn.assert_matches(np.abs(state) ** 2, circuit, quantity="probabilities")
    state[12345] += 0.01
    assert "around index 12345" in refusal(state, circuit)


@pytest.mark.usefixtures("small_blocks")
def test_what_is_wrong_with_a_wide_state_is_said():
    circuit = Circuit(12, [*turned(12).operations, Gate("crx", (0, 5), (1.0,))])
    state = plain(circuit)
    mirrored = state.reshape([2] * 12).T
    assert qn.assert_matches(1j * mirrored, circuit, bit_order="little", up_to_phase=True)
    assert "wires reversed" in refusal(mirrored, circuit)
    assert "global phase" in refusal(1j * state, circuit)
    assert "shape (2048,)" in refusal(state[::2], circuit)
    assert "failed" in refusal(np.zeros(4096), circuit, quantity="probabilities")
    state[[3000, 4000]] = np.nan
    assert "NaN, first at index 3000" in refusal(state, circuit)


@pytest.mark.slow
def test_a_fault_past_index_2_to_the_24_is_caught():
    state = np.full(2**25, 2**-12.5, np.complex64)
    circuit = Circuit(25, [Gate("h", (wire,)) for wire in range(25)])
    assert qn.assert_matches(state, circuit)
    state[2**24 + 1] *= -1
    assert f"around index {2**24 + 1}" in refusal(state, circuit)


def product_simulator(circuit, indices):
    """One-qubit gates only. Its index is kept in 37 bits."""
    wires = [np.array([1, 0j])] * circuit.qubits
    for gate in circuit.gates():
        wires[gate.wires[0]] = gate.matrix() @ wires[gate.wires[0]]
    return [
        math.prod(wire[index % 2**37 >> place & 1] for place, wire in enumerate(wires[::-1]))
        for index in indices
    ]


@pytest.mark.parametrize("seconds", [0, 20])
def test_a_wide_failure_is_cut_to_the_narrowest_width_in_a_bounded_time(seconds, monkeypatch):
    monkeypatch.setattr(shrinking, "WIDE_SECONDS", seconds)
    circuits = qst.circuits(qubits=60, gates=["ry", "rz"]).filter(lambda circuit: True)
    result = qn.verify(product_simulator, circuits, quantity="amplitudes", examples=2, seed=0)
    assert (result.status, result.worst.circuit.qubits) == ("failed", 38)
    assert "narrowest width found to fail is 38 qubits" in str(result)
    assert ("cut short" in str(result)) == (result.worst.circuit.size > 2) == (not seconds)


@pytest.mark.slow
def test_aers_matrix_product_state_at_100_qubits():
    pytest.importorskip("qiskit_aer")
    for quantity in ("amplitudes", "expectation"):
        assert qn.verify("aer", qst.circuits(qubits=100), quantity=quantity, examples=3, seed=0)


def test_amplitudes_on_the_command_line(tmp_path, capsys):
    path = tmp_path / "flip.qasm"
    path.write_text(Circuit(3, [Gate("x", (0,))]).to_qasm())
    assert main(["verify", str(path), "--quantity", "amplitudes", "--indices", "0,0b100"]) == 0
    assert main(["verify", str(path), "--quantity", "amplitudes", "--indices", "8"]) == 2
    assert "index 8" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("simulator", "options", "message"),
    [
        (print, {}, "100 qubits is past the limit of 40.*amplitudes"),
        (lambda circuit: 0, {"quantity": "amplitudes"}, "needs indices"),
        ("jax", {"quantity": "expectation"}, "jax holds the whole state"),
    ],
)
def test_what_cannot_be_run_at_a_width_is_refused(simulator, options, message):
    with pytest.raises(qn.Error, match=message):
        qn.verify(simulator, qst.circuits(qubits=100), examples=2, seed=0, **options)
