"""What ``repair`` returns, and how that reads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qnumcheck.accuracy import Diagnosis
from qnumcheck.core.errors import UsageError
from qnumcheck.core.measurement import Result
from qnumcheck.core.wording import printable
from qnumcheck.repairs.source.patch import Patch


@dataclass(frozen=True)
class Repair(Result):
    """A patch that was tried. With none, ``function`` and ``after`` are those of the original."""

    function: Callable[..., Any] = field(repr=False)
    before: Diagnosis = field(repr=False)
    after: Diagnosis = field(repr=False)
    #: A unified diff, for ``git apply``. It is empty if nothing was wrong, or no repair was found.
    diff: str = ""
    #: What must be true of the inputs for the new code to equal the old.
    assumptions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    _patch: Patch = field(default_factory=Patch, repr=False)

    @property
    def ok(self) -> bool:
        """Whether ``function`` is accurate."""
        return self.after.ok

    @property
    def error(self) -> float:
        return self.after.error

    @property
    def limit(self) -> float:
        return self.after.limit

    def apply(self) -> list[Path]:
        """Write the patch, and return the files. None is written if any has changed meanwhile."""
        if not self.ok:
            raise UsageError("no repair was found, so there is nothing to apply")
        self._patch.write()
        return [change.path for change in self._patch.changes]

    @property
    def summary(self) -> str:
        """The report without the diff."""
        lines = [f"It assumes that {assumption}." for assumption in self.assumptions]
        return "\n".join([str(self.before), "", *map(printable, [*self.notes, *lines])])

    def __str__(self) -> str:
        outcome = "needs no repair" if self.ok else "could not be repaired"
        heading = f"{printable(self.before.function)} {'has a repair' if self.diff else outcome}"
        return f"{heading}\n\n{self.summary}\n\n{self.diff}".rstrip("\n")
