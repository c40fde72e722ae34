"""Which circuits a strategy allows, learnt only by drawing from it.

Each ``qst.circuits`` inside a strategy can be told what to give. So a directed circuit passes
through the user's own ``filter``, ``map`` and ``one_of``, and what comes out is what is run.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count

from hypothesis import reject
from hypothesis import strategies as st

from qnumcheck import budgets
from qnumcheck.circuits import Circuit, Repeat, as_circuit
from qnumcheck.circuits.limits import MAX_QUBITS
from qnumcheck.circuits.observable import as_observable
from qnumcheck.circuits.repeat import tally
from qnumcheck.circuits.table import CHANNELS, GATES
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.core.formats import DTYPES
from qnumcheck.dtypes import complex_dtype
from qnumcheck.oracle.forms import check_whole
from qnumcheck.search import search
from qnumcheck.strategies.choices import Seeded
from qnumcheck.strategies.family import WIDE, Drawer, Family, drawn_by, steerable
from qnumcheck.strategies.gate_sets import DEFAULT_GATES, width, widths
from qnumcheck.verification.comparison import Outcome
from qnumcheck.verification.harness import Harness

# Generated circuits keep their budget under this, unless a depth or half precision is asked for.
_SHARP = 0.01
# A derivative's budget grows with the square of the depth, and the others are slow to simulate.
_DEPTHS = {"gradient": 40, "density_matrix": 200, "entropy": 200}
# Half precision uses up a conclusive budget within a few gates.
_DEPTHS |= {"bfloat16": 8, "bfloat16-angles": 16, "float16": 64, "float16-angles": 128}
_DEPTHS |= {"bfloat16-autocast": 4, "float16-autocast": 32}
# Where no width is asked for, short circuits go up to this. A density matrix has 4ⁿ entries.
_WIDEST, _WIDEST_MIXED = 10, 7
_SAMPLES = 20
_DRAWS_FOR_EACH = 10


class _OutOfDraws(BaseException):
    """Leaves Hypothesis at once, which would try a hopeless filter a thousand times."""


class Domain:
    """A user's strategy, narrowed to what the quantity needs and the simulator declares."""

    def __init__(self, strategy: st.SearchStrategy[object], harness: Harness, seed: int) -> None:
        self._strategy = strategy.map(as_circuit).filter(harness.is_declared)
        self._harness, self._seed = harness, seed
        self._suited = cache(self._suit)
        self._met: dict[Family, None] = {}
        problems: list[UsageError | LimitError] = []

        def drawer(family: Family, draw: st.DrawFn) -> Circuit:
            try:
                suited = self._suited(family, harness.dtype)
            except UsageError as problem:
                problems.append(problem)
                reject()
            except LimitError as problem:
                problems.append(problem)
                raise _OutOfDraws from None
            self._met[family] = None
            return draw(suited.strategy())

        self.samples: list[Circuit] = []
        self._draw(drawer, self.samples.append, _SAMPLES, _SAMPLES * _DRAWS_FOR_EACH)
        if problems and (not self._met or isinstance(problems[-1], LimitError)):
            raise problems[-1]
        # With no filter or map around it, the strategy need not be asked what it allows.
        self._is_bare = any(strategy is steerable(family) for family in self._met)

    @property
    def family(self) -> Family | None:
        """All that the ``qst.circuits`` inside the strategy allow between them, if it has any."""
        families = [self._suited(family, self._harness.dtype) for family in self._met]
        if not families:
            return None
        return replace(
            max(families, key=lambda family: family.depth),
            qubits=tuple(sorted({count for each in families for count in each.qubits})),
            wider=tuple(sorted({count for each in families for count in each.wider})),
            gates=tuple(dict.fromkeys(name for each in families for name in each.gates)),
            kinds=tuple(dict.fromkeys(kind for each in families for kind in each.kinds)),
        )

    def offer(self, circuit: Circuit) -> Circuit | None:
        """Return what the strategy makes of a circuit, or ``None`` if it does not allow it."""
        if not any(self._fits(family, circuit) for family in self._met):
            return None
        if self._is_bare:
            return circuit
        given: list[Circuit] = []
        made: list[Circuit] = []

        def drawer(family: Family, draw: st.DrawFn) -> Circuit:
            if not self._fits(family, circuit):
                reject()
            given.append(circuit)
            return circuit

        def is_made_of_it(drawn: Circuit) -> bool:
            if given:
                made.append(drawn)
            return bool(made)

        self._draw(drawer, is_made_of_it, _SAMPLES, _SAMPLES + 3 * len(self._met), given.clear)
        return made[0] if made else None

    def search(
        self, kind: str | None, run: Callable[[Circuit], Outcome], examples: int, seed: int
    ) -> tuple[list[Outcome], Outcome | None]:
        """Run drawn circuits of one kind, or of any, and return them with a failure's smallest."""
        outcomes: list[Outcome] = []

        def drawer(given: Family, draw: st.DrawFn) -> Circuit:
            if (family := self._suited_or_none(given)) is None:
                reject()
            circuits = family.strategy(kind if kind in family.possible_kinds() else None)
            return draw(circuits.filter(lambda circuit: self._is_conclusive(given, circuit)))

        def attempt(circuit: Circuit) -> Outcome:
            outcomes.append(run(circuit))
            return outcomes[-1]

        draws = math.inf if kind is None else (examples + 2) * _DRAWS_FOR_EACH
        with suppress(_OutOfDraws), drawn_by(_limited(drawer, draws)):
            found = search(
                self._strategy,
                attempt,
                failed=lambda outcome: outcome.status == "failed",
                score=lambda outcome: outcome.ratio,
                examples=examples,
                seed=seed,
                **{"shrinks": 0} if self._met else {},
            )
            return found.results, found.failure
        return outcomes, None

    def _draw(
        self,
        drawer: Drawer,
        is_enough: Callable[[Circuit], object],
        examples: int,
        draws: int,
        before_each: Callable[[], None] = lambda: None,
    ) -> None:
        """Draw circuits without running them."""
        with suppress(_OutOfDraws), drawn_by(_limited(drawer, draws)):
            search(
                st.builds(before_each).flatmap(lambda _: self._strategy),
                is_enough,
                failed=bool,
                score=lambda _: math.nan,
                examples=examples,
                seed=self._seed,
                shrinks=0,
            )

    def _fits(self, given: Family, circuit: Circuit) -> bool:
        family = self._suited_or_none(given)
        if not (family and family.holds(circuit) and self._is_conclusive(given, circuit)):
            return False
        try:
            self._harness.check(circuit)
        except (UsageError, LimitError):
            return False
        return True

    def _is_conclusive(self, given: Family, circuit: Circuit) -> bool:
        comparison, dtype = self._harness.comparison, self._harness.dtype or "complex64"
        quantity = comparison.quantity
        if quantity.name == "gradient" and not any(g.angles for g in tally(circuit.operations)):
            return False
        limit = budgets.CONCLUSIVE if given.max_depth or DTYPES[dtype].is_half else _SHARP
        try:
            budget = budgets.bound(circuit, quantity, dtype, comparison.target)
        except UsageError:  # Shrinking has narrowed it past the observable or the wires.
            return False
        return budget <= limit * budgets.full_scale(circuit, quantity)

    def _suited_or_none(self, family: Family) -> Family | None:
        try:
            return self._suited(family, self._harness.dtype)
        except UsageError:
            return None

    def _suit(self, family: Family, dtype: str | None) -> Family:
        """Keep the gates and widths that can be run, and refuse at once what is past a limit."""
        simulator, quantity = self._harness.simulator, self._harness.comparison.quantity
        gates = _declared(family.gates, simulator.gates)
        fewest, most = max(quantity.given_wires or [0]) + 1, MAX_QUBITS
        if quantity.given_observable is not None:
            fewest = most = as_observable(quantity.given_observable).qubits
        fewest = max(fewest, max(quantity.given_indices or [0]).bit_length())
        fewest = max(fewest, min(map(width, gates)))
        qubits = [count for count in family.qubits if fewest <= count <= most]
        if not qubits and not family.is_any_width:
            raise UsageError(
                f"the observable, wires, indices or gates need {fewest} qubits, which the circuits "
                "lack"
            )
        most = min(most, simulator.max_qubits or most)
        if not (qubits := [count for count in qubits or widths(fewest, gates) if count <= most]):
            raise UsageError(
                f"the circuits are wider than the {most} qubits that {simulator.name} declares"
            )
        is_mixed = quantity.name == "density_matrix" or any(name in CHANNELS for name in gates)
        widest = min(most, _WIDEST_MIXED if is_mixed else _WIDEST) if family.is_any_width else 0
        family = replace(
            family,
            qubits=tuple(qubits),
            wider=tuple(range(qubits[-1] + 1, widest + 1)),
            gates=gates,
            max_depth=family.max_depth
            or min(_DEPTHS.get(key, family.depth) for key in (quantity.name, dtype or "")),
            dtype=complex_dtype(dtype or "complex64"),
        )
        if not family.possible_kinds():
            kinds = " or ".join(family.kinds)
            raise UsageError(f"no {kinds} circuit can be made of what {simulator.name} declares")
        fitting = family.gate_set(family.qubits[-1])
        channels = [name for name in fitting.names if name in CHANNELS]
        gate = fitting.choose(Seeded(0), (channels or fitting.names)[0])
        deepest = Circuit(fitting.qubits, [Repeat([gate], family.depth)])
        self._harness.check(Circuit(fitting.qubits, [gate]))
        if any(family.is_made(kind, fitting.qubits) for kind in family.kinds if kind != WIDE):
            check_whole([deepest], self._harness.max_work)
        return family


def _declared(names: tuple[str, ...], declared: tuple[str, ...] | None) -> tuple[str, ...]:
    """Keep the declared gates. If none were chosen, those that are off by default count too."""
    if declared is None:
        return names
    if set(DEFAULT_GATES) <= set(names):
        names = tuple(dict.fromkeys((*names, *GATES)))
    if not (kept := tuple(name for name in names if name in declared)):
        raise UsageError(f"the circuits have none of the declared gates, {', '.join(declared)}")
    return kept


def _limited(drawer: Drawer, draws: float) -> Drawer:
    numbers = count()

    def limited(family: Family, draw: st.DrawFn) -> Circuit:
        if next(numbers) >= draws:
            raise _OutOfDraws
        return drawer(family, draw)

    return limited
