"""What the frameworks' simulators have in common: what they cannot be asked."""

import numpy as np
from numpy.typing import DTypeLike

from qnumcheck.core.errors import UnsupportedError
from qnumcheck.dtypes import dtype_name


def native_dtype(simulator: str, dtype: DTypeLike) -> "type[np.complexfloating]":
    """Return the NumPy type of a dtype, unless it is one of half precision."""
    name = dtype_name(dtype)
    if name not in ("complex64", "complex128"):
        raise UnsupportedError(f"the simulator {simulator} has no {name}; only jax has")
    return np.complex64 if name == "complex64" else np.complex128


def lacks(simulator: str, what: str, others: str) -> UnsupportedError:
    return UnsupportedError(f"the simulator {simulator} has no {what} of its own; use {others}")
