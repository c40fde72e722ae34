"""The targets: one row of data for each device's arithmetic."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from qnumcheck.core.errors import UsageError
from qnumcheck.core.wording import did_you_mean
from qnumcheck.targets.arithmetic import FLOAT32, TF32, Arithmetic, bfloat16_passes

PRECISIONS = ("default", "high", "highest")

# The worst error of each float32 function, in ULPs. Figures from JAX's docs/accuracy.md.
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
    "exp":        (   1.5,      2,    1.5,    1.5,    1.5,    1.5),
    "expm1":      (   6.5,    1.5,      2,      2,      2,      2),
}
# fmt: on
FUNCTIONS = tuple(_DEFAULT_ULPS)


@dataclass(frozen=True)
class Target:
    """A device's arithmetic.

    ``products`` holds what a float32 matrix product becomes at each of ``PRECISIONS``. A real
    product whose three sizes are all at most ``small_product`` stays float32 whatever that says.
    """

    name: str
    products: tuple[Arithmetic, Arithmetic, Arithmetic] = field(repr=False)
    has_float64: bool = field(repr=False)
    keeps_subnormals: bool = field(default=False, repr=False)
    small_product: int = field(default=0, repr=False)

    def product(self, precision: str = "default") -> Arithmetic:
        """Return what a large float32 matrix product becomes at a precision."""
        if precision not in PRECISIONS:
            raise UsageError(f"unknown precision {precision!r}; use {', '.join(PRECISIONS)}")
        return self.products[PRECISIONS.index(precision)]

    def ulps(self, function: str, accuracy: str = "default") -> float:
        """Return the worst error of a float32 function, in units of ``spacing(abs(result))``."""
        if function not in FUNCTIONS:
            raise UsageError(f"no error bound for {function!r}; known: {', '.join(FUNCTIONS)}")
        if accuracy not in ("default", "highest"):
            raise UsageError(f"unknown accuracy {accuracy!r}; use default or highest")
        row = _DEFAULT_ULPS[function]
        if accuracy == "highest":
            row = _HIGHEST_ULPS.get(function, row)
        return float(row[_COLUMNS.index(self.name)])

    def __str__(self) -> str:
        return self.name


# From the documentation of jax.lax.Precision.
_TPU_PRODUCTS = (bfloat16_passes(1, 1), bfloat16_passes(2, 2), bfloat16_passes(3, 3))

_ROWS = (
    Target("cpu", (FLOAT32, FLOAT32, FLOAT32), has_float64=True),
    # The subnormals and the size of a small product were measured on an H200.
    Target("gpu", (TF32, TF32, FLOAT32), has_float64=True, keeps_subnormals=True, small_product=6),
    Target("tpu-v5e", _TPU_PRODUCTS, has_float64=False),
    Target("tpu-v5p", _TPU_PRODUCTS, has_float64=False),
    Target("tpu-v6e", _TPU_PRODUCTS, has_float64=False),
    Target("tpu-7x", _TPU_PRODUCTS, has_float64=False),
)
TARGETS: Mapping[str, Target] = MappingProxyType({row.name: row for row in _ROWS})
_ALIASES = dict.fromkeys(("tpu", "tpu-v2", "tpu-v3", "tpu-v4"), "tpu-v5e")


def get_target(name: str | Target) -> Target:
    """Return the target of this name or alias."""
    if isinstance(name, Target):
        return name
    known = f"The targets are {', '.join(TARGETS)}; {', '.join(_ALIASES)} mean tpu-v5e."
    if not isinstance(name, str):
        raise UsageError(f"a target is a name, not a {type(name).__name__}. {known}")
    if (target := TARGETS.get(_ALIASES.get(name, name))) is None:
        hint = did_you_mean(name.lower(), [*TARGETS, *_ALIASES])
        raise UsageError(f"unknown target {name[:100]!r}.{hint} {known}")
    return target
