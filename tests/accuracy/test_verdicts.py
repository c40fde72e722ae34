"""Tolerances, zeros, accumulation, and what tracing rounds."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy.linalg import expm
from jax.scipy.special import logsumexp

import qnumcheck as qn

HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
SURVIVALS = np.array([1 - 1e-9, 1 - 2e-9])


def one_minus_cos(t):
    return 1 - jnp.cos(t)


@pytest.mark.parametrize("small", [1e-4, 1e-9])
def test_a_batch_does_not_hide_a_lost_entry(small):
    diagnosis = qn.check(one_minus_cos, jnp.array([0.5, small, 1.0]))
    assert diagnosis.verdict == "unstable"
    assert diagnosis.worst.lost.tolist() == [False, True, False]
    assert diagnosis.worst.exact[1] == pytest.approx(small**2 / 2, rel=1e-6, abs=0)
    assert (diagnosis.worst.index, diagnosis.worst.digits) == ((1,), 0)
    assert diagnosis.blame[0].rule == "QNC605 one-minus-cos"
    assert qn.check(one_minus_cos, jnp.array([0.5, small, 1.0]), atol=1e-7).ok


def test_correct_digits_are_those_of_the_entry_shown():
    output = qn.check(one_minus_cos, jnp.array([0.01, 0.0, np.pi])).worst
    exact = 2 * np.sin(float(np.float32(0.01)) / 2) ** 2
    assert output.index == (0,)
    assert output.digits == pytest.approx(-np.log10(abs(output.value[0] / exact - 1)), abs=0.01)


def test_each_output_has_the_tolerance_of_what_flows_into_it():
    def mixed(t, half):
        total = lax.fori_loop(0, 2, lambda _, xs: (xs[0] * t, xs[1] + half), (t, half))
        return total[0], total[1].astype(jnp.float32), jnp.where(half > 0, t, 0)

    outputs = qn.check(mixed, 1.0, jnp.bfloat16(1)).outputs
    expected = [2 ** (-bits * 2 / 3) for bits in (23, 7, 23)]
    assert [output.tolerance / output.scale for output in outputs] == pytest.approx(expected)


def test_a_variance_of_equal_samples_is_no_true_zero():
    diagnosis = qn.check(lambda x: jnp.mean(x**2) - jnp.mean(x) ** 2, jnp.full(7, 1000.1))
    assert (diagnosis.verdict, diagnosis.worst.exact) == ("unstable", 0)


def test_what_a_rounded_constant_leaves_of_a_zero_is_zero():
    plus = jnp.asarray(np.diag([1, np.exp(0.25j * np.pi)]) @ HADAMARD[0])

    def z(t):
        weights = abs(jnp.exp(1j * t * jnp.array([-1, 1])) * plus) ** 2
        return weights[0] - weights[1]

    diagnosis = qn.check(z, 0.3)
    assert diagnosis.ok
    assert diagnosis.worst.is_zero
    assert diagnosis.worst.exact != 0


def steps(t):
    gate = jnp.array([[jnp.cos(t), -jnp.sin(t)], [jnp.sin(t), jnp.cos(t)]])
    return lax.fori_loop(0, 3000, lambda _, state: gate @ state, jnp.array([1.0, 0]))


def test_rounding_that_adds_up_is_counted_and_the_advised_tolerance_is_met():
    diagnosis = qn.assert_stable(steps, 1e-3)
    assert (diagnosis.verdict, diagnosis.ok) == ("accumulated", False)
    assert re.search(r"Up to 6,00\d roundings", str(diagnosis))
    assert "compute in float64" in str(diagnosis)
    assert qn.check(steps, 1e-3, rtol=float(re.search(r"rtol=(\S+)\.", str(diagnosis))[1])).ok


def test_a_long_loop_does_not_excuse_a_cancellation():
    with pytest.raises(AssertionError, match="one-minus-cos"):
        qn.assert_stable(lambda t: steps(t) * one_minus_cos(20 * t), 1e-3)


def test_a_constant_that_rounds_to_one_is_named(blamed):
    def failure(n):
        survival = jnp.power(1 - 1e-9, n)
        return 1 - survival

    diagnosis = qn.check(failure, 1000.0)
    assert diagnosis.verdict == "unstable"
    assert diagnosis.worst.exact == pytest.approx(1e-6, rel=1e-5)
    assert blamed(diagnosis)[1] == "survival = jnp.power(1 - 1e-9, n)"
    assert "constant 0.999999999 is narrowed to float32" in diagnosis.blame[1].cause


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit, jax.checkpoint])
def test_a_numpy_array_that_is_narrowed_is_named(transform):
    diagnosis = qn.check(transform(lambda n: 1 - SURVIVALS**n), jnp.float32(1000))
    assert diagnosis.worst.exact == pytest.approx([1e-6, 2e-6], rel=1e-5)
    assert "constant of shape (2,) is narrowed" in str(diagnosis)


def test_a_narrowed_argument_is_named_but_a_python_float_is_what_jax_makes_of_it():
    diagnosis = qn.check(lambda t: jnp.subtract(t, 1), np.float64(1 + 1e-9))
    assert diagnosis.worst.exact == pytest.approx(1e-9)
    assert "argument 1.000000001 is narrowed" in diagnosis.blame[0].cause
    assert qn.check(lambda t: jnp.subtract(t, 1), 1 + 1e-9).ok
    assert qn.check(lambda t: jnp.where(t <= 0.1, t, 5), 0.1).ok


def test_the_second_trace_leaves_nothing_in_the_caches_of_x64():
    scaled = jax.jit(lambda x: x * 0.1)
    qn.check(scaled, 1.0)
    assert scaled(1.0).dtype == np.float32
    with jax.enable_x64():
        assert scaled(1.0) == 0.1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_single_precision_constant_in_double_code_is_named(dtype, blamed):
    gate = HADAMARD.astype("float32").astype(dtype)

    def turned(state):
        halved = state * np.float32(0.5)
        return gate @ halved

    with jax.enable_x64():
        diagnosis = qn.check(turned, jnp.array([0.6, 0.8]))
        assert qn.check(lambda state: HADAMARD @ state, jnp.array([0.6, 0.8])).ok
    assert diagnosis.verdict == "unstable"
    assert blamed(diagnosis) == ["return gate @ halved"]
    assert 1e-9 < diagnosis.error < 1e-7


def test_work_before_tracing_is_unchecked_or_noted():
    assert qn.check(lambda t: jnp.sin(np.float32(0.5)), 0.5).verdict == "unchecked"
    assert qn.check(lambda: jnp.sin(0.5)).ok
    assert qn.check(jnp.sin, 0.5).notes == []
    assert "result[1]" in qn.check(lambda t: (t * 2, jnp.ones(2)), 0.5).notes[0]
    assert __file__ in qn.check(lambda v: jnp.dot(HADAMARD, v), jnp.ones(2)).notes[0]


@pytest.mark.parametrize(
    ("function", "argument", "cause", "cure"),
    [
        (lambda x: logsumexp(x, b=jnp.array([1.0, -1])), [0.1, 0.9], "negative sum", "return_sign"),
        (jnp.log, [-0.5, 1], "negative number", "domain"),
        (lambda x: expm(-1e7 * jnp.diag(x)), [1.0, 2], "max_squarings", "larger"),
    ],
)
def test_a_nan_is_given_its_reason(function, argument, cause, cure):
    [blame, *_] = qn.check(function, jnp.array(argument)).blame
    assert cause in blame.cause
    assert cure in blame.cure


def test_a_difference_of_two_probabilities_is_no_variance():
    hadamard = np.float32([[1, 1], [1, -1]]) / np.float32(2**0.5)

    def z(t):
        psi = hadamard @ jnp.stack([jnp.cos(t / 2), jnp.sin(t / 2)])
        return psi[0] ** 2 - psi[1] ** 2

    assert qn.assert_stable(z, np.float32(1e-4)).worst.exact == pytest.approx(1e-4, rel=1e-6)


@pytest.mark.parametrize(
    "constant", [1e9, -2.5e9, 479001600, 65537.5, 1 + 2**-20, 1 - 2**-20, np.arange(2**18) / 2**18]
)
def test_an_exact_constant_that_fits_float32_is_not_taken_for_a_rounded_one(constant):
    assert qn.check(lambda t: t * constant, np.float64(1e-6)).verdict == "accurate"


@pytest.mark.parametrize("constant", [0.1, 0.5**0.5, 1000 * np.pi, np.linspace(0, 1, 50)])
def test_a_constant_that_float32_has_rounded_is_still_found(constant):
    widened = np.float64(np.float32(constant))
    assert qn.check(lambda t: t * widened, np.float64(1e-6)).verdict == "unstable"
