"""Matrix·vector steps and the Jacobian, against a plain loop and JAX's derivatives of it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qnumcheck as qn

RANDOM = np.random.default_rng(5)
CHAINS = [[], [3], [3, 0], [3, 0], [3, 0, 0, 1], [1, qn.Repeat([0, 3], 3), 1], [0, 1]]
WRITTEN = [*CHAINS[:5], [1, 0, 3, 0, 3, 0, 3, 1], [0, 1]]


def operands(size, kind=complex):
    def normal(*shape):
        real, imaginary = RANDOM.normal(size=(2, *shape)) / size**0.5
        return real + 1j * imaginary if kind is complex else real

    return normal(4, size, size), normal(size), normal(3, size)


def looped(gates, v):
    def apply(chain):
        state = v
        for label in chain:
            state = gates[label] @ state
        return state

    return jnp.stack(list(map(apply, WRITTEN)))


@pytest.fixture(autouse=True)
def _double():
    with jax.enable_x64(True):
        yield


def test_large_gates_go_by_vectors_with_the_same_values_and_derivatives():
    plan, (gates, v, _) = qn.chains.plan(CHAINS), operands(32)
    assert plan._walk(32) is not None

    def measured(apply):
        def loss(scale, v):
            return (abs(apply(gates**scale, v)) ** 2).sum()

        return apply(gates, v), jax.grad(loss, 1)(1.0, v), jax.hessian(loss)(1.0, v)

    for got, wanted in zip(
        *(jax.jit(measured, static_argnums=0)(f) for f in (plan.apply, looped)), strict=True
    ):
        np.testing.assert_allclose(got, wanted, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("size", "kind"), [(2, complex), (8, complex), (8, float)])
def test_the_jacobian_is_that_of_forward_mode(size, kind):
    plan, (gates, v, effects) = qn.chains.plan(CHAINS), operands(size, kind)
    outcomes = jax.jacfwd(lambda gates: looped(gates, v) @ effects.T, holomorphic=kind is complex)
    wanted = jax.jit(outcomes)(gates)
    np.testing.assert_allclose(plan.jacobian(gates, v, effects), wanted, atol=1e-11)
    by_name = jax.jit(plan.jacobian)(dict(enumerate(gates)), v, effects)
    np.testing.assert_allclose(np.stack([by_name[k] for k in range(4)], 2), wanted, atol=1e-11)


def test_a_repeat_is_not_expanded():
    plan = qn.chains.plan([qn.Repeat(["g"], 10**11)])
    [[slope]] = plan.jacobian({"g": np.eye(2)}, [1, 0], [[1, 0]])["g"]
    assert slope.tolist() == [[1e11, 0], [0, 0]]


@pytest.mark.parametrize("shape", [(2,), (2, 3), (0, 2)])
def test_effects_of_the_wrong_shape_are_refused(shape):
    with pytest.raises(qn.UsageError, match=r"effects has shape .* \(outcomes, 2\)"):
        qn.chains.plan([[0]]).jacobian([np.eye(2)], [1, 0], np.ones(shape))


def test_a_vast_jacobian_is_refused():
    with pytest.raises(qn.LimitError, match="GB"):
        qn.chains.plan([[0]] * 10_000).jacobian([np.eye(64)], np.ones(64), np.eye(64))
