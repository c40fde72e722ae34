"""What ``check`` returns, and how that reads."""

import linecache
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from qnumcheck.core.formats import format_of
from qnumcheck.core.frames import place
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.core.measurement import Measurement, Result
from qnumcheck.core.wording import device_label, printable
from qnumcheck.exact.engine import Array
from qnumcheck.program.types import is_float

Verdict = Literal[
    "accurate",
    "accumulated",
    "ill-conditioned",
    "unstable",
    "wrong-derivative",
    "non-finite",
    "unchecked",
]

WORST_FIRST: tuple[Verdict, ...] = (
    "non-finite",
    "wrong-derivative",
    "unstable",
    "ill-conditioned",
    "accumulated",
    "accurate",
)
#: The verdicts under which no line is at fault.
STABLE = ("accurate", "accumulated", "ill-conditioned")

MEANINGS: dict[Verdict, str] = {
    "accurate": "every output is within its tolerance",
    "accumulated": "ordinary rounding has added up past the tolerance",
    "ill-conditioned": "the problem itself is this sensitive",
    "unstable": "digits are lost that the problem does not lose",
    "wrong-derivative": "autodiff does not give the true derivative",
    "non-finite": "the result holds NaN or infinity",
    "unchecked": "the exact result is not known",
}

_HEADINGS = ("output", "value", "exact", "correct digits", "error", "tolerance", "")
_MOST_OUTPUTS = 12


@dataclass(frozen=True)
class Output(Measurement):
    """One array of the result. ``error`` is the largest ``|value - exact|``, found at ``index``.

    ``scale`` is what the error is judged against: the largest exact entry, or, where all are zero,
    the largest term summed into them; the output then ``is_zero``. Where entries are ``lost``
    alone, that marks them, and the figures are those of the worst.
    """

    name: str
    verdict: Verdict
    value: Array
    exact: Array
    error: float
    index: tuple[int, ...]
    scale: float
    tolerance: float
    is_zero: bool = False
    lost: Array | None = field(default=None, repr=False)

    @property
    def digits(self) -> float:
        """The correct decimal digits of the entry at ``index``, up to all that the dtype has."""
        most = format_of(self.value.dtype).digits if is_float(self.value) else 16
        if not self.error:
            return most
        size = min(self.scale, abs(self.exact.item(self.index)))
        return min(math.log10(size / self.error), most) if size > self.error else 0.0

    @property
    def excess(self) -> float:
        """The error as a multiple of the tolerance."""
        return self.ratio

    @property
    def limit(self) -> float:
        return self.tolerance

    @property
    def ok(self) -> bool:
        return self.verdict == "accurate"

    @property
    def stable(self) -> bool:
        return self.verdict in STABLE

    def cells(self) -> tuple[str, ...]:
        index = f"[{', '.join(map(str, self.index))}]" if self.index else ""
        figures = 17 if self.value.dtype in (np.float64, np.complex128) else 8
        return (
            printable(self.name) + index,
            *(f"{x.item(self.index):.{figures}g}" for x in (self.value, self.exact)),
            "(a zero)" if self.is_zero else f"{math.floor(10 * self.digits) / 10:.1f}",
            f"{self.error:.1e}",
            f"{self.tolerance:.1e}",
            self.verdict,
        )


@dataclass(frozen=True)
class Blame:
    """A line of the user's that costs digits.

    ``digits`` is how many it takes. ``arose`` says that the error began here; otherwise the line
    amplified it. ``rule`` is the lint rule that covers the cause, and ``inside`` the line of a
    library, called from this one, that did the arithmetic. ``hazard`` names the way of losing
    digits, and ``module`` the path of the torch module that was running.
    """

    file: str
    line: int
    cause: str
    digits: float = 0.0
    arose: bool = False
    rule: str | None = None
    inside: str | None = None
    hazard: str | None = None
    module: str | None = None

    @property
    def cure(self) -> str | None:
        return self.hazard and HAZARDS[self.hazard].cure


@dataclass(frozen=True)
class Diagnosis(Result):
    """A verdict on a function, with the evidence. It is true only if the verdict is ``accurate``.

    After a search, ``arguments`` is the worst input found, and everything else is about that.
    """

    verdict: Verdict
    function: str
    arguments: tuple[Any, ...] = field(repr=False)
    target: str
    emulated: bool
    outputs: list[Output] = field(default_factory=list, repr=False)
    blame: list[Blame] = field(default_factory=list)
    notes: list[str] = field(default_factory=list, repr=False)
    examples: int = 1
    seed: int | None = None
    #: The dtypes of the floating-point results.
    dtype: str = ""
    framework: str = "jax"
    #: Whether there was no exact replay, so that ``error`` is an estimate.
    estimated: bool = False
    #: For a saved result, the precision of products in the model that explains it.
    precision: str | None = None

    @property
    def stable(self) -> bool:
        """Whether no line is at fault: the dtype can do no better, whatever the error."""
        return self.verdict in STABLE

    @property
    def ok(self) -> bool:
        return self.verdict == "accurate"

    @property
    def limit(self) -> float:
        return self.tolerance

    @property
    def worst(self) -> Output | None:
        """The output that earns the verdict, and is furthest from its tolerance."""
        return max(self.outputs, key=self._badness, default=None)

    @property
    def error(self) -> float:
        """The largest absolute error of the worst output; NaN if nothing could be compared."""
        return self.worst.error if self.worst else math.nan

    @property
    def tolerance(self) -> float:
        return self.worst.tolerance if self.worst else math.nan

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _badness(self, output: Output) -> tuple[bool, float]:
        return output.verdict == self.verdict, output.excess

    def _lines(self) -> Iterator[str]:
        where = device_label(self.target, self.emulated) + f" in {self.dtype}" * bool(self.dtype)
        where += f" ({self.framework}{', estimated' * self.estimated})"
        yield f"{printable(self.function)} is {self.verdict} on {where}: {MEANINGS[self.verdict]}"
        if self.seed is not None and self.arguments:
            yield f"  the worst input of {self.examples} tried (seed={self.seed}):"
            for argument in self.arguments:
                yield from (f"    {printable(line)}" for line in repr(argument).splitlines())
        if self.outputs:
            yield ""
            yield from self._table()
        for rank, blame in enumerate(self.blame):
            yield ""
            # Where an error merely arose, there is nothing to mend.
            is_at_fault = not self.stable and (not rank or blame.hazard != "rounding")
            yield from _blame_lines(blame, is_at_fault)
        if self.notes:
            yield ""
        yield from (f"  {printable(note)}" for note in self.notes)

    def _table(self) -> Iterator[str]:
        shown = self.outputs
        if len(shown) > _MOST_OUTPUTS:
            shown = sorted(shown, key=self._badness, reverse=True)[:_MOST_OUTPUTS]
        rows: list[tuple[str, ...]] = [_HEADINGS, *(output.cells() for output in shown)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            yield ("  " + "  ".join(map(str.ljust, row, widths))).rstrip()
        if hidden := len(self.outputs) - len(shown):
            yield f"  and {hidden} outputs that do no worse"


def _blame_lines(blame: Blame, is_at_fault: bool) -> Iterator[str]:
    roles = ["the error arises here"] if blame.arose else []
    if blame.digits >= 0.5:
        count = round(blame.digits + 1e-9)
        roles.append(f"{count} digit{'s are' if count > 1 else ' is'} lost here")
    where = f"  {printable(place(blame.file, blame.line))}"
    where += f", in the module {printable(blame.module)}" if blame.module else ""
    yield f"{where}: {' and '.join(roles)}" if roles else where
    if source := linecache.getline(blame.file, blame.line).strip():
        yield f"    | {printable(source[:200])}"
    yield f"    {printable(blame.cause)}"
    if blame.inside:
        yield f"    inside {printable(blame.inside)}"
    if blame.cure and is_at_fault:
        yield f"    cure: {blame.cure}"
    if blame.rule:
        yield f"    see {blame.rule} (qnumcheck explain {blame.rule.split()[0]})"
