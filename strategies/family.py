"""Circuits of several kinds, as one strategy that ``verify`` can steer."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

from hypothesis import strategies as st
from numpy.typing import DTypeLike

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.limits import NARROW_QUBITS, check_gates
from qnumcheck.circuits.repeat import expanded, size_of, tally
from qnumcheck.circuits.table import CHANNELS
from qnumcheck.core.arguments import count
from qnumcheck.core.errors import UsageError
from qnumcheck.core.formats import FORMATS, Format
from qnumcheck.strategies._angles import ANGLE_KINDS, Angles, chosen, optional_dtype
from qnumcheck.strategies._recipes import RECIPES
from qnumcheck.strategies.choices import Drawn, count_up_to
from qnumcheck.strategies.gate_sets import GateSet, gate_names, widths

DEFAULT_DEPTH = 1000
WIDE = "wide"
# Large angles may bring this much of a budget; a gate's angles add at most 7·u·max|θ| to it.
_ANGLE_SHARE = 0.002
_WORST_ANGLE_COST = 7
# A large angle widens the budget and hides other faults, so most circuits have none.
_MIXES = (("ordinary",), ("ordinary",), ("special",), ("large",), ANGLE_KINDS)


@dataclass(frozen=True)
class Family:
    """The arguments of ``circuits``, checked."""

    qubits: tuple[int, ...]
    gates: tuple[str, ...]
    max_depth: int | None
    kinds: tuple[str, ...]
    dtype: str | None
    is_any_width: bool = False
    """Whether the widths were left to the default."""
    wider: tuple[int, ...] = ()
    """Further widths, which are not drawn but may be asked for."""

    @property
    def depth(self) -> int:
        return self.max_depth or DEFAULT_DEPTH

    @property
    def format(self) -> Format:
        return FORMATS[self.dtype or "complex64"]

    def gate_set(
        self, qubits: int, depth: int = 1, mix: tuple[str, ...] = ("ordinary",)
    ) -> GateSet:
        largest = _ANGLE_SHARE / (_WORST_ANGLE_COST * depth * self.format.roundoff)
        return GateSet.fitting(self.gates, qubits, Angles(mix, self.dtype, largest))

    def holds(self, circuit: Circuit) -> bool:
        """Tell whether a circuit has one of the widths, and keeps to the depth and the gates."""
        return (
            circuit.qubits in self.qubits + self.wider
            and circuit.size <= self.depth
            and all(gate.name in self.gates for gate in tally(circuit.operations))
        )

    def is_made(self, kind: str, qubits: int) -> bool:
        """Where there is a choice, wide circuits are of the wide kind, and only those."""
        has_choice = WIDE in self.kinds and len(self.kinds) > 1
        return not has_choice or (kind == WIDE) == (qubits > NARROW_QUBITS)

    def possible_kinds(self) -> tuple[str, ...]:
        return tuple(kind for kind in self.kinds if _usable(self, kind))

    def strategy(self, kind: str | None = None) -> st.SearchStrategy[Circuit]:
        return _circuits(self, (kind,) if kind else self.possible_kinds())


Drawer = Callable[[Family, st.DrawFn], Circuit]
_DRAWER: ContextVar[Drawer | None] = ContextVar("drawer", default=None)


def circuits(
    *,
    qubits: int | range | None = None,
    gates: Iterable[str] | None = None,
    max_depth: int | None = None,
    kinds: Iterable[str] | None = None,
    noise: bool = False,
    dtype: DTypeLike | None = None,
) -> st.SearchStrategy[Circuit]:
    """Generate circuits of 1 to 5 qubits and up to 1,000 gates, unless told otherwise.

    ``gates`` lists the names that may be used, and ``noise`` adds the channels to them.
    ``max_depth`` counts gates with repeats expanded. ``kinds`` chooses among ``random``,
    ``germ``, ``mirror``, ``tiny``, ``ansatz``, ``qft`` and, past 20 qubits, ``wide``.
    ``dtype`` suits the tiny and large
    angles to one precision.
    """
    names = tuple(dict.fromkeys((*gate_names(gates), *(CHANNELS if noise else ()))))
    if max_depth is not None:
        max_depth = count("max_depth", max_depth)
        check_gates(max_depth)
    wanted = chosen("kind of circuit", kinds, RECIPES)
    counts = widths(qubits, names)
    family = Family(counts, names, max_depth, wanted, optional_dtype(dtype), qubits is None)
    if not family.possible_kinds():
        raise UsageError(f"no {' or '.join(wanted)} circuit can be made of {', '.join(names)}")
    return steerable(family)


@contextmanager
def drawn_by(drawer: Drawer) -> Iterator[None]:
    """Have every ``circuits`` give what ``drawer`` returns, however deep in a strategy it lies."""
    token = _DRAWER.set(drawer)
    try:
        yield
    finally:
        _DRAWER.reset(token)


@lru_cache(maxsize=256)
@st.composite
def steerable(draw: st.DrawFn, family: Family) -> Circuit:
    """What ``circuits`` returns. Equal families give the same object."""
    drawer = _DRAWER.get()
    return drawer(family, draw) if drawer else draw(family.strategy())


@lru_cache(maxsize=256)
def _usable(family: Family, kind: str) -> dict[int, tuple[str, ...]]:
    """Return the gates that a kind can use, for each number of qubits that it can be made on."""
    counts = [count for count in family.qubits if family.is_made(kind, count)]
    names = {n: RECIPES[kind].usable(family.gate_set(n)).names for n in counts}
    return {qubits: usable for qubits, usable in names.items() if usable}


@st.composite
def _circuits(draw: st.DrawFn, family: Family, kinds: tuple[str, ...]) -> Circuit:
    drawn = Drawn(draw)
    kind = drawn.pick(kinds)
    usable = _usable(family, kind)
    qubits = drawn.pick(tuple(usable))
    depth = family.depth if kind == WIDE else count_up_to(drawn, family.depth)
    gates = replace(family.gate_set(qubits, depth, drawn.pick(_MIXES)), names=usable[qubits])
    operations = RECIPES[kind].expand(drawn, gates, depth)
    if size_of(operations) > family.depth:  # One QFT, or one gate and its inverse, is too long.
        return Circuit(qubits, islice(expanded(operations), family.depth))
    return Circuit(qubits, operations)
