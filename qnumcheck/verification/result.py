"""What ``verify`` found."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from qnumcheck.circuits.printing import code
from qnumcheck.core.hazards import Cause
from qnumcheck.core.measurement import Result, Status
from qnumcheck.core.wording import counted, device_label, printable
from qnumcheck.verification.causes import cause_lines
from qnumcheck.verification.comparison import Outcome


@dataclass(frozen=True)
class GroupResult:
    """One kind of generated circuit, or one given circuit, by the outcome that went worst."""

    name: str
    circuits: int
    worst: Outcome


@dataclass(frozen=True)
class Verification(Result):
    """The result of ``verify``. It is true only if every circuit passed."""

    results: tuple[GroupResult, ...]
    worst: Outcome | None
    """The shrunk failure, else the outcome nearest its budget. ``None`` if no circuit ran."""
    causes: tuple[Cause, ...]
    simulator: str
    quantity: str
    dtype: str
    dtype_inferred: bool
    target: str
    emulated: bool
    precision: str | None
    seed: int | None
    """What repeats the search. ``None`` if the circuits were given."""
    untested: tuple[str, ...] = ()
    """Sentences on the gates, angles and widths that were not tried."""
    notes: tuple[str, ...] = ()
    """Sentences on what the emulation of the target left out."""

    @property
    def status(self) -> Status:
        return "inconclusive" if self.worst is None else self.worst.status

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    @property
    def examples(self) -> int:
        """How many circuits were tried, not counting those of shrinking."""
        return sum(group.circuits for group in self.results)

    @property
    def error(self) -> float:
        return math.nan if self.worst is None else self.worst.error

    @property
    def limit(self) -> float:
        return math.nan if self.worst is None else self.worst.budget

    @property
    def setting(self) -> str:
        """One line on what was checked."""
        parts = [
            f"{printable(self.simulator)} simulator",
            self.quantity.replace("_", " "),
            self.dtype + " (inferred from its result)" * self.dtype_inferred,
            device_label(self.target, self.emulated),
            self.precision and f"precision {self.precision}",
            None if self.seed is None else f"seed {self.seed}",
        ]
        return ", ".join(filter(None, parts))

    @property
    def conclusion(self) -> str:
        """The status, and what a user needs to act on it."""
        if self.worst is None:
            return "inconclusive: no circuit was run"
        if self.ok:
            passed = f"passed: {counted(self.examples, 'circuit')}; at the worst, {self.worst}"
            untested = (f"untested: {sentence}" for sentence in self.untested)
            return "\n".join([passed, *untested, *self.notes])
        heading = "smallest failing circuit" if self.seed is not None else "circuit"
        lines = [f"{self.status}: {printable(str(self.worst))}"]
        lines += explanation(
            self.worst, self.causes, heading if self.status == "failed" else "circuit"
        )
        if self.seed is not None:
            lines.append(f"to repeat: seed={self.seed} (--seed {self.seed})")
        return "\n".join([*lines, *self.notes])

    def __str__(self) -> str:
        rows = [
            f"  {printable(group.name)}: {group.worst.status}, {printable(str(group.worst))}"
            for group in self.results
        ]
        return "\n".join([self.setting, *rows, self.conclusion])

    # What pytest shows for a failed `assert qn.verify(...)`.
    __repr__ = __str__


def worst_of(outcomes: Iterable[Outcome]) -> Outcome:
    order = ("passed", "inconclusive", "failed")
    return max(outcomes, key=lambda outcome: (order.index(outcome.status), outcome.ratio))


def explanation(outcome: Outcome, causes: Sequence[Cause], heading: str) -> list[str]:
    """Return the lines that show a circuit that did not pass, and why."""
    return [f"{heading}:", *(f"    {line}" for line in code(outcome.circuit)), *cause_lines(causes)]
