"""What is tried does not depend on how the strategy is written, and stays within it."""

import json

import numpy as np
import numpy_simulator as honest
import pytest
from hypothesis import strategies as st

import qnumcheck as qn
from qnumcheck import strategies as qst
from qnumcheck.report.verification import as_json

FEW = qst.circuits(gates=["h", "t", "u3", "crz"], max_depth=120)


def faulty(change):
    def matrix(gate, dtype):
        return change(gate, honest.matrix(gate, dtype)).astype(dtype)

    return lambda circuit, dtype: honest.run(circuit, dtype, matrix)


def recorded(strategy, **options):
    circuits = []

    def simulator(circuit, dtype):
        circuits.append(circuit)
        return honest.run(circuit, dtype)

    return qn.verify(simulator, strategy, seed=0, **options), circuits


def without_a_small_phi(gate, matrix):
    if gate.name != "u3" or abs(gate.params[1]) > 1e-5:
        return matrix
    return qn.Gate("u3", gate.wires, (gate.params[0], 0, gate.params[2])).matrix()


@pytest.mark.parametrize(
    "strategy",
    [
        FEW.filter(lambda circuit: all(gate.name != "t" for gate in circuit.gates())),
        FEW.map(lambda c: qn.Circuit(c.qubits, [qn.Gate("x", (0,)), *c.operations])),
        st.one_of(qst.circuits(gates=["x"]), FEW),
        st.integers(2, 3).flatmap(lambda n: qst.circuits(qubits=n, gates=["u3", "cx"])),
    ],
    ids=["filter", "map", "one_of", "flatmap"],
)
def test_directed_circuits_run_through_any_wrapping(strategy):
    result = qn.verify(faulty(without_a_small_phi), strategy, seed=0, examples=24)
    assert {group.name: group.worst.status for group in result.results}["angle sweep"] == "failed"


@pytest.mark.parametrize(
    "change",
    [
        lambda g, m: np.diag([1, np.exp(0.785400j)]) if g.name == "t" else m,
        lambda g, m: m.T if g.wires == (8,) else m,
    ],
    ids=["a constant of five digits", "one high wire"],
)
def test_a_fault_that_needs_many_repeats_or_many_wires_is_caught(change):
    assert qn.verify(faulty(change), FEW, seed=0, examples=24).status == "failed"


def test_a_filter_is_kept_to_and_what_it_excludes_is_said():
    def is_allowed(circuit):
        return circuit.qubits < 4 and all(abs(t) < 6.2 for g in circuit.gates() for t in g.angles)

    result, circuits = recorded(FEW.filter(is_allowed), examples=40)
    assert (result.ok, result.examples) == (True, 40)
    assert all(map(is_allowed, circuits))
    said = " ".join(result.untested)
    assert "arge angles were not tried" in said
    assert "more than 3 qubits" in said


def test_shrinking_keeps_to_a_filter():
    strategy = FEW.filter(lambda circuit: circuit.size >= 5)
    result = qn.verify(faulty(lambda g, m: m.conj()), strategy, seed=0, examples=16)
    assert (result.status, result.worst.circuit.size >= 5) == ("failed", True)


def test_widths_that_were_asked_for_are_kept_to():
    _, circuits = recorded(qst.circuits(qubits=range(2, 4), gates=["h", "cx"]), examples=20)
    assert {circuit.qubits for circuit in circuits} == {2, 3}


def test_what_was_not_tried_is_in_the_result_the_report_and_the_json():
    result, _ = recorded(st.just(qn.Circuit(3, [qn.Gate("rx", (0,), (1e-4,))])))
    gates, angles, widths, directed = result.untested
    assert all(word in gates for word in (" ry,", "unitary", "noise channels"))
    assert " rx," not in gates
    assert angles.startswith("Special angles and large angles were not tried")
    assert "1 to 2 or more than 3 qubits" in widths
    assert "not built on qst.circuits" in directed
    assert f"untested: {widths}" in str(result)
    assert json.loads(as_json(result))["untested"] == list(result.untested)


def test_too_few_examples_are_said_to_be():
    result, _ = recorded(None, examples=8)
    assert result.examples == 8
    assert "too few examples" in result.untested[-1]
