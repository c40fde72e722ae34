"""Derivatives through ``eigh`` and ``svd`` at repeated or zero levels, against closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qnumcheck as qn

T = 0.5
MIXED = np.diag([0.5, 0.25, 0.125, 0.125])


def ket(t):
    return (
        jnp.array([0.5, 0.5j, -0.5, 0.5]) * jnp.sin(t) + jnp.array([1, 1j, 1, -1]) * jnp.cos(t) / 2
    )


def pure(t):
    return jnp.outer(ket(t), ket(t).conj())


def guarded(function):
    return lambda x: jnp.where(x > 1e-6, function(jnp.where(x > 1e-6, x, 1)), 0)


def root(matrix, sqrt):
    levels, vectors = jnp.linalg.eigh(matrix)
    return vectors * sqrt(levels) @ vectors.conj().T


def fidelity(t, sqrt=jnp.sqrt):
    half = root(pure(t), sqrt)
    return sqrt(jnp.linalg.eigvalsh(half @ MIXED @ half)).sum() ** 2


def entropy(t):
    """Of a state of rank 2, with the levels cos² and sin²."""
    levels = jnp.linalg.eigvalsh(jnp.cos(t) ** 2 * pure(t) + jnp.sin(t) ** 2 * pure(t + np.pi / 2))
    return -guarded(lambda x: x * jnp.log(x))(levels).sum()


def kramers(t):
    return jnp.kron(jnp.array([[1, t], [t, -1]]), jnp.eye(2))


LOG = np.log(np.tan(T) ** 2)
# Each has its first and second derivatives at T.
SMOOTH = {
    "a guarded fidelity": (
        lambda t: fidelity(t, guarded(jnp.sqrt)),
        [np.cos(2 * T) / 4, -np.sin(2 * T) / 2],
    ),
    "a bare fidelity": (fidelity, [np.cos(2 * T) / 4, -np.sin(2 * T) / 2]),
    "an entropy": (entropy, [-np.sin(2 * T) * LOG, -2 * np.cos(2 * T) * LOG - 4]),
    "a root": (
        lambda t: root(jnp.eye(4) + 3 * pure(t), jnp.sqrt)[0, 0].real,
        [np.cos(2 * T) / 2, -np.sin(2 * T)],
    ),
    "a trace distance": (
        lambda t: abs(jnp.linalg.eigvalsh(pure(t) - pure(0.0))).sum() / 2,
        [np.cos(T), -np.sin(T)],
    ),
    "a trace norm": (
        lambda t: jnp.linalg.svdvals(pure(t) @ pure(0.0)).sum(),
        [-np.sin(T), -np.cos(T)],
    ),
    "a doubled ground level": (
        lambda t: jnp.linalg.eigvalsh(kramers(t))[0],
        [-T / np.hypot(1, T), -(np.hypot(1, T) ** -3)],
    ),
}
FLIP = np.array([[0.0, 1], [1, 0]])
ROUGH = {
    "a crossing": lambda t: jnp.linalg.eigvalsh(jnp.eye(2) + (t - T) * FLIP)[0],
    "the distance of equal states": lambda t: abs(jnp.linalg.eigvalsh(pure(t) - pure(T))).sum(),
    "a trace norm that gains rank": lambda t: jnp.linalg.svdvals(
        jnp.diag(jnp.array([1, t - T]))
    ).sum(),
    "a vector at a crossing": lambda t: jnp.linalg.eigh(jnp.eye(2) + (t - T) * FLIP)[1][0, 0],
}


def cases(names, quick):
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.mark.slow
@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("name", cases(SMOOTH, ["a guarded fidelity", "a doubled ground level"]))
def test_a_smooth_function_has_its_true_derivatives(name, x64):
    function, expected = SMOOTH[name]
    with jax.enable_x64(x64):
        for each in expected:
            function = jax.grad(function)
            assert float(qn.evaluate(function, T, digits=12)) == pytest.approx(each, rel=1e-6)


@pytest.mark.parametrize("x64", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_true_derivative_is_shown_whatever_jax_gives(x64):
    function, (expected, _) = SMOOTH["a guarded fidelity"]
    with jax.enable_x64(x64):
        assert qn.check(jax.grad(function), T).worst.exact == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("x64", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", cases(ROUGH, ["a crossing"]))
def test_a_value_that_depends_on_the_basis_is_not_shown(name, x64):
    with jax.enable_x64(x64):
        diagnosis = qn.check(jax.jit(jax.grad(ROUGH[name])), T)
    if diagnosis.verdict == "non-finite":
        assert np.isnan(diagnosis.worst.exact)
    else:
        assert diagnosis.verdict == "unchecked"
        assert "repeated or zero levels" in str(diagnosis)


@pytest.mark.parametrize("x64", [False, True])
def test_the_basis_of_a_doubled_level_is_no_error(x64):
    with jax.enable_x64(x64):
        assert qn.check(jax.grad(SMOOTH["a doubled ground level"][0]), T).ok
