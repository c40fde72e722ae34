"""The kinds of value that a program holds. Each test takes an array or an ``ArrayType``."""

from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

import numpy as np

from qnumcheck.core.formats import FORMATS


@dataclass(frozen=True)
class ArrayType:
    """The dtype is NumPy's, or ``None`` for what only the framework can handle, such as a key."""

    shape: tuple[int, ...]
    dtype: Any
    is_mutable: bool = False

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)


@cache
def _is_floating(dtype: Any) -> bool:
    return str(dtype) in FORMATS


def is_float(value: Any) -> bool:
    """Tell whether a value is real or complex floating-point."""
    return _is_floating(getattr(value, "dtype", None))


def is_inexact(value: Any) -> bool:
    """As ``is_float``, but Python's own numbers count too."""
    return isinstance(value, float | complex) or is_float(value)


def is_opaque(value: Any) -> bool:
    return not isinstance(getattr(value, "dtype", None), np.dtype)
