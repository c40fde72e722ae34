from fractions import Fraction

import numpy as np
import pytest

from qnumcheck.exact.float64 import FUNCTIONS, Float64Engine
from qnumcheck.exact.multiprecision import MpmathEngine, Stored
from qnumcheck.exact.scalars import Scalars

RANDOM = np.random.default_rng(0)
as_fractions = np.vectorize(Fraction, otypes=[object])


def fractions(engine, numbers):
    def exactly(number):
        sign, mantissa, exponent, _ = number._mpf_
        return (-1) ** sign * int(mantissa) * Fraction(2) ** exponent

    return np.vectorize(exactly, otypes=[object])(Stored(engine, numbers).to_mpmath())


def test_both_engines_have_the_same_functions():
    scalars = Scalars(64)
    assert {*scalars.arithmetic, *scalars.elementary} == set(FUNCTIONS)


@pytest.mark.parametrize("function", ["add", "sub", "mul", "div", "max", "min", "lt", "le", "eq"])
def test_special_values_behave_as_in_ieee_754(function):
    values = np.array([0, 1, -2, np.inf, -np.inf, np.nan])
    engine = MpmathEngine(64)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[function](values[:, None], values)
        result = engine(function, engine.lift(values[:, None]), engine.lift(values))
    np.testing.assert_array_equal(engine.to_numpy(result), expected)


def test_rounding_noise_is_zero_and_a_small_difference_is_not():
    engine = MpmathEngine(128)
    root = engine("sqrt", engine.lift(np.arange(2.0, 30)))
    square = engine("mul", root, root)
    assert not engine.sizes(engine("sub", square, np.arange(2.0, 30))).any()
    assert np.array_equal(engine.to_numpy(engine("floor", square)), np.arange(2, 30))
    assert engine.to_numpy(engine("sub", engine("add", 1.0, 2.0**-90), 1.0)) == 2.0**-90


@pytest.mark.parametrize(("spread", "is_exact"), [(3, True), (100, False)])
@pytest.mark.parametrize("rows", [10, 70])
def test_products_of_machine_numbers_match_rational_arithmetic(spread, is_exact, rows):
    a, b = (
        RANDOM.normal(size=shape) * 2.0 ** RANDOM.integers(-spread, spread, shape)
        for shape in ((rows, 12), (12, 70))
    )
    a[1] *= 1e-100
    engine = MpmathEngine(256)
    product = fractions(engine, engine.matmul(a, b))[:3]
    scale = np.abs(a[:3]).max(1, keepdims=True) * np.abs(b).max(0)
    errors = np.abs(product - as_fractions(a[:3]) @ as_fractions(b)) / as_fractions(scale)
    assert errors.max() <= (0 if is_exact else 2.0**-190)
    assert engine.rounded != is_exact


def test_products_of_high_precision_numbers_keep_their_bits():
    engine = MpmathEngine(192)
    whole = RANDOM.integers(1, 99, (20, 20)).astype(float)
    thirds = engine("div", whole, 3.0)
    expected = as_fractions(whole) @ as_fractions(whole) / 9
    assert np.abs(fractions(engine, engine.matmul(thirds, thirds)) / expected - 1).max() < 2.0**-170


def test_opposite_shakes_expose_a_term_that_float64_loses():
    def lost(engine):
        return engine("sub", engine("add", 1.0, 1e-20), 1.0)

    assert lost(Float64Engine()) == 0
    assert lost(Float64Engine(perturbation=1)) * lost(Float64Engine(perturbation=-1)) < 0


def test_a_long_array_is_lifted_to_the_same_numbers_as_its_entries_are():
    values = np.r_[0, -0.0, 5e-324, -1.7e308, 1, -0.75, 2.0**60, RANDOM.normal(size=30)]
    engine = MpmathEngine(64)
    for array in values, values + 1j * values[::-1]:
        assert list(engine.lift(array)) == [engine.lift(entry).item() for entry in array]
