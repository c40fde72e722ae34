"""How large arrays are, and how far apart."""

from typing import Any

import numpy as np

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.program.types import is_float


def largest(sizes: Array) -> float:
    """Return the largest finite one of some sizes."""
    return float(np.max(sizes, initial=0, where=np.isfinite(sizes)))


def position_of_largest(sizes: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(sizes.argmax(), sizes.shape)))


def gaps(a: Any, b: Any) -> Array:
    """Return ``|a - b|``: 0 for the same infinity or two NaNs, and infinite for any other."""
    a, b = (x.astype(np.promote_types(x.dtype, float)) for x in map(np.asarray, (a, b)))
    sizes = np.nan_to_num(abs(a - b).astype(float), nan=np.inf, posinf=np.inf)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, sizes)


def distances(engine: Engine, a: Array, b: Array) -> Array:
    """Return the ``gaps`` between an engine's numbers."""
    sizes = engine.sizes(engine("sub", a, b))
    if np.isfinite(sizes).all():
        return sizes
    return np.where(np.isfinite(sizes), sizes, gaps(engine.to_numpy(a), engine.to_numpy(b)))


def as_doubles(array: Any) -> Array:
    """Return floating-point entries as float64 or complex128, and a 0 for each of any other."""
    if is_float(array):
        return np.asarray(array, complex if array.dtype.kind == "c" else float)
    return np.zeros(array.shape)
