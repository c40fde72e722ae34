import math

import ml_dtypes
import numpy as np
import pytest

from qnumcheck.core.formats import DTYPES, FLOAT16, FLOAT32, FORMATS, TF32, format_of


@pytest.mark.parametrize("name", sorted({each.name for each in FORMATS.values()} - {"TF32"}))
def test_a_format_agrees_with_finfo(name):
    ours, info = FORMATS[name], ml_dtypes.finfo(getattr(ml_dtypes, name, name))
    assert (ours.width, ours.bits) == (info.bits, info.nmant + 1)
    assert (ours.min_exponent, ours.max_exponent) == (info.minexp, info.maxexp)
    assert ours.eps == 2 * ours.roundoff == float(info.eps)
    assert ours.tiny == float(info.smallest_normal)
    assert math.ldexp(1, -ours.subnormal_bits) == float(info.smallest_subnormal)


def test_tf32_has_the_digits_of_float16_and_the_range_of_float32():
    assert (TF32.eps, TF32.tiny) == (FLOAT16.eps, FLOAT32.tiny)


@pytest.mark.parametrize("dtype", [np.dtype("complex64"), "float32", "torch.complex64"])
def test_a_complex_dtype_has_the_format_of_its_parts(dtype):
    assert format_of(dtype) is FLOAT32


def test_a_simulation_is_as_coarse_as_its_narrowest_part():
    assert {name: (row.narrowest.name, row.is_half) for name, row in DTYPES.items()} == {
        "complex128": ("float64", False),
        "complex64": ("float32", False),
        "float16-angles": ("float16", True),
        "bfloat16-angles": ("bfloat16", True),
        "float16-autocast": ("float16", True),
        "bfloat16-autocast": ("bfloat16", True),
        "float16": ("float16", True),
        "bfloat16": ("bfloat16", True),
    }
