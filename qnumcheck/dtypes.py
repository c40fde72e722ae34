"""From whatever NumPy takes for a dtype to its row in ``core.formats.DTYPES``."""

import numpy as np
from numpy.typing import DTypeLike

from qnumcheck.core import context
from qnumcheck.core.arguments import choice
from qnumcheck.core.formats import DTYPES


def dtype_name(dtype: DTypeLike) -> str:
    """Return a dtype's key in ``DTYPES``. float32 and float64 stand for their complex types."""
    try:
        name = np.dtype(dtype).name
    except (TypeError, ValueError, SyntaxError):
        name = str(dtype)
    name = {"float32": "complex64", "float64": "complex128"}.get(name, name)
    return choice("dtype", name, DTYPES)


def in_force(dtype: DTypeLike | None) -> str | None:
    """Return the name of the dtype given, else of the pytest marker's, if there is one."""
    given = context.current().dtype if dtype is None else dtype
    return None if given is None else dtype_name(given)
