"""What the advisor found."""

import math
from dataclasses import dataclass

from qnumcheck import setups
from qnumcheck.advisor.recipes import FULL_PRODUCTS, RECIPES, SetupRecipe
from qnumcheck.core import measurement
from qnumcheck.core.measurement import Measurement, Result
from qnumcheck.core.wording import device_label
from qnumcheck.setups import Setup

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
    def _recipe(self) -> SetupRecipe:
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
            lines.append(f"  On an accelerator, also: {FULL_PRODUCTS[0]}")
        return lines
