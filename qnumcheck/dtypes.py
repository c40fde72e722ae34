"""The number formats in NumPy: from a dtype to its row in ``core.formats``, and rounding to one."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from qnumcheck.core import context
from qnumcheck.core.arguments import choice
from qnumcheck.core.formats import DTYPES, Format


def dtype_name(dtype: DTypeLike) -> str:
    """Return a dtype's key in ``DTYPES``. float32 and float64 stand for their complex types."""
    try:
        name = np.dtype(dtype).name
    except (TypeError, ValueError, SyntaxError):
        name = str(dtype).removeprefix("torch.")
    name = {"float32": "complex64", "float64": "complex128", "complex32": "float16"}.get(name, name)
    return choice("dtype", name, DTYPES)


def complex_dtype(dtype: DTypeLike) -> str:
    """Return the name of the complex dtype that a dtype computes in."""
    return DTYPES[dtype_name(dtype)].computed_in


def in_force(dtype: DTypeLike | None) -> str | None:
    """Return the name of the dtype given, else of the pytest marker's, if there is one."""
    given = context.current().dtype if dtype is None else dtype
    return None if given is None else dtype_name(given)


def rounded(values: ArrayLike, to: Format | int | None) -> NDArray[Any]:
    """Round real or complex floats to nearest, and keep their dtype. ``None`` rounds nothing.

    A format has its subnormals and its overflow. A number of significant bits has no such range.
    """
    array = np.asarray(values)
    if to is None:
        return array
    if array.dtype.kind == "c":
        parts = rounded(np.stack([array.real, array.imag], axis=-1), to)
        return np.ascontiguousarray(parts).view(array.dtype)[..., 0]
    wide = array.astype(np.float64)
    exponents = np.frexp(wide)[1]
    with np.errstate(over="ignore"):
        if isinstance(to, Format):
            places = np.maximum(exponents - to.bits, -to.subnormal_bits)
            limit = np.ldexp(1.0, to.max_exponent)
        else:
            places, limit = exponents - to, np.inf
        result = np.ldexp(np.rint(np.ldexp(wide, -places)), places)
        return np.where(abs(result) >= limit, np.copysign(np.inf, wide), result).astype(array.dtype)
