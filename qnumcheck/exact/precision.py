"""mpmath at a chosen precision, without touching the global one."""

import math
from functools import lru_cache
from typing import Any

import mpmath


def bits_for(digits: float) -> int:
    """Return the number of bits that hold ``digits`` decimal digits."""
    return math.ceil(digits * math.log2(10))


@lru_cache(maxsize=64)
def mp_context(bits: int) -> Any:
    """Return a private mpmath context. It is shared, so callers leave its precision alone."""
    context = mpmath.MPContext()
    context.prec = bits
    return context
