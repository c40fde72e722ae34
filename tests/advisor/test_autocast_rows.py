"""The autocast rows of a circuit, against PennyLane under torch's real autocast."""

import numpy as np
import pennylane as qml
import pytest

import qnumcheck as qn
from qnumcheck.advisor import measure
from qnumcheck.advisor.recipes import RECIPES

torch = pytest.importorskip("torch", reason="torch is not installed: see docs/torch.md")
pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf")


@pytest.fixture(autouse=True)
def _few_rows(monkeypatch):
    few = {s: r for s, r in RECIPES.items() if "-" in s.name or s.name == "complex64"}
    monkeypatch.setattr(measure, "RECIPES", few)


def layered(*kinds):
    @qml.qnode(qml.device("default.qubit", wires=4))
    def node(angles):
        remaining = iter(angles)
        for wire in range(4):
            qml.H(wire)
            for kind in kinds:
                wires = [(wire + i) % 4 for i in range(kind.num_wires)]
                kind(*(next(remaining) for _ in range(kind.num_params)), wires=wires)
        return qml.state()

    return node, torch.from_numpy(np.random.default_rng(1).uniform(-3, 3, 40))


def under_autocast(node, angles, half):
    with torch.autocast("cpu", getattr(torch, half)):
        return node(angles.to(getattr(torch, half)))


def rows(*args, **options):
    return {option.name: option for option in qn.advise(*args, **options).options}


@pytest.mark.parametrize(
    ("half", "kinds"),
    [
        ("bfloat16", (qml.RX, qml.RY, qml.RZ)),
        ("bfloat16", (qml.CRX, qml.CRY, qml.CRZ, qml.IsingXX, qml.IsingZZ)),
        ("float16", (qml.RX, qml.RY, qml.CRX, qml.CRY)),
    ],
)
def test_the_row_is_what_pennylane_computes(half, kinds):
    node, angles = layered(*kinds)
    real = under_autocast(node, angles, half)
    row = rows(node, angles, atol=1)[f"{half}-autocast"]
    assert row.error == pytest.approx((real - node(angles)).norm().item(), rel=2e-3)
    tape = qml.workflow.construct_tape(node)(angles)
    assert qn.assert_matches(real, tape, dtype=row.dtype, atol=1.01 * row.error)
    assert row.error < qn.budget(tape, row.dtype)


def test_gates_that_are_read_as_several_are_within_the_margin():
    node, angles = layered(qml.Rot, qml.IsingYY, qml.SingleExcitation)
    real = (under_autocast(node, angles, "bfloat16") - node(angles)).norm().item()
    assert 1 / 3 < rows(node, angles, atol=1)["bfloat16-autocast"].error / real < 3


def test_cosines_that_round_to_1_stretch_the_state():
    @qml.qnode(qml.device("default.qubit"))
    def node(angle):
        for step in range(30):
            qml.RX(angle * (-1) ** step, step % 4)
        return qml.expval(qml.I(0))

    angle = torch.tensor(7 / 64)
    drift = under_autocast(node, angle, "bfloat16").item() - 1
    found = rows(node, angle, atol=0.05)
    assert found["bfloat16-autocast"].error == pytest.approx(drift, rel=1e-3)
    assert found["bfloat16-autocast"].verdict == "misses"
    assert found["bfloat16-angles"].ok
    assert "autocast" not in found["bfloat16-angles"].torch


def test_float16_is_not_advised_where_pennylane_cannot_run_it():
    node, angles = layered(qml.RX, qml.RZ)
    with pytest.raises(NotImplementedError, match="ComplexHalf"):
        under_autocast(node, angles, "float16")
    advice = qn.advise(node, angles, atol=10)
    assert [option.name for option in advice.options if not option.ok] == ["float16-autocast"]
    assert "float16-autocast: PennyLane needs complex32 for rz" in str(advice)
