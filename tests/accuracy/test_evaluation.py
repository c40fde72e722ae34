import tracemalloc

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from jax import lax
from jax.scipy.linalg import expm

import qnumcheck as qn

X = np.array([[0, 1], [1, 0]])


@pytest.fixture(autouse=True)
def _many_digits():
    with mpmath.workdps(120):
        yield


def single(number):
    return mpmath.mpf(float(np.float32(number)))


def agrees(exact, truth, digits=25):
    return abs(exact.to_mpmath() - truth) <= abs(truth) * mpmath.mpf(10) ** -digits


@pytest.mark.parametrize(
    ("function", "closed_form"),
    [
        (lambda x: 1 - jnp.cos(x), lambda x: 2 * mpmath.sin(x / 2) ** 2),
        (lambda x: jnp.exp(1j * x) - 1, lambda x: mpmath.expm1(1j * x)),
        (lax.erf_inv, mpmath.erfinv),
        (lax.lgamma, mpmath.loggamma),
        (lax.logistic, mpmath.sigmoid),
        (jax.grad(lax.erf), lambda x: single(2 / np.sqrt(np.pi)) * mpmath.exp(-x * x)),
        (
            lambda x: jnp.fft.fft(jnp.zeros(18).at[1].set(x))[1],
            lambda x: x * mpmath.root(1, 18, 17),
        ),
        (
            lambda x: jnp.linalg.eigvalsh(jnp.array([[1, x], [x, 0]]))[0],
            lambda x: (1 - mpmath.sqrt(1 + 4 * x * x)) / 2,
        ),
        (lambda x: jnp.linalg.inv(jnp.array([[1, 1], [1, 1 + x]]))[1, 1], lambda x: 1 / x),
    ],
)
def test_results_match_closed_forms(function, closed_form):
    assert agrees(qn.evaluate(function, 1e-4), closed_form(single(1e-4)))


def test_any_number_of_digits_is_served():
    exact = qn.evaluate(jnp.sqrt, 2.0, digits=100)
    assert exact.digits == 100
    assert agrees(exact, mpmath.sqrt(2), 100)


def test_the_result_keeps_the_functions_structure():
    result = qn.evaluate(
        lambda d: {"sum": d["x"].sum(), "rest": (d["x"].argmax(),)}, {"x": np.r_[1.0, 3]}
    )
    assert isinstance(result["sum"], qn.Exact)
    assert (float(result["sum"]), result["rest"][0]) == (4, 1)


def test_precision_rises_until_a_deep_cancellation_is_resolved():
    with jax.enable_x64():
        exact = qn.evaluate(lambda t: 1 + (1 - jnp.cos(t)) / t / t, 1e-200)
    assert agrees(exact, mpmath.mpf(1.5))


def test_precision_rises_until_chaos_is_resolved():
    exact = qn.evaluate(
        lambda x: lax.fori_loop(0, 200, lambda _, x: 4 * x * (1 - x), x), 0.25 - 2**-9
    )
    assert agrees(exact, mpmath.sin(2**200 * mpmath.asin(mpmath.sqrt(0.25 - 2**-9))) ** 2)


def test_numbers_outside_the_range_of_a_double_are_kept():
    assert agrees(qn.evaluate(lambda x: jnp.log1p(jnp.exp(-x)), 5000.0), mpmath.exp(-5000))


@pytest.mark.parametrize("t", [0.3, 0.7, 2.0])
def test_an_identity_gives_exactly_zero_even_under_a_root(t):
    exact = qn.evaluate(lambda t: jnp.sqrt(1 - jnp.sin(t) ** 2 - jnp.cos(t) ** 2), t)
    assert exact.to_mpmath() == 0


def test_expm_is_the_function_and_not_the_algorithm():
    value, slope = qn.evaluate(jax.value_and_grad(lambda t: expm(-0.5j * t * X)[0, 0].real), 1000.0)
    assert agrees(value, mpmath.cos(500))
    assert agrees(slope, -mpmath.sin(500) / 2)
    assert agrees(qn.evaluate(lambda t: expm(-0.5j * t * X)[0, 0], 1e7), mpmath.cos(5e6))


def test_digits_are_lowered_where_a_differentiated_expm_cannot_give_them():
    slope = qn.evaluate(jax.grad(lambda t: expm(-0.5j * t * X)[0, 0].real), 40_000.0)
    assert 5 < slope.digits < 25
    assert agrees(slope, -mpmath.sin(20_000) / 2, slope.digits)


def test_a_large_einsum_is_exact():
    random = np.random.default_rng(0)
    a, b = (random.normal(size=(2, 512, n)).astype(np.float32) for n in (20, 128))
    exact = qn.evaluate(lambda a, b: jnp.einsum("bil,bih->blh", a, b), a, b).to_mpmath()
    assert exact[1, 7, 99] == mpmath.fdot(a[1, :, 7].tolist(), b[1, :, 99].tolist())


def test_random_draws_are_those_of_the_traced_dtype():
    key = jax.random.key(3)
    exact = qn.evaluate(lambda key: jax.random.uniform(key, (5,)), key)
    assert np.array_equal(exact, jax.random.uniform(key, (5,)))


def test_memory_does_not_grow_with_the_length_of_a_scan():
    def peak(length):
        tracemalloc.start()
        qn.evaluate(lambda x: lax.scan(lambda c, _: (c + x, c), x, length=length)[0], np.ones(4))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(10)
    assert peak(2000) < 1.5 * peak(200)


def test_a_callback_is_refused_by_name():
    with pytest.raises(qn.UnsupportedError, match=r"pure_callback at .*test_evaluation\.py:\d+"):
        qn.evaluate(lambda x: jax.pure_callback(np.sin, x, x), 1.0)


def test_mpmaths_own_precision_is_left_alone():
    qn.evaluate(jnp.exp, 1.0, digits=300)
    assert mpmath.mp.dps == 120
