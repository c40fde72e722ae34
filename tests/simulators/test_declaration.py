from functools import partial

import numpy_simulator as honest
import pytest
from hypothesis import strategies as st

import qnumcheck as qn
from qnumcheck import strategies as qst

FLIP = qn.Circuit(2, [qn.Gate("x", (0,))])


@qn.simulator(gates=["x", "ry", "CX"], max_qubits=3, bit_order="little")
def small(circuit, dtype):
    assert circuit.qubits <= 3
    assert {gate.name for gate in circuit.gates()} <= {"x", "ry", "cx"}
    return honest.run(circuit, dtype).T


@pytest.mark.parametrize(
    "circuits",
    [None, qst.circuits(gates=["ry", "h"]), st.sampled_from([FLIP, qn.Circuit(4)]), FLIP],
)
def test_a_declaration_is_kept_to(circuits):
    assert qn.verify(small, circuits, examples=12, seed=0)


def test_the_function_is_still_one():
    assert small(FLIP, dtype="complex64")[0, 1] == 1
    assert qn.verify(partial(small), FLIP).ok
    assert qn.verify(qn.simulator(honest.run), FLIP).simulator == "run"


@pytest.mark.parametrize(
    ("circuits", "message"),
    [
        (qn.Circuit(1, [qn.Gate("h", (0,))]), "does not declare the gate h"),
        (qn.Circuit(4), "4 qubits, only up to 3"),
        (qst.circuits(qubits=4), "wider than the 3 qubits"),
        (qst.circuits(gates=["h"]), "none of the declared gates"),
    ],
)
def test_circuits_outside_it_are_a_usage_error(circuits, message):
    with pytest.raises(qn.UsageError, match=message):
        qn.verify(small, circuits)


@pytest.mark.parametrize(
    "options", [{"gates": ["cnot"]}, {"gates": "h,cx"}, {"max_qubits": 0}, {"bit_order": "low"}]
)
def test_a_bad_declaration_is_refused(options):
    with pytest.raises(qn.UsageError):
        qn.simulator(**options)


def test_an_installed_package_offers_a_simulator_by_name(tmp_path, monkeypatch):
    (tmp_path / "offering.py").write_text(
        "import qnumcheck as qn\nrun = qn.simulator(bit_order='little')(lambda c: [0, 1, 0, 0])\n"
    )
    (info := tmp_path / "offering-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: offering\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[qnumcheck.simulators]\noffered = offering:run\nbroken = offering:absent\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    result = qn.verify("offered", FLIP)
    assert (result.ok, result.simulator) == (True, "offered")
    with pytest.raises(qn.UsageError, match="Did you mean 'offered'"):
        qn.verify("ofered")
    with pytest.raises(qn.UsageError, match="cannot load offering:absent"):
        qn.verify("broken")
