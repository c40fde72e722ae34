import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax

import qnumcheck as qn
from qnumcheck.targets import FUNCTIONS, TARGETS

EXACT = {
    "bessel_i0e": scipy.special.i0e,
    "bessel_i1e": scipy.special.i1e,
    "erf": scipy.special.erf,
    "erf_inv": scipy.special.erfinv,
    "erfc": scipy.special.erfc,
    "logistic": scipy.special.expit,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
RANDOM = np.random.default_rng(1)
# Ordinary values, then every magnitude, then the special ones.
X = np.concatenate(
    [
        RANDOM.uniform(-1, 1, 2000),
        RANDOM.uniform(-100, 100, 2000),
        RANDOM.choice([-1, 1], 4000) * 2 ** RANDOM.uniform(-125, 127.9, 4000),
        [0, -0.0, 1, -1, np.inf, -np.inf, np.nan],
    ]
).astype(np.float32)


def arguments(name, x):
    return (x, x[::-1]) if name == "atan2" else (x,)


def ulps(value, exact):
    """The error wherever the exact result is a normal float32."""
    size = np.finfo(np.float32)
    normal = (abs(exact) >= size.tiny) & (abs(exact) <= size.max)
    value, exact = np.asarray(value)[normal], exact[normal]
    return abs(value - exact) / np.spacing(abs(exact).astype(np.float32))


@jax.jit
def every_function(x):
    return {
        name: getattr(lax, name)(*arguments(name, x)) for name in FUNCTIONS if hasattr(lax, name)
    }


@pytest.mark.parametrize("target", [name for name in TARGETS if name != "cpu"])
def test_errors_stay_within_the_bound_and_come_near_it(target):
    with qn.emulate(target):
        values = every_function(X)
    for name, value in values.items():
        with np.errstate(all="ignore"):
            exact = EXACT.get(name, getattr(np, name, None))(*arguments(name, X.astype(float)))
            overflowed = np.isinf(exact.astype(np.float32))
        bound = TARGETS[target].ulps(name)
        assert 0.9 * bound <= ulps(value, exact).max() <= bound, name
        np.testing.assert_array_equal(np.isnan(value), np.isnan(exact), err_msg=name)
        np.testing.assert_array_equal(np.isinf(value), overflowed, err_msg=name)


@pytest.fixture(scope="module")
def on_tpu():
    with qn.emulate("tpu-v5e"):
        return {name: np.asarray(value) for name, value in every_function(X).items()}


def test_values_at_zero_are_exact(on_tpu):
    at_zero = {name: set(values[X == 0]) for name, values in on_tpu.items()}
    assert at_zero["sin"] == at_zero["tanh"] == at_zero["expm1"] == at_zero["sqrt"] == {0}
    assert at_zero["cos"] == at_zero["exp"] == {1}
    assert set(on_tpu["log"][X == 1]) == {0}


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("sin", -1, 1),
        ("cos", -1, 1),
        ("tanh", -1, 1),
        ("erf", -1, 1),
        ("erfc", 0, 2),
        ("logistic", 0, 1),
        ("exp", 0, np.inf),
        ("expm1", -1, np.inf),
        ("cosh", 1, np.inf),
        ("acos", 0, np.float32(np.pi)),
        ("atan", -np.float32(np.pi / 2), np.float32(np.pi / 2)),
    ],
)
def test_values_stay_in_the_range_of_their_function(on_tpu, name, low, high):
    assert low <= np.nanmin(on_tpu[name])
    assert np.nanmax(on_tpu[name]) <= high


def test_the_error_depends_on_the_input_alone_and_keeps_symmetry(on_tpu):
    with qn.emulate("tpu-v5e"):
        np.testing.assert_array_equal(jnp.tanh(-X[::-1]), -on_tpu["tanh"][::-1])
        assert jnp.cos(-X[5]) == on_tpu["cos"][5]


@pytest.mark.parametrize(
    ("accuracy", "bound"),
    [
        (lax.AccuracyMode.DEFAULT, 116),
        (lax.AccuracyMode.HIGHEST, 1.5),
        (lax.Tolerance(ulps=200), 116),
        (lax.Tolerance(ulps=2), 1.5),
        (lax.Tolerance(rtol=1e-3), 116),
        (lax.Tolerance(rtol=1e-6), 1.5),
    ],
)
def test_accuracy_selects_the_implementation(accuracy, bound):
    x = X[:2000]
    with qn.emulate("tpu-v5e"):
        error = ulps(lax.exp(x, accuracy=accuracy), np.exp(x.astype(float))).max()
    assert 0.9 * bound <= error <= bound


def test_complex_exp_is_made_of_the_real_functions(on_tpu):
    with qn.emulate("tpu-v5e"):
        value = np.asarray(jnp.exp(lax.complex(X[:2000], X[2000:4000])))
    np.testing.assert_array_equal(value.real, on_tpu["exp"][:2000] * on_tpu["cos"][2000:4000])
    np.testing.assert_array_equal(value.imag, on_tpu["exp"][:2000] * on_tpu["sin"][2000:4000])


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_complex_sin_and_cos_are_right_and_take_the_real_errors(on_tpu, name):
    z = X[2000:4000] + 1j * X[:2000]
    with qn.emulate("tpu-v5e"):
        value, on_the_real_line = (np.asarray(getattr(jnp, name)(x)) for x in (z, z.real + 0j))
    np.testing.assert_allclose(value, getattr(np, name)(z.astype(complex)), rtol=3e-4)
    np.testing.assert_array_equal(on_the_real_line, on_tpu[name][2000:4000])


def test_division_and_other_powers_are_native():
    def compute():
        return np.asarray([3 / jnp.asarray(X), jnp.asarray(X) ** -2])

    with qn.emulate("tpu-v5e"):
        emulated = compute()
    np.testing.assert_array_equal(emulated, compute())


def test_one_over_x_is_the_reciprocal_and_other_divisions_are_native():
    x = jnp.linspace(0.1, 9, 64)
    native = 1 / x, 3 / x
    with qn.emulate("tpu-v5e"):
        reciprocal = lax.reciprocal(x)
        assert not np.array_equal(reciprocal, native[0])
        assert np.array_equal(1 / x, reciprocal)
        assert np.array_equal(jax.jit(lambda x: 1 / x)(x), reciprocal)
        assert np.array_equal(3 / x, native[1])
