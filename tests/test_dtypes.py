import ml_dtypes
import numpy as np
import pytest

from qnumcheck.core.formats import FORMATS
from qnumcheck.dtypes import rounded


def singles():
    """Every size of float32, with ties of both half formats, infinities and NaN among them."""
    bits = np.random.default_rng(0).integers(0, 1 << 32, 20_000, dtype=np.uint32)
    values = np.concatenate([bits, bits >> 12 << 12, bits >> 15 << 15]).view(np.float32)
    return np.append(values[np.isfinite(values)], np.float32([np.inf, np.nan, 65519, 65520, 0]))


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_rounding_to_a_format_is_its_cast(half):
    with np.errstate(over="ignore"):
        expected = singles().astype(half).astype(np.float32)
    np.testing.assert_array_equal(
        rounded(singles(), FORMATS[np.dtype(half).name]), expected, strict=True
    )


def test_a_number_of_bits_has_no_range():
    values = np.array([1 + 2**-11, 1 + 3 * 2**-11, 1e300]) * 2.0**-200
    assert (rounded(values, 11)[:2] * 2.0**200).tolist() == [1, 1 + 2**-9]
    assert rounded(values, 11)[2] == pytest.approx(values[2], rel=2**-11)


@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_both_parts_of_a_complex_number_are_rounded(shape):
    values = np.full(shape, 1.1 - 2.9j, np.complex64).T
    expected = np.full(shape, 1 - 3j, np.complex64).T
    np.testing.assert_array_equal(rounded(values, 2), expected, strict=True)
    np.testing.assert_array_equal(rounded(values, None), values)
