"""The worst error of each float32 function, in ULPs. Figures from JAX's docs/accuracy.md."""

from collections.abc import Mapping
from typing import Any

_COLUMNS = ("cpu", "gpu", "tpu-v5e", "tpu-v5p", "tpu-v6e", "tpu-7x")
# fmt: off
_DEFAULT_ULPS = {
    "acos":       (   1.5,    1.5,      5,      5,      4,      5),
    "acosh":      (   4.5,    2.5,   4031,     61,    4.5,      5),
    "asin":       (     2,    1.5,      5,      5,    4.5,    4.5),
    "asinh":      (   3.5,      2, 4034.5,   62.5,    3.5,    3.5),
    "atan":       (   5.5,    1.5,    2.5,    2.5,    2.5,    2.5),
    "atan2":      (   0.5,      3,    3.5,    3.5,    3.5,    3.5),
    "atanh":      (     3,    3.5, 2183.5,     43,    3.5,    3.5),
    "bessel_i0e": (     7,      8,      8,      8,      8,      8),
    "bessel_i1e": (    11,   15.5,   15.5,   15.5,   15.5,   15.5),
    "cbrt":       (   0.5,    1.5,    4.5,    4.5,    1.5,    1.5),
    "cos":        (   0.5,      2,    3.5,    3.5,    3.5,      3),
    "cosh":       (    25,    2.5,   93.5,     99,     59,   59.5),
    "erf":        (     7,    6.5,    7.5,    8.5,    1.5,    1.5),
    "erf_inv":    (    65,     65,    427,   65.5,     65,   65.5),
    "erfc":       (    66,   66.5,    145,    157,  124.5,    125),
    "exp":        (   1.5,      2,    116,  109.5,   64.5,     65),
    "exp2":       (  68.5,     69,  141.5,    133,     90,     90),
    "expm1":      (   6.5,    1.5,   1772, 1357.5,    3.5,    3.5),
    "log":        (   1.5,      1, 4030.5,     62,    2.5,    2.5),
    "log1p":      (     3,      1,   4034,     63,      3,      3),
    "log2":       (   2.5,      2,   5159,   57.5,    2.5,    2.5),
    "logistic":   (   2.5,      4,    243,    124,   65.5,     64),
    "reciprocal": (   0.5,      1,    198,     40,    1.5,    1.5),
    "rsqrt":      (     2,      2,    2.5,    2.5,    1.5,      1),
    "sin":        (   0.5,    1.5,    3.5,    3.5,    3.5,    3.5),
    "sinh":       (    25,      3,   1794, 1332.5,     59,   59.5),
    "sqrt":       (   0.5,      1,      3,      3,      2,      2),
    "tan":        (   0.5,    3.5,    6.5,      7,    5.5,    5.5),
    "tanh":       (     5,    5.5, 1365.5,     92,    1.5,    1.5),
}
_HIGHEST_ULPS = {
    "erfc":       (     4,      5,    5.5,      5,      5,      5),
    "exp":        (   1.5,      2,    1.5,    1.5,    1.5,    1.5),
    "expm1":      (   6.5,    1.5,      2,      2,      2,      2),
}
# fmt: on
FUNCTIONS = tuple(_DEFAULT_ULPS)
#: A function that may err by more than this is worth blaming.
FAITHFUL_ULPS = 10


def published_ulps(device: str) -> dict[tuple[str, str], float]:
    """Return a device's column, by the function and its ``accuracy``."""
    tables = {"default": _DEFAULT_ULPS, "highest": _HIGHEST_ULPS}
    return {
        (function, accuracy): row[_COLUMNS.index(device)]
        for accuracy, table in tables.items()
        for function, row in table.items()
    }


def function_of(primitive: str, params: Mapping[str, Any], first_is_one: bool) -> str | None:
    """Return the row that an operation has, if any. ``1 / x`` and ``x ** -1`` are reciprocals."""
    if (primitive == "div" and first_is_one) or (primitive == "integer_pow" and params["y"] == -1):
        return "reciprocal"
    return primitive if primitive in FUNCTIONS else None
