"""Libraries that compute in NumPy, against closed forms."""

import math

import numpy as np
import pytest

import qnumcheck as qn

qml = pytest.importorskip("pennylane")
anp = pytest.importorskip("autograd.numpy")

WEIGHTS = [0.75, 0.25]
TURN = np.array([[0.6, -0.8j], [-0.8j, 0.6]])
RHO = TURN * WEIGHTS @ TURN.conj().T
ENTROPY = -sum(p * math.log2(p) for p in WEIGHTS)


def qnode(device="default.qubit", **options):
    @qml.qnode(qml.device(device, wires=2), **options)
    def z(t):
        qml.IsingXX(t, [0, 1])
        return qml.expval(qml.Z(0))

    return z


@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
def test_a_qnode_is_judged_in_its_own_float64(device):
    z = qnode(device)
    diagnosis = qn.check(lambda t: 1 - z(t), np.float64(1e-4))
    assert (diagnosis.verdict, diagnosis.dtype, diagnosis.estimated) == (
        "unstable",
        "float64",
        False,
    )
    assert diagnosis.worst.exact == pytest.approx(2 * math.sin(5e-5) ** 2, rel=1e-12, abs=0)


@pytest.mark.parametrize("method", ["backprop", "parameter-shift", "adjoint"])
def test_qml_grad_is_replayed(method):
    from autograd.extend import Box

    known, angle = dict(Box.type_mappings), qml.numpy.array(0.3)
    diagnosis = qn.check(qml.grad(qnode(diff_method=method)), angle)
    assert diagnosis.ok
    assert diagnosis.worst.exact == pytest.approx(-math.sin(0.3), rel=1e-14)
    assert Box.type_mappings == known


def test_a_constant_tensor_does_not_hide_the_argument():
    scale = qml.numpy.array([2.0, 3.0], requires_grad=False)
    assert qn.check(lambda x: scale * x, np.array([0.1, 0.2])).ok


@pytest.mark.slow
@pytest.mark.parametrize(("order", "truth"), [(1, -math.sin(0.3)), (2, -math.cos(0.3))])
def test_check_gradient_goes_by_autograd(order, truth):
    diagnosis = qn.check_gradient(qnode(), qml.numpy.array(0.3), order=order)
    assert (diagnosis.framework, diagnosis.verdict) == ("numpy", "accurate")
    assert diagnosis.worst.exact == pytest.approx(truth, rel=1e-13)


def test_complex_numbers_are_differentiated_as_in_jax():
    def waves(t, z):
        return anp.exp(1j * t) * z[::-1], anp.abs(z[0]) ** 2

    assert qn.check_gradient(waves, np.float64(0.3), np.array([1 + 2j, 0.5j]), argnums=(0, 1)).ok


def test_a_norm_has_no_gradient_at_zero_in_autograd():
    diagnosis = qn.check_gradient(lambda x: anp.linalg.norm(x) ** 2, np.zeros(2))
    assert diagnosis.verdict == "non-finite"


def test_plain_numpy_cannot_be_differentiated():
    with pytest.raises(qn.UsageError, match=r"autograd\.numpy"):
        qn.check_gradient(np.sin, np.float64(0.3))


@pytest.mark.slow
def test_cirqs_entropy_is_replayed():
    cirq = pytest.importorskip("cirq")
    diagnosis = qn.check(cirq.von_neumann_entropy, RHO)
    assert (diagnosis.ok, diagnosis.worst.exact) == (True, pytest.approx(ENTROPY, rel=1e-14))


@pytest.mark.slow
def test_qiskits_fidelity_is_replayed():
    states = pytest.importorskip("qiskit.quantum_info")
    diagnosis = qn.check(states.state_fidelity, RHO, np.eye(2) / 2)
    truth = 0.5 + math.sqrt(math.prod(WEIGHTS))
    assert (diagnosis.ok, diagnosis.worst.exact) == (True, pytest.approx(truth, rel=1e-14))


def test_lightning_is_estimated():
    z = qnode("lightning.qubit")
    sound, lossy = qn.check(z, np.float64(0.3)), qn.check(lambda t: 1 - z(t), np.float64(1e-6))
    assert (sound.verdict, sound.estimated, sound.error < 1e-14) == ("unchecked", True, True)
    assert (lossy.verdict, lossy.estimated) == ("unstable", True)
    assert qn.check_gradient(z, qml.numpy.array(0.3)).estimated


def test_check_says_that_it_trusts_a_rule_given_to_autograd():
    autograd = pytest.importorskip("autograd")
    anp = autograd.numpy

    @autograd.extend.primitive
    def sine(x):
        return np.sin(x)

    autograd.extend.defvjp(sine, lambda _, x: lambda g: g * anp.sin(x))
    for function in (sine, anp.sin):
        slope = autograd.grad(lambda x, f=function: anp.sum(anp.stack([f(x[0]), x @ x])))
        found = qn.assert_accurate(slope, np.array([0.3, 0.4]))
        assert ("rule is trusted" in str(found)) == (function is sine)
