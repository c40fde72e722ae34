"""QNodes and ``qml.math``, against closed forms."""

import re

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest

import qnumcheck as qn


def single(number):
    return mpmath.mpf(float(np.float32(number)))


def near(truth):
    return pytest.approx(float(truth), rel=1e-6, abs=0)


@pytest.fixture
def rotated(qml):
    def on(device):
        @qml.qnode(qml.device(device, wires=1), interface="jax")
        def circuit(t):
            qml.RX(t, 0)
            return qml.expval(qml.Z(0))

        return circuit

    return on


def test_one_minus_an_expectation_is_unstable_at_the_subtraction(rotated, blamed):
    circuit = rotated("default.qubit")

    def loss(t):
        z = circuit(t)
        return 1 - z

    diagnosis = qn.check(loss, 1e-4)
    assert diagnosis.verdict == "unstable"
    assert diagnosis.worst.exact == near(2 * mpmath.sin(single(1e-4) / 2) ** 2)
    assert blamed(diagnosis) == ["return 1 - z", "qml.RX(t, 0)"]
    assert "cancellation" in diagnosis.blame[0].cause
    assert "pennylane" in diagnosis.blame[1].inside


def test_a_gradient_that_is_identically_zero_raises_no_alarm(qml):
    @qml.qnode(qml.device("default.qubit", wires=2), interface="jax")
    def circuit(a, b):
        qml.RY(a, 0)
        qml.CNOT([0, 1])
        qml.RZ(b, 0)
        return qml.expval(qml.Z(0))

    diagnoses = [qn.check(jax.grad(circuit, 1), a, 0.4) for a in (0.7, 1.1, 2.9)]
    assert all(diagnosis.ok and diagnosis.worst.exact == 0 for diagnosis in diagnoses)
    assert any(diagnosis.error > 0 for diagnosis in diagnoses)


@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
def test_a_qnode_and_its_gradient_are_accurate(rotated, device):
    diagnosis = qn.check(jax.value_and_grad(rotated(device)), 0.75)
    assert diagnosis.ok
    value, slope = (output.exact for output in diagnosis.outputs)
    assert (value, slope) == (near(mpmath.cos(0.75)), near(-mpmath.sin(0.75)))


def test_a_lightning_qnode_is_unchecked(rotated):
    diagnosis = qn.check(rotated("lightning.qubit"), 0.3)
    assert diagnosis.verdict == "unchecked"
    assert "pure_callback" in str(diagnosis)


def test_a_pennylane_that_jax_cannot_trace_is_refused(pennylane, untraceable):
    if not untraceable:
        pytest.skip("this JAX can trace PennyLane")

    @pennylane.qnode(pennylane.device("default.qubit", wires=1), interface="jax")
    def circuit(t):
        pennylane.RX(t, 0)
        return pennylane.expval(pennylane.Z(0))

    with pytest.raises(qn.UsageError, match=re.escape(untraceable)):
        qn.check(circuit, jnp.asarray(0.3))


def depolarised(t, p):
    state = jnp.array([jnp.cos(t), 1j * jnp.sin(t)])
    return (1 - p) * jnp.outer(state, state.conj()) + p * jnp.eye(2) / 2


@pytest.mark.parametrize(("p", "verdict"), [(0.25, "accurate"), (1e-6, "unstable")])
def test_the_entropy_of_a_nearly_pure_state_is_unstable(qml, p, verdict):
    diagnosis = qn.check(lambda t, p: qml.math.vn_entropy(depolarised(t, p), [0]), 0.4, p)
    small = single(p) / 2
    assert diagnosis.worst.exact == near(
        -small * mpmath.log(small) - (1 - small) * mpmath.log1p(-small)
    )
    assert diagnosis.verdict == verdict


@pytest.mark.parametrize(("p", "verdict"), [(0.25, "accurate"), (1e-8, "unstable")])
def test_the_fidelity_of_a_nearly_pure_state_is_unstable(qml, p, verdict):
    diagnosis = qn.check(lambda t, p: qml.math.fidelity(depolarised(t, p), jnp.eye(2) / 2), 0.4, p)
    small = single(p) / 2
    assert diagnosis.worst.exact == near(0.5 + mpmath.sqrt(small * (1 - small)))
    assert diagnosis.verdict == verdict


@pytest.mark.slow
def test_a_pulse(qml):
    @qml.qnode(qml.device("default.qubit", wires=1), interface="jax")
    def driven(amplitude):
        qml.evolve((lambda a, t: a * jnp.sin(t)) * qml.X(0))([amplitude], t=[0, 2])
        return qml.expval(qml.Z(0))

    turned = 2 * 0.5 * (1 - np.cos(2))
    assert qn.assert_accurate(driven, 0.5).worst.exact == pytest.approx(np.cos(turned), abs=1e-5)
