"""Which circuits a verification runs: a family's, another strategy's, or those given."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from hypothesis.strategies import SearchStrategy

from qnumcheck import budgets
from qnumcheck.circuits import Circuit, Repeat, as_circuit
from qnumcheck.circuits.limits import MAX_QUBITS
from qnumcheck.circuits.observable import as_observable
from qnumcheck.circuits.repeat import tally
from qnumcheck.circuits.table import CHANNELS
from qnumcheck.core import progress
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.core.formats import DTYPES
from qnumcheck.dtypes import complex_dtype
from qnumcheck.search import search
from qnumcheck.strategies.choices import Seeded
from qnumcheck.strategies.family import Family
from qnumcheck.strategies.gate_sets import widths
from qnumcheck.verification import directed
from qnumcheck.verification.comparison import Outcome
from qnumcheck.verification.harness import Harness
from qnumcheck.verification.result import GroupResult, worst_of
from qnumcheck.verification.shrinking import AllowedEdits, shrunk, written_gates

# Generated circuits keep their budget under this, unless a depth or half precision is asked for.
_SHARP = 0.01
# A derivative's budget grows with the square of the depth, and the others are slow to simulate.
_DEPTHS = {"gradient": 40, "density_matrix": 200, "entropy": 200}
# Half precision uses up a conclusive budget within a few gates.
_DEPTHS |= {"bfloat16": 8, "bfloat16-angles": 16, "float16": 64, "float16-angles": 128}
# Each of the two sorts of directed circuit gets one example in this many.
_DIRECTED_SHARE = 8
_DIRECTED = {"every gate": directed.every_gate, "angle sweep": directed.angle_sweep}
_SMALL_ENOUGH = 2


@dataclass(frozen=True)
class RunResults:
    groups: list[GroupResult]
    witnesses: list[Outcome]
    """Empty unless something failed: then the smallest failure, and others that tell its cause."""


def run_given(harness: Harness, named: Mapping[str, Circuit]) -> RunResults:
    for name, circuit in named.items():
        try:
            harness.check(circuit)
        except (UsageError, LimitError) as error:
            raise type(error)(f"{name}: {error}") from None
    groups = []
    for done, (name, circuit) in enumerate(named.items()):
        progress.report(name, done, len(named))
        groups.append(GroupResult(name, 1, harness.run(circuit)))
    return RunResults(groups, _failures(groups)[:1])


def run_strategy(
    harness: Harness, strategy: SearchStrategy[object], examples: int, seed: int
) -> RunResults:
    run = _Counted(harness, examples)
    run.label = "circuits"
    found = search(
        strategy,
        lambda circuit: run(as_circuit(circuit)),
        failed=_failed,
        score=_score,
        examples=examples,
        seed=seed,
    )
    groups = _grouped("circuits", found.results)
    if found.failure is None:
        return RunResults(groups, [])
    return RunResults(groups, [shrunk(found.failure, run, AllowedEdits()), groups[0].worst])


def run_family(harness: Harness, family: Family, examples: int, seed: int) -> RunResults:
    quantity = harness.comparison.quantity
    is_half = DTYPES[harness.dtype or "complex64"].is_half
    limit = budgets.CONCLUSIVE if family.max_depth or is_half else _SHARP
    family = _suited(family, harness)
    if harness.dtype is None:
        trial = harness.run(directed.typical(family, seed))
        harness.dtype = None if trial.problem else trial.dtype
    dtype = harness.dtype or "complex64"
    family = replace(family, dtype=complex_dtype(dtype))

    def is_conclusive(circuit: Circuit) -> bool:
        if quantity.name == "gradient" and not any(g.angles for g in tally(circuit.operations)):
            return False
        budget = budgets.bound(circuit, quantity, dtype, harness.comparison.target)
        return budget <= limit * budgets.full_scale(circuit, quantity)

    run = _Counted(harness, examples)
    groups: list[GroupResult] = []
    if count := examples // _DIRECTED_SHARE:
        for name, make in _DIRECTED.items():
            run.label = name
            groups += _grouped(name, map(run, filter(is_conclusive, make(family, seed, count))))
    kinds = family.possible_kinds()
    for index, kind in enumerate(kinds):
        run.label = kind
        if (share := -(-(examples - run.done) // (len(kinds) - index))) > 0:
            found = search(
                family.strategy(kind).filter(is_conclusive),
                run,
                failed=_failed,
                score=_score,
                examples=share,
                seed=seed + index * (1 << 32),
                shrinks=0,
            )
            groups += _grouped(kind, found.results)
    if not (failures := _failures(groups)):
        return RunResults(groups, [])
    run.label = "shrinking"
    pairs = []
    for failure in failures[:3]:
        pairs.append((shrunk(failure, run, AllowedEdits(family.qubits, family.gates)), failure))
        if written_gates(pairs[-1][0].circuit) <= _SMALL_ENOUGH:
            break
    smallest = min(pairs, key=lambda pair: written_gates(pair[0].circuit))
    return RunResults(groups, [*smallest, run(directed.typical(family, seed))])


class _Counted:
    """Runs circuits, and reports the progress."""

    def __init__(self, harness: Harness, total: int) -> None:
        self.label = ""
        self.done = 0
        self._harness, self._total = harness, total

    def __call__(self, circuit: Circuit) -> Outcome:
        progress.report(self.label, min(self.done, self._total), self._total)
        self.done += 1
        return self._harness.run(circuit)


def _suited(family: Family, harness: Harness) -> Family:
    """Keep the widths that have the quantity, and refuse at once what is past a limit."""
    quantity = harness.comparison.quantity
    fewest, most = max(quantity.given_wires or [0]) + 1, MAX_QUBITS
    if quantity.given_observable is not None:
        fewest = most = as_observable(quantity.given_observable).qubits
    qubits = tuple(count for count in family.qubits if fewest <= count <= most)
    if not qubits and family.qubits != widths(None, family.gates):
        raise UsageError(f"the observable or wires need {fewest} qubits, which the circuits lack")
    depth = family.max_depth or min(
        _DEPTHS.get(key, family.depth) for key in (quantity.name, harness.dtype or "")
    )
    family = replace(family, qubits=qubits or widths(fewest, family.gates), max_depth=depth)
    gates = family.gate_set(family.qubits[-1])
    channels = [name for name in gates.names if name in CHANNELS]
    gate = gates.choose(Seeded(0), (channels or gates.names)[0])
    harness.check(Circuit(gates.qubits, [Repeat([gate], family.depth)]))
    return family


def _grouped(name: str, outcomes: Iterable[Outcome]) -> list[GroupResult]:
    ran = list(outcomes)
    return [GroupResult(name, len(ran), worst_of(ran))] if ran else []


def _failures(groups: Iterable[GroupResult]) -> list[Outcome]:
    """Return each group's failure, the plainest first."""
    return sorted((g.worst for g in groups if _failed(g.worst)), key=_score, reverse=True)


def _failed(outcome: Outcome) -> bool:
    return outcome.status == "failed"


def _score(outcome: Outcome) -> float:
    return outcome.ratio
