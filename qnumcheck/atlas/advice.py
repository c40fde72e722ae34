"""What the advisor found, and the code that selects each arithmetic."""

import math
from dataclasses import dataclass

from qnumcheck.atlas import setups
from qnumcheck.atlas.setups import Setup
from qnumcheck.core import measurement
from qnumcheck.core.measurement import Measurement, Result
from qnumcheck.core.wording import device_label

# Another order of the same operations, or a real device in place of its model, changes an error
# by a small factor. One decimal digit covers that.
MARGIN = 10
VERDICTS = {
    "suffices": "within the tolerance, with the margin",
    "lucky": "within the margin here, but only because roundings cancelled or were exact",
    "too close": "within the tolerance, but not by the margin",
    "misses": "over the tolerance",
}


@dataclass(frozen=True)
class Recipe:
    """What an arithmetic is, and the line of JAX and of torch that selects it."""

    meaning: str
    jax: str
    torch: str


def _products(precision: str) -> str:
    return f'jax.config.update("jax_default_matmul_precision", "{precision}")'


def _storage(half: str) -> Recipe:
    return Recipe(
        f"gates and state stored in {half}, sums in float32",
        f"stored = jnp.stack([z.real, z.imag]).astype(jnp.{half})",
        f"stored = torch.view_as_real(z).to(torch.{half})",
    )


def _angles(half: str) -> Recipe:
    return Recipe(
        f"angles in {half}, state in complex64, as after autocast",
        f"angles = angles.astype(jnp.{half}).astype(jnp.float32)",
        f"with torch.autocast(x.device.type, torch.{half}): angles = net(x).float()",
    )


def _on_tpu(precision: str, meaning: str) -> Recipe:
    torch = f'torch_xla.backends.set_mat_mul_precision("{precision}")'
    return Recipe(f"complex64 on a TPU, products in {meaning}", _products(precision), torch)


_FULL_PRODUCTS = _products("highest"), 'torch.set_float32_matmul_precision("highest")'

# Cheapest first: by the bytes of a state, then by the bits that enter a product, then by those of
# an angle. A GPU's "high" is its "default".
RECIPES = {
    setups.BFLOAT16: _storage("bfloat16"),
    setups.FLOAT16: _storage("float16"),
    setups.TPU_DEFAULT: _on_tpu("default", "1 bfloat16 pass"),
    setups.GPU_DEFAULT: Recipe(
        "complex64 on a GPU, products in TF32",
        _products("default"),
        'torch.set_float32_matmul_precision("high")',
    ),
    setups.TPU_HIGH: _on_tpu("high", "3 bfloat16 passes"),
    setups.BFLOAT16_ANGLES: _angles("bfloat16"),
    setups.FLOAT16_ANGLES: _angles("float16"),
    setups.SINGLE: Recipe("single precision throughout", *_FULL_PRODUCTS),
    setups.GPU_HIGHEST: Recipe("complex64 on a GPU, products in float32", *_FULL_PRODUCTS),
    setups.TPU_HIGHEST: _on_tpu("highest", "6 bfloat16 passes"),
    setups.DOUBLE: Recipe(
        "double precision throughout, which a TPU does not have",
        'jax.config.update("jax_enable_x64", True)',
        "torch.set_default_dtype(torch.float64)",
    ),
}


@dataclass(frozen=True)
class Option(Measurement):
    """One arithmetic and its measured errors. ``dtype``, ``target`` and ``precision`` select it."""

    name: str
    dtype: str
    target: str
    precision: str
    emulated: bool
    error: float
    gradient_error: float | None
    verdict: str
    """One of ``VERDICTS``."""
    limit: float = math.nan
    """The tolerance. ``ok`` also asks for the margin below it."""

    @property
    def ok(self) -> bool:
        return self.verdict == "suffices"

    @property
    def worst_error(self) -> float:
        return max(self.error, self.gradient_error or 0.0)

    @property
    def ratio(self) -> float:
        return measurement.ratio(self.worst_error, self.limit)

    @property
    def jax(self) -> str:
        """The line of JAX that selects it."""
        return self._recipe.jax

    @property
    def torch(self) -> str:
        """The line of torch that selects it."""
        return self._recipe.torch

    @property
    def meaning(self) -> str:
        return self._recipe.meaning

    @property
    def label(self) -> str:
        return device_label(self.name, self.emulated)

    @property
    def _recipe(self) -> Recipe:
        return RECIPES[Setup(self.dtype, self.target, self.precision)]


@dataclass(frozen=True)
class Advice(Result):
    """The result of ``advise``. It is true if some arithmetic suffices."""

    options: tuple[Option, ...]
    """Every arithmetic that was measured, cheapest first."""
    tolerance: float
    quantity: str
    shots: int | None
    trials: int
    """How many sets of angles were tried, the circuit's own included."""
    margin: float = MARGIN

    @property
    def best(self) -> Option | None:
        """The cheapest arithmetic that suffices."""
        return next((option for option in self.options if option.ok), None)

    @property
    def portable(self) -> Option | None:
        """The cheapest that suffices and does not rest on one kind of accelerator."""
        return next((option for option in self.options if option.ok and not option.emulated), None)

    @property
    def ok(self) -> bool:
        return self.best is not None

    @property
    def error(self) -> float:
        """The worst error of the advised arithmetic; if there is none, of the finest."""
        return (self.best or self.options[-1]).worst_error

    @property
    def limit(self) -> float:
        return self.tolerance

    @property
    def setting(self) -> str:
        """One line on what was judged."""
        what = self.quantity.replace("_", " ")
        if self.options[0].gradient_error is not None:
            what += f" and gradient, at the worst of {self.trials} sets of angles"
        source = "" if self.shots is None else f" (the noise of {self.shots:,} shots)"
        return f"{what}; tolerance {self.tolerance:.2g}{source}, with a margin of {self.margin:g}"

    @property
    def conclusion(self) -> str:
        """The arithmetic to use and how to select it, or how near the best comes."""
        if self.best is None:
            finest = self.options[-1]
            return (
                f"None suffices. Even {finest.name} errs by {finest.worst_error:.1e}: "
                f"{VERDICTS[finest.verdict]}. qn.oracle gives more digits."
            )
        lines = self._advised("Use", self.best)
        if self.best.emulated and self.portable:
            lines += self._advised("On any other device, use", self.portable)
        return "\n".join(lines)

    def __str__(self) -> str:
        rows = [f"  {o.label:<24} {o.worst_error:8.1e}  {o.verdict}" for o in self.options]
        return "\n".join([self.setting, *rows, self.conclusion])

    __repr__ = __str__

    def _advised(self, lead: str, option: Option) -> list[str]:
        error = option.worst_error
        room = f"{self.tolerance / error:,.0f} times" if error * 1e9 > self.tolerance else "far"
        lines = [
            f"{lead} {option.label}: {option.meaning}.",
            f"  Its error, {error:.1e}, is {room} below the tolerance.",
            f"  JAX:    {option.jax}",
            f"  torch:  {option.torch}",
        ]
        if Setup(option.dtype) in setups.HALVES:
            lines.append(f"  On an accelerator, also: {_FULL_PRODUCTS[0]}")
        return lines
