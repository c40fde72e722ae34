"""The bounded search: one line after another, until ``check`` passes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from qnumcheck.accuracy import Diagnosis
from qnumcheck.core import progress
from qnumcheck.core.errors import Error
from qnumcheck.repairs.candidates import Candidate, candidates
from qnumcheck.repairs.source.patch import Patch
from qnumcheck.repairs.source.products import Product, products_at, raised
from qnumcheck.repairs.source.running import CodeSwapper
from qnumcheck.repairs.trials import Function, Trials
from qnumcheck.targets import Target

#: The most patches that are compiled and checked in one repair.
MOST_CANDIDATES = 40
# How many patches that mend a line, but not yet the function, are built on.
_MOST_STARTS = 2
_WORTHWHILE_GAIN = 100
_PRODUCT_HAZARDS = (
    "matmul-precision-default",
    "matmul-precision-pinned",
    "matmul-precision-lowered",
)


@dataclass(frozen=True)
class Attempt:
    """The user's function under a patch, and its diagnosis."""

    patch: Patch
    function: Function
    diagnosis: Diagnosis
    assumptions: tuple[str, ...] = ()
    #: Whether the inputs of a trial must be made to meet an assumption.
    is_restricted: bool = False


class RepairSearch:
    """``check`` diagnoses a function at some arguments."""

    def __init__(
        self,
        start: Attempt,
        check: Callable[..., Diagnosis],
        target: str | Target | None,
        runner: CodeSwapper,
    ) -> None:
        self._start, self._runner = start, runner
        self._check = check
        self._trials = Trials(start.function, start.diagnosis, target)
        self.tried = 0
        #: Those that leave no line at fault, but an error that the problem has of its own.
        self._stable: list[tuple[Attempt, bool]] = []

    def run(self, base: Attempt | None = None) -> Attempt | None:
        """Return the first patch that passes. One that mends only its own line is built on."""
        base = base or self._start
        if base.diagnosis.ok:
            return base
        if higher := self._with_products_raised(base):
            return self.run(higher)
        starts = 0
        for candidate in candidates(base.patch, base.diagnosis, self._call):
            if self.tried >= MOST_CANDIDATES:
                break
            if not (version := self._checked(base, candidate)):
                continue
            if version.diagnosis.stable and not version.diagnosis.ok:
                self._stable.append((version, candidate.has_axes))
            is_start = (
                starts < _MOST_STARTS
                and not version.diagnosis.stable
                and (candidate.is_screened or _faults(version) < _faults(base))
            )
            if (version.diagnosis.ok or is_start) and self._passes_trials(
                version, candidate.has_axes
            ):
                starts += 1
                if found := self.run(version):
                    return found
        return None

    def nearest(self) -> Diagnosis | None:
        """After a search in vain, find a patch that a wider tolerance would have let through."""
        most = self._start.diagnosis.error / _WORTHWHILE_GAIN
        for version, has_axes in sorted(self._stable, key=lambda x: x[0].diagnosis.error):
            if version.diagnosis.error < most and self._passes_trials(version, has_axes):
                return version.diagnosis
        return None

    def _with_products_raised(self, base: Attempt) -> Attempt | None:
        """Raise the products of the blamed lines, and then lower each that need not be raised."""
        chosen: list[Product] = []
        version: Attempt | None = base
        while version and (more := [x for x in _products(base, version) if x not in chosen]):
            chosen += more
            version = self._checked(base, Candidate(raised(base.patch, chosen)))
        if not version or not chosen or _products(base, version):
            return None
        for product in list(chosen) if version.diagnosis.ok else ():
            rest = [x for x in chosen if x != product]
            fewer = self._checked(base, Candidate(raised(base.patch, rest))) if rest else None
            if fewer and fewer.diagnosis.ok:
                chosen, version = rest, fewer
        return version if self._passes_trials(version) else None

    def _call(self, patch: Patch, names: dict[str, Any]) -> None:
        self._trials.call(self._runner.patched(patch, names))

    def _checked(self, base: Attempt, candidate: Candidate) -> Attempt | None:
        if self.tried >= MOST_CANDIDATES:
            return None
        self.tried += 1
        progress.report(f"repair: candidate {self.tried} of at most {MOST_CANDIDATES}")
        try:
            function = self._runner.patched(candidate.patch)
            diagnosis = self._check(function, *self._start.diagnosis.arguments)
        except Error:
            return None
        assumptions = (*base.assumptions, *filter(None, [candidate.assumption]))
        diagnosis = replace(diagnosis, function=base.diagnosis.function)
        is_restricted = base.is_restricted or bool(
            candidate.assumption and not candidate.is_screened
        )
        return Attempt(candidate.patch, function, diagnosis, assumptions, is_restricted)

    def _passes_trials(self, version: Attempt, has_axes: bool = False) -> bool:
        progress.report(f"repair: trying candidate {self.tried} on other inputs")
        function, assumes = version.function, version.is_restricted
        if version.diagnosis.stable and not self._trials.is_same_here(function, assumes):
            return False
        return self._trials.is_no_worse(function, assumes, has_axes)


def _products(base: Attempt, version: Attempt) -> list[Product]:
    blamed = (x for x in version.diagnosis.blame if x.hazard in _PRODUCT_HAZARDS)
    return [product for x in blamed for product in products_at(base.patch, x.file, x.line)]


def _faults(version: Attempt) -> int:
    return len(version.diagnosis.blame)
