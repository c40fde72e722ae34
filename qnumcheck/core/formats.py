"""Every fact about a floating-point format, and the dtypes that a simulator can be held to."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Format:
    """A binary format with ``bits`` significant bits, the leading one included.

    Its normal numbers lie from ``2**min_exponent`` to just below ``2**max_exponent``.
    """

    name: str
    width: int
    bits: int
    min_exponent: int
    max_exponent: int
    complex_name: str | None = None

    @property
    def eps(self) -> float:
        """The gap between 1 and the next number above it."""
        return 2.0 ** (1 - self.bits)

    @property
    def roundoff(self) -> float:
        """The unit roundoff u: the largest relative error of rounding to nearest."""
        return 2.0**-self.bits

    @property
    def digits(self) -> float:
        """The decimal digits that a correctly rounded number is sure to have."""
        return self.bits * math.log10(2)

    @property
    def tolerance(self) -> float:
        """The relative error that leaves two thirds of the digits: the usual test of stability."""
        return float(self.eps ** (2 / 3))

    @property
    def tiny(self) -> float:
        """The smallest normal number."""
        return 2.0**self.min_exponent

    @property
    def subnormal_bits(self) -> int:
        """How many bits below 1 the smallest subnormal number lies."""
        return self.bits - 1 - self.min_exponent

    @property
    def underflow(self) -> float:
        """The most that storing a small float32 loses. Devices flush its subnormals to zero."""
        return max(self.tiny * self.roundoff, FLOAT32.tiny)

    def __str__(self) -> str:
        return self.name


FLOAT64 = Format("float64", 64, 53, -1022, 1024, "complex128")
FLOAT32 = Format("float32", 32, 24, -126, 128, "complex64")
TF32 = Format("TF32", 19, 11, -126, 128)
FLOAT16 = Format("float16", 16, 11, -14, 16, "complex32")
BFLOAT16 = Format("bfloat16", 16, 8, -126, 128)
_SMALL_FORMATS = (
    Format("float8_e3m4", 8, 5, -2, 4),
    Format("float8_e4m3", 8, 4, -6, 8),
    Format("float8_e4m3b11fnuz", 8, 4, -10, 5),
    Format("float8_e4m3fn", 8, 4, -6, 9),
    Format("float8_e4m3fnuz", 8, 4, -7, 8),
    Format("float8_e5m2", 8, 3, -14, 16),
    Format("float8_e5m2fnuz", 8, 3, -15, 16),
    Format("float8_e8m0fnu", 8, 1, -127, 128),
    Format("float6_e2m3fn", 6, 4, 0, 3),
    Format("float6_e3m2fn", 6, 3, -2, 5),
    Format("float4_e2m1fn", 4, 2, 0, 3),
)

#: Each format by its own name, and by that of the complex dtype whose parts it stores.
FORMATS = {
    name: each
    for each in (FLOAT64, FLOAT32, TF32, FLOAT16, BFLOAT16, *_SMALL_FORMATS)
    for name in (each.name, each.complex_name)
    if name
}


@cache
def format_of(dtype: object) -> Format:
    """Return the format of a real or complex dtype of NumPy, JAX or torch, or of its name."""
    return FORMATS[str(dtype).removeprefix("torch.")]


def narrowest(formats: Iterable[Format]) -> Format:
    """Return the format with the fewest bits, or float64 if there is none."""
    return min(formats, key=lambda each: each.bits, default=FLOAT64)


@dataclass(frozen=True)
class SimulationDtype:
    """A complex dtype to compute in, and what is kept in half precision on the way."""

    computed_in: str
    storage: Format | None = None
    """There is no complex half, so both parts of each gate and state are rounded to this."""
    angles: Format | None = None
    autocast: bool = False
    """The angles reach the gates in their format, so sines and cosines are rounded to it too."""

    @property
    def is_half(self) -> bool:
        return bool(self.storage or self.angles)

    @property
    def narrowest(self) -> Format:
        return self.storage or self.angles or FORMATS[self.computed_in]


DTYPES = {
    "complex128": SimulationDtype("complex128"),
    "complex64": SimulationDtype("complex64"),
    "float16-angles": SimulationDtype("complex64", angles=FLOAT16),
    "bfloat16-angles": SimulationDtype("complex64", angles=BFLOAT16),
    "float16-autocast": SimulationDtype("complex64", angles=FLOAT16, autocast=True),
    "bfloat16-autocast": SimulationDtype("complex64", angles=BFLOAT16, autocast=True),
    "float16": SimulationDtype("complex64", storage=FLOAT16),
    "bfloat16": SimulationDtype("complex64", storage=BFLOAT16),
}
