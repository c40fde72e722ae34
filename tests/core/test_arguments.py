import math
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from qnumcheck.core import arguments
from qnumcheck.core.errors import UsageError


@pytest.mark.parametrize(
    "half",
    [0.5, Fraction(1, 2), np.float16(0.5), np.longdouble(0.5), np.array(0.5), jnp.bfloat16(0.5)],
    ids=lambda value: type(value).__name__,
)
def test_a_real_number_comes_back_as_a_float(half):
    for check in (arguments.tolerance, arguments.optional_tolerance, arguments.limit):
        assert repr(check("x", half)) == "0.5"


def test_only_a_limit_may_be_infinite():
    assert arguments.limit("x", math.inf) == arguments.limit("x", 10**400) == math.inf
    for value in (math.inf, 10**400, -(10**400)):
        with pytest.raises(UsageError, match="finite number"):
            arguments.tolerance("x", value)


def test_zero_and_none_are_tolerances_only_where_that_is_said():
    assert arguments.tolerance("x", 0) == 0
    assert arguments.optional_tolerance("x", None) is None
    with pytest.raises(UsageError, match="above 0"):
        arguments.tolerance("x", 0, may_be_zero=False)
    with pytest.raises(UsageError, match="not None"):
        arguments.tolerance("x", None)


def test_a_whole_number_is_held_to_both_ends_of_its_range():
    assert [repr(arguments.whole_number("n", np.uint8(n), 2, 3)) for n in (2, 3)] == ["2", "3"]
    assert arguments.whole_number("n", -5, least=None) == -5
    for value in (1, 2001, 2.0, True):
        with pytest.raises(UsageError, match=r"^n must be a whole number from 2 to 2,000, not"):
            arguments.whole_number("n", value, 2, 2000)


def test_a_bool_is_a_count_and_no_other_whole_number():
    assert repr(arguments.count("n", True)) == "1"
    for check, value in ((arguments.count, False), (arguments.whole_number, True)):
        with pytest.raises(UsageError, match="from 1 up"):
            check("n", value)


def test_a_traced_scalar_has_no_value_to_check():
    with pytest.raises(UsageError, match="atol must be"):
        jax.eval_shape(lambda x: arguments.tolerance("atol", x), 0.5)


def test_an_unknown_name_gets_the_nearest_and_the_list():
    assert arguments.choice("order", "big", ("big", "little")) == "big"
    with pytest.raises(UsageError, match=r"Did you mean 'little'\? Choose from big, little\."):
        arguments.choice("order", "litle", ("big", "little"))
    with pytest.raises(UsageError, match=r"unknown order \[\]"):
        arguments.choice("order", [], {"big": 0})
