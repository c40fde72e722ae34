"""The replay's integers do not wrap. Expected values come from Python's own."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import qnumcheck as qn

COUNTS = np.full(100, 3 * 10**7, np.int32)


def factorials(n):
    return lax.scan(lambda f, k: (f * k, f * k), 1, n + jnp.arange(20))[1]


OVERFLOWS = {
    "a dimension": (lambda n: 2**n, 40, 2**40),
    "an exponent past 63": (lambda n: 2**n, 70, 2**70),
    "a shift": (lambda n: 1 << n, 35, 2**35),
    "pairs": (lambda n: n * (n - 1) // 2, 70_000, math.comb(70_000, 2)),
    "a product": (lambda n: jnp.prod(n + jnp.arange(20)), 1, math.factorial(20)),
    "a loop": (lambda n: factorials(n)[17], 1, math.factorial(18)),
    "spins": (lambda bit: 1 - 2 * bit, np.uint8(1), -1),
    "a sum of spins": (lambda bits: (1 - 2 * bits).sum(), np.uint8([1, 0, 1]), -1),
    "spins from a count": (lambda bits: 1 - 2 * bits.sum(), np.uint8([1, 0, 1]), -3),
    "a difference of counts": (lambda n: 3 * (n[0] - n[1]) + 1, np.uint32([5, 900]), -2684),
    "a falling count": (lambda n: jnp.diff(n).min(), np.uint32([5, 9, 2]), -7),
    "a negated count": (lambda n: -n, np.uint32(10**6), -(10**6)),
    "unsigned pairs": (lambda n: n * (n - 1) // 2, np.uint32(70_000), math.comb(70_000, 2)),
    "an unsigned sum": (jnp.sum, np.full(100, 6 * 10**7, np.uint32), 6 * 10**9),
    "a long sum": (jnp.sum, COUNTS, 3 * 10**9),
    "a dot product": (lambda n: n @ n, COUNTS, 9 * 10**16),
    "a histogram": (lambda n: jnp.zeros(2, int).at[n % 2].add(n).max(), COUNTS, 3 * 10**9),
    "a sort": (lambda n: jnp.sort(jnp.array([n * n, 7]))[1], 50_000, 25 * 10**8),
    "a narrow cast": (lambda n: n.astype("int8"), 300, 300),
}
HARMLESS = {
    "a sign": (lambda n: (-1) ** n, 71, -1),
    "low bits": (lambda n: n * n * n & 255, 70_001, 70_001**3 % 256),
    "a wrap and its undoing": (lambda n: n + n - n, 2**31 - 1, 2**31 - 1),
    "an entry that is dropped": (lambda n: factorials(n)[4], 1, 120),
    "a hash": (lambda n: n * np.uint32(2654435761), np.uint32(5), 5 * 2654435761 % 2**32),
    "a generator": (lambda n: (n * 69069 + 1) * 69069 + 1, np.uint32(1), 475628535),
    "no increment": (lambda n: n * 69069 * 69069, np.uint32(3), 3 * 69069**2 % 2**32),
    "a subtracting hash": (lambda n: (n - (n << 6)) >> 17, np.uint32(5), (2**32 - 315) >> 17),
    "a mask": (lambda n: -n & n, np.uint32(12), 4),
    "large words": (lambda n: n[0] - n[1], np.uint32([2**30, 2**31]), 3 * 2**30),
    "a signed difference": (lambda n: (n[0] - n[1]).astype("int32"), np.uint32([5, 9]), -4),
    "endless squares": (lambda n: lax.fori_loop(0, 40, lambda _, x: x * x, n) & 7, 3, 1),
}


def scaled(function, n):
    return qn.check(lambda x, n: x * function(n), 1.5, n, framework="jax")


@pytest.mark.parametrize("name", OVERFLOWS)
def test_an_overflow_that_reaches_the_result_is_named(name):
    function, n, true = OVERFLOWS[name]
    diagnosis = scaled(function, n)
    assert diagnosis.verdict == "unstable"
    assert diagnosis.worst.exact == pytest.approx(1.5 * true, rel=1e-12)
    assert "wraps around" in diagnosis.blame[0].cause


@pytest.mark.parametrize("name", HARMLESS)
def test_a_wrap_that_does_no_harm_raises_no_alarm(name):
    function, n, true = HARMLESS[name]
    diagnosis = scaled(function, n)
    assert diagnosis.ok
    assert diagnosis.worst.exact == pytest.approx(1.5 * true, rel=1e-12)


def test_random_integers_are_jaxs_own():
    assert scaled(lambda key: jax.random.randint(key, 9, -(2**31), 2**31 - 1), jax.random.key(0))


@pytest.mark.parametrize(("n", "shown"), [(30, 3.0**30), (2000, math.inf)])
def test_an_integer_output_that_overflows(n, shown):
    diagnosis = qn.check(lambda x, n: (x, 3**n), 1.0, n, framework="jax")
    assert diagnosis.worst.exact == shown
    assert diagnosis.blame[0].hazard == "integer-overflow"


def test_evaluate_keeps_every_digit_of_a_large_integer():
    exact = qn.evaluate(lambda x, n: x * (-3) ** n, 1.0, 51, digits=30)
    assert str(3**51)[1:] in str(exact).replace(".", "")
    assert float(exact) < 0


def test_a_count_that_is_returned_below_zero():
    with jax.enable_x64(True):
        diagnosis = qn.check(lambda x, n: (x, 1 - 2 * n), 1.0, jnp.uint64(2))
    assert (diagnosis.verdict, diagnosis.worst.exact) == ("unstable", -3)


def test_a_cast_hides_no_nan_unless_that_is_masked():
    def whole(x):
        return jnp.sqrt(x).astype(int)

    assert qn.check(lambda x: x * whole(x), -0.5).blame[0].hazard == "cast-overflow"
    assert qn.check(lambda x: x * jnp.where(x < 0, 1, whole(x)), -0.5).ok
