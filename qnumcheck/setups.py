"""The arithmetics that are measured, each by the settings that select it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from qnumcheck.core.formats import DTYPES
from qnumcheck.core.wording import device_label
from qnumcheck.emulation import Log, arithmetic
from qnumcheck.targets import get_target


@dataclass(frozen=True)
class Setup:
    """A dtype on a target, at one precision of matrix products."""

    dtype: str
    target: str = "cpu"
    precision: str = "highest"

    @property
    def emulated(self) -> bool:
        return self.target != "cpu"

    @property
    def device(self) -> str:
        """CPU, GPU or TPU."""
        return self.target[:3].upper()

    @property
    def name(self) -> str:
        return f"{self.device} {self.precision}" if self.emulated else self.dtype

    @property
    def label(self) -> str:
        return device_label(self.name, self.emulated)

    @property
    def dtype_roundoff(self) -> float:
        """The unit roundoff of the narrowest format that the user's arrays are in."""
        return DTYPES[self.dtype].narrowest.roundoff

    @property
    def roundoff(self) -> float:
        """The unit roundoff of the coarsest step, the device's products included."""
        if not self.emulated:
            return self.dtype_roundoff
        return 2.0 ** -get_target(self.target).product(self.precision).bits

    @property
    def stable_digits(self) -> float:
        """Two thirds of the dtype's digits, which is also what ``check`` asks for by default."""
        return round(-math.log10(DTYPES[self.dtype].narrowest.tolerance), 1)

    @contextmanager
    def in_force(self) -> Iterator[Log]:
        """Compute in this arithmetic, on the CPU even where JAX has an accelerator."""
        import jax

        with jax.default_device("cpu"), arithmetic(self.dtype, self.target, self.precision) as log:
            yield log


DOUBLE = Setup("complex128")
SINGLE = Setup("complex64")
GPU_DEFAULT, GPU_HIGH, GPU_HIGHEST, TPU_DEFAULT, TPU_HIGH, TPU_HIGHEST = EMULATED = tuple(
    Setup("complex64", target, precision)
    for target in ("gpu", "tpu-v5e")
    for precision in ("default", "high", "highest")
)
FLOAT16, BFLOAT16, FLOAT16_ANGLES, BFLOAT16_ANGLES = HALVES = tuple(
    map(Setup, ("float16", "bfloat16", "float16-angles", "bfloat16-angles"))
)
FLOAT16_AUTOCAST, BFLOAT16_AUTOCAST = Setup("float16-autocast"), Setup("bfloat16-autocast")
