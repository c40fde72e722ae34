import math
import pickle

import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.core import context
from qnumcheck.core.measurement import CheckRecord, Result, ratio

ZERO = qn.Circuit(1)


@pytest.mark.parametrize(
    ("error", "limit", "expected"),
    [(1, 4, 0.25), (0, 0, 0), (1e-300, 0, math.inf), (math.nan, 1, math.inf), (1, math.inf, 0)],
)
def test_a_ratio_is_never_nan(error, limit, expected):
    assert ratio(error, limit) == expected


def test_every_checker_gives_the_same_sort_of_result():
    off = np.array([1, 0.25])
    for result in (
        qn.assert_matches(off, ZERO, atol=0.5),
        qn.verify(lambda circuit: off, ZERO, atol=0.5),
        qn.assert_chains_match([off], [[0]], [np.eye(2)], [1, 0], atol=0.5),
    ):
        assert isinstance(result, Result)
        assert (bool(result), result.error, result.limit, result.ratio) == (True, 0.25, 0.5, 0.5)


def test_a_result_within_a_limit_that_shows_nothing_is_false():
    result = qn.Outcome(ZERO, "inconclusive", 0.0, 1.0, "complex64")
    assert result.ratio == 0
    assert not result


def test_a_verification_of_nothing_has_no_error_and_is_no_pass():
    result = qn.verify(lambda circuit: [1, 0], [])
    assert (bool(result), math.isnan(result.error), result.ratio) == (False, True, math.inf)


def test_a_listener_hears_of_a_result_in_built_in_types():
    heard, result = [], qn.Outcome(ZERO, "failed", np.float32(2), np.float32(1), "complex64")
    words = ("check", "subject", "failed")
    with context.using(listener=heard.append):
        result.announce(*words, "complex64", "cpu", False)
    result.announce(*words, "complex64", "cpu", False)
    assert heard == [CheckRecord(*words, 2.0, 1.0, "complex64", "cpu", False)]
    assert b"numpy" not in pickle.dumps(heard)
