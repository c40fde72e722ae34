"""The arithmetics that a simulator can be held to."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from qnumcheck.core import context
from qnumcheck.core.errors import UsageError
from qnumcheck.core.wording import did_you_mean


@dataclass(frozen=True)
class Half:
    """A 16-bit format: its unit roundoff, and the most that it loses by underflow."""

    name: str
    roundoff: float
    underflow: float


@dataclass(frozen=True)
class Dtype:
    """A complex dtype to compute in, and what is kept in half precision on the way."""

    computed_in: str
    storage: Half | None = None
    """There is no complex half, so both parts of each gate and state are rounded to this."""
    angles: Half | None = None


_BFLOAT16 = Half("bfloat16", 2.0**-8, 2.0**-126)
_FLOAT16 = Half("float16", 2.0**-11, 2.0**-25)

DTYPES = {
    "complex128": Dtype("complex128"),
    "complex64": Dtype("complex64"),
    "float16-angles": Dtype("complex64", angles=_FLOAT16),
    "bfloat16-angles": Dtype("complex64", angles=_BFLOAT16),
    "float16": Dtype("complex64", storage=_FLOAT16),
    "bfloat16": Dtype("complex64", storage=_BFLOAT16),
}


def dtype_name(dtype: DTypeLike) -> str:
    """Return a dtype's key in ``DTYPES``. float32 and float64 stand for their complex types."""
    try:
        name = np.dtype(dtype).name
    except (TypeError, ValueError, SyntaxError):
        name = str(dtype)
    name = {"float32": "complex64", "float64": "complex128"}.get(name, name)
    if name not in DTYPES:
        raise UsageError(
            f"unknown dtype {name!r}.{did_you_mean(name, DTYPES)} Choose from {', '.join(DTYPES)}."
        )
    return name


def in_force(dtype: DTypeLike | None) -> str | None:
    """Return the name of the dtype given, else of the pytest marker's, if there is one."""
    given = context.current().dtype if dtype is None else dtype
    return None if given is None else dtype_name(given)
