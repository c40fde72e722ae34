"""``check_gradient`` against derivatives that are known in closed form."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st

import qnumcheck as qn
from qnumcheck.accuracy.gradient import derivative, survey


def close(truth):
    return pytest.approx(np.asarray(truth), rel=1e-10, abs=0)


def shifted_sine(factor):
    """A sine whose derivative is a parameter shift, which is right with a factor of one half."""

    @jax.custom_vjp
    def sine(x):
        return jnp.sin(x)

    def backward(x, cotangent):
        return (factor * cotangent * (jnp.sin(x + jnp.pi / 2) - jnp.sin(x - jnp.pi / 2)),)

    sine.defvjp(lambda x: (sine(x), x), backward)
    return sine


RIGHT, WRONG = shifted_sine(0.5), shifted_sine(1.0)


@jax.custom_jvp
def cube(x):
    return x**3


@cube.defjvp
def cube_rule(primals, tangents):
    return cube(*primals), 3 * primals[0] ** 2 * tangents[0]


def powers_until_ten(x):
    return jax.lax.while_loop(lambda y: y < 10, lambda y: y * x, x)


SOUND = {
    "a shift rule": (RIGHT, 0.5, 1, math.cos(0.5)),
    "a shift rule twice": (RIGHT, 0.5, 2, -math.sin(0.5)),
    "a flat point": (cube, 0.0, 2, 0),
    "a constant": (lambda x: jnp.ones(()), 0.5, 1, 0),
    "a tiny argument": (jnp.log, 2.0**-100, 1, 2.0**100),
    "next to a kink": (jnp.abs, -(2.0**-100), 1, -1),
    "on a large offset": (lambda x: 2.0**100 + x, 0.5, 1, 1),
    "the edge of the domain": (lambda x: x + x**1.5, 0.0, 1, 1),
    "a harmless stop": (
        lambda x: x * jnp.exp(x - (m := jax.lax.stop_gradient(x))) * jnp.exp(m),
        0.5,
        1,
        1.5 * math.exp(0.5),
    ),
    "a while loop": (powers_until_ten, 1.5, 2, 30 * 1.5**4),
}


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("name", SOUND)
def test_a_right_derivative_passes_and_has_its_true_value(name, x64):
    function, point, order, truth = SOUND[name]
    with jax.enable_x64(x64):
        diagnosis = qn.check_gradient(function, point, order=order)
    assert diagnosis.ok
    assert diagnosis.worst.exact == close(truth)


def test_of_several_rules_the_wrong_one_is_blamed(blamed):
    def loss(x):
        first = RIGHT(x)
        second = WRONG(first)
        return cube(second)

    diagnosis = qn.check_gradient(jax.jit(loss), 0.5)
    inner = math.sin(0.5)
    assert diagnosis.verdict == "wrong-derivative"
    assert not diagnosis.stable
    assert diagnosis.worst.exact == close(
        3 * math.sin(inner) ** 2 * math.cos(inner) * math.cos(0.5)
    )
    assert blamed(diagnosis) == ["def backward(x, cotangent):", "second = WRONG(first)"]


def test_a_rule_is_held_to_the_dtype_unless_it_is_given_a_tolerance():
    rough = shifted_sine(0.5000001)
    assert qn.check_gradient(rough, 0.5).ok
    with jax.enable_x64(True):
        assert qn.check_gradient(rough, 0.5).verdict == "wrong-derivative"
        assert qn.check_gradient(rough, 0.5, rtol=1e-6).ok


def test_a_large_entry_does_not_hide_a_wrong_small_one():
    diagnosis = qn.check_gradient(lambda x: 1e6 * x[0] + WRONG(x[1]) / 1024, jnp.array([1, 0.5]))
    assert (diagnosis.verdict, diagnosis.worst.index) == ("wrong-derivative", (1,))


def test_a_right_second_derivative_does_not_hide_a_wrong_first():
    diagnosis = qn.check_gradient(lambda x: x * x + jax.lax.stop_gradient(x), 0.5, order=2)
    assert (diagnosis.verdict, diagnosis.worst.exact) == ("wrong-derivative", 2)


def test_only_the_stop_that_matters_is_blamed(blamed):
    def loss(x):
        total = jax.nn.logsumexp(x)
        return total * jax.lax.stop_gradient(x[0])

    diagnosis = qn.check_gradient(loss, jnp.array([1.0, 2]))
    assert blamed(diagnosis) == ["return total * jax.lax.stop_gradient(x[0])"]


@pytest.mark.parametrize(
    ("function", "order", "reason"),
    [
        (jax.nn.relu, 1, "0 on the left and 1 on the right"),
        (lambda x: jnp.maximum(x, -x), 1, "-1 on the left and 1 on the right"),
        (jnp.sign, 1, "jumps"),
        (jnp.cbrt, 1, "without bound"),
        (jnp.abs, 2, "the first derivative jumps"),
        (lambda x: x * jnp.abs(x), 2, "-2 on the left and 2 on the right"),
    ],
)
def test_at_a_kink_there_is_no_derivative(function, order, reason):
    diagnosis = qn.check_gradient(function, 0.0, order=order)
    assert not diagnosis.stable
    assert np.isnan(diagnosis.worst.exact)
    assert "There is no" in diagnosis.notes[0]
    assert reason in diagnosis.notes[0]


def test_the_kink_that_reaches_the_result_is_blamed(blamed):
    def loss(x):
        smooth = jnp.abs(x) ** 2
        sharp = jnp.clip(x, 0, 1)
        return smooth + sharp

    assert blamed(qn.check_gradient(loss, 0.0)) == ["sharp = jnp.clip(x, 0, 1)"]


def test_a_smooth_function_that_is_made_of_kinks(blamed):
    def sinc(x):
        is_zero = x == 0
        return jnp.where(is_zero, 1, jnp.sin(x) / jnp.where(is_zero, 1, x))

    diagnosis = qn.check_gradient(sinc, 0.0, order=2)
    assert (diagnosis.worst.exact, blamed(diagnosis)) == (close(-1 / 3), ["is_zero = x == 0"])
    modulus = qn.check_gradient(lambda x: jnp.abs(1j * x) ** 2, 0.0, order=2)
    # JAX 0.10 gives 0 here. Later ones divide by a root, and give NaN.
    hazard = "norm-at-zero" if np.isnan(modulus.worst.value) else "abs-squared-hessian"
    assert (modulus.worst.exact, modulus.blame[0].hazard) == (2, hazard)


def test_a_nan_gets_the_true_value():
    diagnosis = qn.check_gradient(lambda x: jnp.cos(jnp.sqrt(x @ x)) + 3 * x[1], jnp.zeros(2))
    assert diagnosis.verdict == "non-finite"
    assert diagnosis.worst.exact == close([0, 3])


def test_rounding_is_not_a_wrong_rule():
    diagnosis = qn.check_gradient(lambda x: (1 - jnp.cos(x)) / x, 2.0**-14)
    assert (diagnosis.verdict, diagnosis.blame[0].hazard) == ("unstable", "one-minus-cos")
    assert diagnosis.worst.exact == close(0.5 - 2.0**-28 / 8)


def test_pytrees_complex_numbers_and_several_arguments():
    def function(count, p, t):
        return count * jnp.exp(1j * t) * p["z"] ** 2

    diagnosis = qn.check_gradient(function, 2, {"z": 1 + 2j, "n": 3}, 0.5, argnums=(1, -1))
    slope = 4 * np.exp(0.5j) * (1 + 2j)
    assert diagnosis.ok
    assert {output.name: output.exact for output in diagnosis.outputs} == {
        "d(result.real)/d(argument 2['z'])": close(slope),
        "d(result.imag)/d(argument 2['z'])": close(-1j * slope),
        "d(result)/d(argument 3)": close(2j * np.exp(0.5j) * (1 + 2j) ** 2),
    }


def test_a_hessian_of_an_array():
    diagnosis = qn.check_gradient(lambda x: x * x[0] ** 2, jnp.array([2.0, 3]), order=2)
    assert diagnosis.ok
    assert diagnosis.worst.exact == close([[[12, 0], [0, 0]], [[6, 4], [4, 0]]])


@pytest.fixture
def little_work(monkeypatch):
    """Makes a few dozen parameters count as many."""
    monkeypatch.setattr(survey, "_WORK_FOR_ALL", 0)
    monkeypatch.setattr(survey, "_WORK_FOR_FAULTS", 3e6)


def test_many_parameters_are_tested_along_directions(little_work):
    x = jnp.arange(80) / 64
    right = qn.check_gradient(lambda x: RIGHT(x).sum(), x)
    assert right.ok
    assert "seeded directions" in str(right)
    one_wrong = qn.check_gradient(lambda x: RIGHT(x).at[57].set(WRONG(x[57])), x)
    assert (one_wrong.verdict, one_wrong.worst.index) == ("wrong-derivative", (57,))
    assert "seeded weights" in str(one_wrong)


def test_an_entry_that_was_not_measured_has_no_exact_value(little_work):
    x = np.arange(80, dtype=np.float32) / 64
    exact = qn.check_gradient(lambda x: WRONG(x).sum(), x).worst.exact
    known = ~np.isnan(exact)
    assert 0 < known.sum() < x.size
    assert exact[known] == close(np.cos(x.astype(float))[known])


def test_the_hessian_of_very_many_parameters_is_tested_through_a_product(monkeypatch):
    monkeypatch.setattr(derivative, "MOST_SLOPES", 2)
    z = jnp.arange(2) * (1 + 2j)
    assert qn.check_gradient(lambda z: (z**3).real.sum(), z, order=2).ok
    assert not qn.check_gradient(lambda z: (abs(z[0]) ** 2 + z**3).real.sum(), z, order=2).stable


def test_a_search_finds_where_a_rule_is_wrong():
    def clipped(x):
        return jnp.where(x > 2, jax.lax.stop_gradient(x), x)

    found = qn.check_gradient(clipped, st.floats(1, 5), examples=10, seed=0)
    assert found.verdict == "wrong-derivative"
    assert found.arguments[0] > 2


def test_what_cannot_be_differenced_is_unchecked():
    outside = jax.custom_jvp(
        lambda x: jax.pure_callback(np.sin, jax.ShapeDtypeStruct((), x.dtype), x)
    )
    outside.defjvps(lambda tangent, _, x: tangent * jnp.cos(x))
    assert qn.check_gradient(outside, 0.5).verdict == "unchecked"
    assert qn.check_gradient(lambda x: jnp.frexp(x)[0], 3.0).verdict == "unchecked"


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((), {}, "no argument"),
        ((1,), {}, "no floating-point number in argument 1"),
        ((jnp.ones(0),), {}, "no floating-point number in argument 1"),
        ((1.0,), {"argnums": 1}, "argnums must be"),
        ((1.0,), {"argnums": ()}, "argnums must be"),
        ((1.0,), {"order": 3}, "order must be"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(qn.UsageError, match=message):
        qn.check_gradient(lambda x=0: jnp.sum(x) + 0.5, *arguments, **options)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
@pytest.mark.parametrize(("inner", "trusted"), [(WRONG, True), (cube, True), (None, False)])
def test_check_says_when_it_trusts_a_rule(wrap, inner, trusted):
    def loss(x):
        return inner(x) if inner else jax.nn.relu(x) * jnp.logaddexp(x, 1)

    line = f"{__file__}:{loss.__code__.co_firstlineno + 1}"
    notes = qn.check(jax.grad(wrap(loss)), 0.5).notes
    assert any(f"rule is trusted at {line}" in note for note in notes) == trusted
    assert not qn.check(wrap(loss), 0.5).notes
    assert "trusted" not in str(qn.check_gradient(wrap(loss), 0.5))
