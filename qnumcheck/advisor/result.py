"""What the advisor found."""

import math
from dataclasses import dataclass
from textwrap import indent

from qnumcheck.advisor.recipes import FULL_PRODUCTS, RECIPES, SetupRecipe
from qnumcheck.core import measurement
from qnumcheck.core.formats import DTYPES
from qnumcheck.core.measurement import Measurement, Result
from qnumcheck.core.wording import device_label, listed, printable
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


def verdict_of(error: float, floor: float, tolerance: float) -> str:
    """Judge an error, beside the least that is to be expected where roundings fall differently."""
    if error > tolerance:
        return "misses"
    if MARGIN * error > tolerance:
        return "too close"
    return "lucky" if MARGIN * floor > tolerance else "suffices"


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
    problem: str | None = None
    """Why it cannot be run. Its error is then infinite."""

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

    def _instructions(self) -> list[str]:
        lines = [f"JAX:    {self.jax}", f"torch:  {self.torch}"]
        if DTYPES[self.dtype].is_half:
            lines.append(f"On an accelerator, also: {FULL_PRODUCTS[0]}")
        return lines


@dataclass(frozen=True)
class ModelOption(Option):
    """One arithmetic of a torch model. ``torch`` is the code that was run, and ``jax`` is empty."""

    kept: tuple[str, ...] = ()
    """The paths of the modules that stay in float32 under autocast."""
    code: str = ""
    same_as_float32: bool = False
    """Autocast changed no bit of the outputs or the gradient."""

    @property
    def _recipe(self) -> SetupRecipe:
        meaning = (
            f"keep {listed(map(repr, self.kept))} in float32" if self.kept else "the whole model"
        )
        return SetupRecipe(meaning, "", self.code)

    def _instructions(self) -> list[str]:
        return ["This code was run to measure it:", "", indent(self.code, "  ")]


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
    notes: tuple[str, ...] = ()
    """What the errors rest on, and what they leave out."""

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
        return (self.best or self._finest).worst_error

    @property
    def limit(self) -> float:
        return self.tolerance

    @property
    def setting(self) -> str:
        """One line on what was judged."""
        what = self.quantity.replace("_", " ")
        if self.options[0].gradient_error is not None:
            what += " and gradient"
        if self.trials > 1:
            what += f", at the worst of {self.trials} sets of angles"
        source = "" if self.shots is None else f" (the noise of {self.shots:,} shots)"
        return f"{what}; tolerance {self.tolerance:.2g}{source}, with a margin of {self.margin:g}"

    @property
    def remarks(self) -> list[str]:
        """Why some arithmetics cannot be run, and the notes."""
        problems = [f"{each.name}: {each.problem}" for each in self.options if each.problem]
        return [printable(each) for each in (*problems, *self.notes)]

    @property
    def conclusion(self) -> str:
        """The arithmetic to use and how to select it, or how near the best comes."""
        if self.best is None:
            finest = self._finest
            return (
                f"None suffices. Even {finest.name} errs by {finest.worst_error:.1e}: "
                f"{VERDICTS[finest.verdict]}."
                + " qn.oracle gives more digits."
                * (not isinstance(finest, ModelOption))
            )
        lines = self._advised("Use", self.best)
        if self.best.emulated and self.portable:
            lines += self._advised("On any other device, use", self.portable)
        return "\n".join(lines)

    def __str__(self) -> str:
        width = max(24, *(len(option.label) for option in self.options))
        rows = []
        if self.options[0].gradient_error is not None:
            rows.append(f"  {'':<{width}} {'error':>8} gradient")
        for option in self.options:
            errors = (e for e in (option.error, option.gradient_error) if e is not None)
            cells = " ".join(f"{error:8.1e}" for error in errors)
            rows.append(f"  {option.label:<{width}} {cells}  {option.verdict}")
        return "\n".join([self.setting, *rows, *self.remarks, self.conclusion])

    __repr__ = __str__

    @property
    def _finest(self) -> Option:
        return next((each for each in self.options[::-1] if not each.problem), self.options[-1])

    def _advised(self, lead: str, option: Option) -> list[str]:
        error = option.worst_error
        room = f"{self.tolerance / error:,.0f} times" if error * 1e9 > self.tolerance else "far"
        return [
            f"{lead} {option.label}: {option.meaning}.",
            f"  Its error, {error:.1e}, is {room} below the tolerance.",
            *(indent(each, "  ") for each in option._instructions()),
        ]
