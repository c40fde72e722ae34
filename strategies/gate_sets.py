"""Single gates from a set of names."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from hypothesis import strategies as st
from numpy.typing import DTypeLike

from qnumcheck.circuits import Gate
from qnumcheck.circuits.limits import check_qubits
from qnumcheck.circuits.table import ALIASES, CHANNELS, GATES, OPT_IN
from qnumcheck.core import arguments
from qnumcheck.core.errors import UsageError
from qnumcheck.strategies._angles import ANGLE_KINDS, Angles, chosen, optional_dtype
from qnumcheck.strategies.choices import Choices, Drawn, Seeded, log_uniform

# u0 and gphase act on no amplitude differently from another, and few simulators know them.
DEFAULT_GATES = tuple(name for name in GATES if name not in ("u0", "gphase", *OPT_IN))
DEFAULT_QUBITS = range(1, 6)
# The gates that take a wire out of |0⟩, the best first.
SPREADING = ("u3", "u", "ry", "rx", "h", "u2", "sx", "x")


def width(name: str) -> int:
    return GATES[name].wires if name in GATES else 1


def angle_count(name: str) -> int:
    return len(GATES[name].scales) if name in GATES else 0


@dataclass(frozen=True)
class GateSet:
    """The gates of some names on some number of qubits, with a mix of angles."""

    names: tuple[str, ...]
    qubits: int
    angles: Angles

    @classmethod
    def fitting(cls, names: Iterable[str], qubits: int, angles: Angles) -> "GateSet":
        return cls(tuple(name for name in names if width(name) <= qubits), qubits, angles)

    def only(self, wanted: Callable[[str], object]) -> "GateSet":
        return replace(self, names=tuple(filter(wanted, self.names)))

    def with_angles(self, *kinds: str) -> "GateSet":
        return replace(self, angles=replace(self.angles, kinds=kinds))

    def choose(
        self, choices: Choices, name: str | None = None, wires: Iterable[int] | None = None
    ) -> Gate:
        """Choose whatever is not given of a gate's name, wires and params."""
        name = name or choices.pick(self.names)
        if wires is None:
            free = list(range(self.qubits))
            wires = [free.pop(choices.pick(range(len(free)))) for _ in range(width(name))]
        if name in CHANNELS:
            return Gate(name, wires, [_probability(choices)])
        return Gate(name, wires, [self.angles.choose(choices) for _ in range(angle_count(name))])

    def strategy(self) -> st.SearchStrategy[Gate]:
        return _gates(self)


def gates(
    *,
    qubits: int = DEFAULT_QUBITS[-1],
    gates: Iterable[str] | None = None,
    dtype: DTypeLike | None = None,
) -> st.SearchStrategy[Gate]:
    """Generate gates with the given names, by default the table's, on wires below ``qubits``."""
    names = gate_names(gates)
    mix = Angles(ANGLE_KINDS, optional_dtype(dtype))
    return GateSet.fitting(names, widths(qubits, names)[-1], mix).strategy()


def spread(seeded: Seeded, gates: GateSet) -> list[Gate]:
    """Return a gate for each wire that puts it in a superposition, or at least flips it."""
    names = (name for name in SPREADING if name in gates.names)
    if (name := next(names, None)) is None:
        return []
    ordinary = gates.with_angles("ordinary")
    return [ordinary.choose(seeded, name, (wire,)) for wire in range(gates.qubits)]


def gate_names(given: Iterable[str] | None) -> tuple[str, ...]:
    if given is None:
        return DEFAULT_GATES
    if isinstance(given, Iterable) and not isinstance(given, str):
        given = [ALIASES.get(name, name) for name in given]
    return chosen("gate", given, [*GATES, *CHANNELS])


def widths(qubits: int | range | None, names: Iterable[str]) -> tuple[int, ...]:
    """Check a number or range of qubits, and keep those that one of the gates fits on."""
    counts = DEFAULT_QUBITS if qubits is None else qubits
    if not isinstance(counts, range):
        counts = range(only := arguments.count("qubits", counts), only + 1)
    if not counts or min(counts[0], counts[-1]) < 1:
        raise UsageError(f"a range of qubits must hold numbers from 1 up, not {qubits!r}")
    check_qubits(max(counts[0], counts[-1]))
    narrowest = min(map(width, names))
    if not (fitting := sorted(count for count in counts if count >= narrowest)):
        raise UsageError(f"none of the gates fits: the narrowest needs {narrowest} qubits")
    return tuple(fitting)


@st.composite
def _gates(draw: st.DrawFn, gate_set: GateSet) -> Gate:
    return gate_set.choose(Drawn(draw))


def _probability(choices: Choices) -> float:
    small = log_uniform(choices, 0.1, 1e-12)
    return choices.pick((0.5, choices.fraction(), small, 1 - small, 0.0, 1.0))
