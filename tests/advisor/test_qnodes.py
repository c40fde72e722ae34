"""``advise`` judges a QNode's or a tape's own measurements, over its batch."""

import math

import numpy as np
import pennylane as qml
import pytest

import qnumcheck as qn
from qnumcheck.advisor import measure
from qnumcheck.advisor.recipes import RECIPES
from qnumcheck.setups import BFLOAT16_ANGLES, DOUBLE, SINGLE

# bfloat16 makes these 1.1015625 and 0.69921875.
ANGLES, ROUNDED = np.array([1.1, 0.7]), np.array([141 / 128, 179 / 256])


@pytest.fixture(autouse=True)
def _few_rows(monkeypatch):
    monkeypatch.setattr(
        measure, "RECIPES", {s: RECIPES[s] for s in (BFLOAT16_ANGLES, SINGLE, DOUBLE)}
    )


def node(measured, wires="badc"):
    @qml.qnode(qml.device("default.qubit"))
    def circuit(angles, scale=1):
        qml.RX(scale * angles[..., 0], wires[0])
        qml.RY(angles[..., 1], wires[1])
        qml.CNOT([wires[0], wires[2]])
        qml.CNOT([wires[1], wires[3]])
        return measured()

    return circuit


MEASUREMENTS = [
    ("expectation", lambda: qml.expval(qml.Z("d"))),
    ("expectation", lambda: qml.expval(qml.Hamiltonian([30, -2], [qml.Z("a"), qml.Z("d")]))),
    ("expectation", lambda: qml.expval(qml.Hermitian(np.diag([1.0, 5, 2, -9]), ["d", "a"]))),
    ("expectation", lambda: qml.expval(qml.Hermitian(np.diag([1e-10, 0]), "a") @ qml.Z("b"))),
    ("expectation", lambda: qml.expval(qml.Projector([1, 0], ["b", "c"]))),
    ("variance", lambda: qml.var(3 * qml.Z("a") + qml.Y("b") @ qml.X("d"))),
    ("probabilities", lambda: qml.probs(["c", "b"])),
    ("probabilities", lambda: qml.probs(op=qml.Y("b") @ qml.X("d"))),
    ("density_matrix", lambda: qml.density_matrix(["a"])),
    ("purity", lambda: qml.purity(["b"])),
    ("entropy", lambda: qml.vn_entropy(["b"])),
    ("mutual_information", lambda: qml.mutual_info(["b"], ["d"], log_base=10)),
    ("state", qml.state),
]


@pytest.mark.parametrize(("name", "measured"), MEASUREMENTS)
def test_the_error_is_that_of_the_measurement(name, measured):
    circuit = node(measured)
    shift = np.linalg.norm(circuit(ROUNDED) - circuit(ANGLES))
    advice = qn.advise(circuit, ANGLES, atol=1e-6 * shift)
    assert advice.options[0].error == pytest.approx(shift, rel=0.01, abs=0)
    assert (advice.quantity, advice.best.name, advice.notes) == (name, "complex128", ())


def test_the_worst_of_a_batch_and_of_several_measurements_counts():
    circuit = node(lambda: (qml.probs("a"), qml.expval(100 * qml.Z("b")), qml.expval(qml.Z("a"))))
    advice = qn.advise(circuit, np.array([[0.5, 0.5], ANGLES / 2, [0.25, 0]]), scale=2, atol=1)
    shift = 100 * abs(math.cos(ROUNDED[0]) - math.cos(ANGLES[0]))
    assert advice.options[0].error == pytest.approx(shift, rel=1e-3)
    assert (advice.quantity, advice.trials) == ("probabilities and expectation", 3)


def test_a_tape_has_its_measurement_unless_an_observable_is_given():
    tape = qml.tape.QuantumScript([qml.RX(1.1, 3)], [qml.expval(5 * qml.Z(3))])
    own, given = qn.advise(tape, atol=1), qn.advise(tape, atol=1, observable="IIIZ")
    assert own.options[0].error == pytest.approx(5 * given.options[0].error, rel=1e-3)
    assert qn.advise(tape, shots=100).tolerance == pytest.approx(5 * math.sin(1.1) / 10)


def test_samples_are_held_to_the_noise_of_their_wires():
    advice = qn.advise(node(lambda: qml.counts(wires="b")), ANGLES, shots=100)
    assert advice.tolerance == pytest.approx(math.sin(1.1) / math.sqrt(2) / 10)


@pytest.mark.slow
def test_the_gradient_is_that_of_the_measurement():
    def error(weight):
        circuit = node(lambda: qml.expval(weight * qml.Z("a")))
        return qn.advise(circuit, ANGLES, atol=1, trainable=True).options[0].gradient_error

    assert error(64) == pytest.approx(64 * error(1))
    assert 1e-4 < error(1) < 1e-2


def test_what_is_not_judged_is_named():
    shadow = node(lambda: qml.classical_shadow(["a"]))
    assert "the state is judged" in str(qn.advise(shadow, ANGLES, atol=1))
    split = qml.transforms.split_non_commuting(node(lambda: qml.expval(qml.X("a") + qml.Z("a"))))
    assert "A transform makes 2 tapes" in str(qn.advise(split, ANGLES, atol=1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((node(qml.state),), "the QNode raised TypeError.*angles"),
        ((math.cos, 1), "not any other function"),
        ((qn.Circuit(1), 1e-3), "a circuit cannot take arguments"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(qn.UsageError, match=message):
        qn.advise(*arguments, atol=1)
