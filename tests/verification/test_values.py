import math

import ml_dtypes
import mpmath
import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.verification import values

ZERO = qn.oracle.state(qn.Circuit(1))


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (None, "not an array of numbers"),
        (["1", "0"], "not an array of numbers"),
        ([[1], [0, 0]], "not an array of numbers"),
        ([1, 0, 0], r"shape \(3,\), not \(2,\) or \(1, 2\)"),
        ([0, math.nan], "NaN, first at index 1"),
        ([[complex(0, math.inf), math.nan]], "infinity, first at index 0"),
    ],
)
def test_a_result_that_cannot_be_measured_says_why(value, problem):
    with pytest.raises(values.InvalidResultError, match=problem):
        values.finite(value, (2,), (1, 2))


def test_a_result_comes_back_in_the_first_shape():
    assert values.finite([[mpmath.mpf(1), 2j]], (2,), (1, 2)).tolist() == [1, 2j]


@pytest.mark.parametrize(
    ("dtypes", "expected"),
    [
        ([float, np.int8, bool], "complex128"),
        ([complex, np.float32], "complex64"),
        ([ml_dtypes.bfloat16], "complex64"),
    ],
)
def test_the_narrowest_float_sets_the_dtype(dtypes, expected):
    assert values.inferred_dtype(*(np.zeros(1, dtype) for dtype in dtypes)) == expected


@pytest.mark.parametrize("scale", [1, 2.0**900])
def test_a_distance_is_a_norm_that_does_not_overflow(scale):
    array = np.array([1 + 3 * scale, 4j * scale])
    assert values.distance(array, ZERO) == 5 * scale
    assert values.distance(array, ZERO, "gradient") == 4 * scale
    assert values.distance(array * math.nan, ZERO) == math.inf


def test_only_a_state_has_a_phase_to_ignore():
    assert values.distance(np.array([-1, 0]), ZERO, up_to_phase=True) < 1e-15
    assert values.distance(np.array([-1, 0]), ZERO, "probabilities", up_to_phase=True) == 2
