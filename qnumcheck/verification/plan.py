"""Which circuits a verification runs: those given, or directed and drawn ones from a strategy."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from hypothesis.strategies import SearchStrategy

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.limits import NARROW_QUBITS
from qnumcheck.core import progress
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.core.formats import DTYPES
from qnumcheck.core.measurement import ratio
from qnumcheck.verification.comparison import Outcome
from qnumcheck.verification.directed import REPEATS, AimedGate, Director, Sweep
from qnumcheck.verification.domain import Domain
from qnumcheck.verification.harness import Harness
from qnumcheck.verification.likely_error import likely_error
from qnumcheck.verification.result import GroupResult, worst_of
from qnumcheck.verification.shrinking import AllowedEdits, shrunk, written_gates
from qnumcheck.verification.untested import Coverage

_SMALL_ENOUGH = 2
_OPAQUE = "the strategy is not built on qst.circuits, so what else it allows is not known"
_REFUSED = "the strategy, its depth or the budget does not allow them all"
_TOO_FEW = "there are too few examples for them all"
_ENDED = "a failure ended their search"


@dataclass(frozen=True)
class RunResults:
    groups: list[GroupResult]
    witnesses: list[Outcome]
    """Empty unless something failed: then the smallest failure, and others that tell its cause."""
    untested: tuple[str, ...]


def run_given(harness: Harness, named: Mapping[str, Circuit]) -> RunResults:
    for name, circuit in named.items():
        try:
            harness.check(circuit)
        except (UsageError, LimitError) as error:
            raise type(error)(f"{name}: {error}") from None
    groups, coverage = [], Coverage()
    for done, (name, circuit) in enumerate(named.items()):
        progress.report(name, done, len(named))
        groups.append(GroupResult(name, 1, harness.run(circuit)))
        coverage.add(circuit)
    return RunResults(groups, _failures(groups)[:1], tuple(coverage.sentences()))


class StrategyRun:
    """The search of one strategy: first its directed circuits, then each kind that it can draw."""

    def __init__(
        self, harness: Harness, strategy: SearchStrategy[object], examples: int, seed: int
    ) -> None:
        self._harness, self._examples, self._seed = harness, examples, seed
        self._domain = Domain(strategy, harness, seed)
        self._coverage = Coverage()
        self._label, self._done, self._closer_looks = "", 0, 0
        self._drawn_failure: Outcome | None = None
        if harness.dtype is None and (typical := self._typical()):
            trial = harness.run(typical)
            harness.dtype = None if trial.problem else trial.dtype

    def results(self) -> RunResults:
        groups = list(self.groups())
        return RunResults(groups, self._witnesses(groups), tuple(self._coverage.sentences()))

    def groups(self) -> Iterator[GroupResult]:
        """Run each group of circuits up to its first failure."""
        family = self._domain.family
        if director := self._director():
            for name, sweeps in groupby(director.sweeps(self._examples), lambda s: s.group):
                self._label = name
                yield from _grouped(name, self._directed(director, sweeps))
        else:
            self._coverage.leave_out(_OPAQUE)
        kinds = family.possible_kinds() if family else ()
        has_failed = False
        # Whatever the kinds leave over, as when a filter allows none of one, goes to any circuit.
        for index, kind in enumerate([*kinds, None]):
            share = -(-(self._examples - self._done) // max(len(kinds) - index, 1))
            if share > 0 and (kind or not has_failed):
                self._label = kind or "circuits"
                seed = self._seed + index * (1 << 32)
                outcomes, self._drawn_failure = self._domain.search(kind, self._run, share, seed)
                has_failed |= self._drawn_failure is not None
                yield from _grouped(self._label, outcomes)

    def _directed(self, director: Director, sweeps: Iterable[Sweep]) -> Iterator[Outcome]:
        has_failed = False
        for sweep in sweeps:
            waiting = [probe for pack in sweep.packs for probe in pack]
            allowed = (part for pack in sweep.packs for part in self._allowed(director, pack))
            # A pack that has to be split takes more circuits, but some are kept for drawn ones.
            spare = sweep.circuits // 2 if sweep.circuits >= len(sweep.packs) else 0
            reason = _TOO_FEW
            for _ in range(0 if has_failed else sweep.circuits + spare):
                if (part := next(allowed, None)) is None:
                    reason = _REFUSED
                    break
                probes, circuit = part
                waiting = [probe for probe in waiting if probe not in probes]
                outcome = self._looked_at_closely(self._run(circuit), director, probes)
                yield outcome
                if has_failed := outcome.status == "failed":
                    break
            if waiting:
                names = (probe.gate.name for probe in waiting)
                self._coverage.leave_out(_ENDED if has_failed else reason, sweep.topic, names)

    def _allowed(
        self, director: Director, probes: Sequence[AimedGate], *, screened: bool = False
    ) -> Iterator[tuple[Sequence[AimedGate], Circuit]]:
        """Yield circuits that the strategy allows, for as many of the probes as may be."""

        def offered(some: Sequence[AimedGate], counts: Iterable[int]) -> Circuit | None:
            circuits = dict.fromkeys(director.circuit(some, repeats) for repeats in counts)
            return next(filter(None, map(self._domain.offer, circuits)), None)

        if circuit := offered(probes, REPEATS if screened else REPEATS[:1]):
            yield probes, circuit
        elif not screened:
            if kept := [probe for probe in probes if offered([probe], (1, REPEATS[0]))]:
                yield from self._allowed(director, kept, screened=True)
        elif half := len(probes) // 2:
            yield from self._allowed(director, probes[:half], screened=True)
            yield from self._allowed(director, probes[half:], screened=True)

    def _looked_at_closely(
        self, outcome: Outcome, director: Director, probes: Sequence[AimedGate]
    ) -> Outcome:
        """Run the probes one by one if the error is above the likely: they share one budget."""
        harness = self._harness
        quantity, target = harness.comparison.quantity, harness.comparison.target

        def excess(each: Outcome) -> float:
            return ratio(each.error, likely_error(each.circuit, quantity, each.dtype, target))

        def ran(circuit: Circuit) -> list[Outcome]:
            if self._closer_looks >= 2 * self._examples:
                return []
            self._closer_looks += 1
            return [harness.run(made)] if (made := self._domain.offer(circuit)) else []

        is_by_budget = harness.comparison.atol is None and not DTYPES[outcome.dtype].is_half
        if outcome.status == "failed" or not is_by_budget or excess(outcome) <= 1:
            return outcome
        alone = [(p, each) for p in probes for each in ran(director.circuit([p], REPEATS[0]))]
        if not alone:
            return outcome
        suspect, first = max(alone, key=lambda pair: excess(pair[1]))
        again = [AimedGate(suspect.gate, is_repeated=True)]
        counts = (1, REPEATS[0], 5 * REPEATS[0] - 2)
        sharper = [e for n in counts for e in ran(director.circuit(again, n, sharp=True))]
        return worst_of([outcome, first, *sharper, *(each for _, each in alone)])

    def _witnesses(self, groups: Sequence[GroupResult]) -> list[Outcome]:
        if not (failures := _failures(groups)):
            return []
        self._label = "shrinking"
        if (family := self._domain.family) is None:
            return [
                shrunk(self._drawn_failure or failures[0], self._run, AllowedEdits()),
                failures[0],
            ]

        def run_if_allowed(circuit: Circuit) -> Outcome:
            if self._domain.offer(circuit) != circuit:
                raise UsageError("the strategy does not allow this circuit")
            return self._run(circuit)

        edits = AllowedEdits(family.qubits + family.wider, family.gates)
        if (qubits := failures[0].circuit.qubits) > NARROW_QUBITS:
            # The width at which a fault sets in is sought below the strategy's own widths too.
            edits = AllowedEdits(tuple(range(1, min(qubits, NARROW_QUBITS))), family.gates)
            return [shrunk(failures[0], self._run, edits), failures[0]]
        pairs = []
        for failure in failures[:3]:
            # What a map has made cannot be offered again, and only loses gates.
            is_as_drawn = self._domain.offer(failure.circuit) == failure.circuit
            how = (run_if_allowed, edits) if is_as_drawn else (self._run, AllowedEdits())
            pairs.append((shrunk(failure, *how), failure))
            if written_gates(pairs[-1][0].circuit) <= _SMALL_ENOUGH:
                break
        smallest = min(pairs, key=lambda pair: written_gates(pair[0].circuit))
        first = next(group.worst for group in groups if group.worst in failures)
        typical = self._typical()
        return [
            *smallest,
            *[first] * (first not in smallest),
            *([self._run(typical)] if typical else []),
        ]

    def _director(self) -> Director | None:
        family, quantity = self._domain.family, self._harness.comparison.quantity
        return Director(family, self._domain.samples, quantity, self._seed) if family else None

    def _typical(self) -> Circuit | None:
        director = self._director()
        circuit = director and self._domain.offer(director.typical())
        return circuit or (next(iter(self._domain.samples), None) if director else None)

    def _run(self, circuit: Circuit) -> Outcome:
        progress.report(self._label, min(self._done, self._examples), self._examples)
        self._done += 1
        self._coverage.add(circuit)
        return self._harness.run(circuit)


def _grouped(name: str, outcomes: Iterable[Outcome]) -> list[GroupResult]:
    ran = list(outcomes)
    return [GroupResult(name, len(ran), worst_of(ran))] if ran else []


def _failures(groups: Iterable[GroupResult]) -> list[Outcome]:
    """Return each group's failure, the plainest first."""
    failures = (group.worst for group in groups if group.worst.status == "failed")
    return sorted(failures, key=lambda outcome: outcome.ratio, reverse=True)
