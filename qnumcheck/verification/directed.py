"""What chance alone would miss too often: each gate, each size of each angle, and distant wires.

A *probe* is one gate with chosen angles, and how often it is repeated. Several share a circuit,
behind a layer that puts their wires in a superposition.

Each gate gets ordinary angles of both signs, and each fixed gate 21 uses in a row. Each angle is
swept through four tiny sizes from 14 unit roundoffs up, eight multiples of π/2, points just beside
three, and four large sizes. Each gate goes on the high wires of 10 qubits, and a few on 6 and 7:
only 7 with noise or for a density matrix, and only the user's widths if there are any.

If a shared circuit's error is above the likely one, each probe is run again alone. Those runs, at
most twice ``examples``, are not counted, nor are those of shrinking.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from qnumcheck.circuits import Circuit, Gate, Operation, Repeat
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.circuits.repeat import tally
from qnumcheck.circuits.table import CHANNELS
from qnumcheck.strategies.choices import Seeded
from qnumcheck.strategies.family import Family
from qnumcheck.strategies.gate_sets import DEFAULT_QUBITS, SPREADING, angle_count, width

# Prime to the order of every fixed gate, so that a wrong gate does not undo itself.
REPEATS = (21, 9, 3, 1)
# In units of u: about the smallest angle whose loss shows at all, and one whose loss must fail.
_FAINT, _TINY = 14, 130
_NEAR = DEFAULT_QUBITS[-1]
_DISTANT = 10
_FEWEST_EXAMPLES = 8
_TYPICAL_QUBITS = 3


@dataclass(frozen=True)
class AimedGate:
    gate: Gate
    is_repeated: bool = False


@dataclass(frozen=True)
class Sweep:
    """Probes of one sort, in packs that each make a circuit. ``circuits`` of them are to be run."""

    group: str
    topic: str
    packs: list[list[AimedGate]]
    circuits: int


class Director:
    """Makes the directed circuits of a family, preferring the widths and gates of some samples."""

    def __init__(
        self, family: Family, samples: Sequence[Circuit], quantity: Quantity, seed: int
    ) -> None:
        self._family, self._quantity, self._seed = family, quantity, seed
        self._seeded = Seeded(seed)
        self._names = family.gate_set(max(family.qubits + family.wider)).names
        seen = {gate.name for circuit in samples for gate in tally(circuit.operations)}
        self._preferred = [name for name in self._names if name in seen] or self._names
        self._usual = sorted({each.qubits for each in samples} & {*family.qubits} or family.qubits)
        self._widths = self._usual + sorted(family.qubits + family.wider)

    def sweeps(self, examples: int) -> Iterator[Sweep]:
        """Share out up to 46 in 100 of the examples."""

        def share(percent: int) -> int:
            return round(examples * percent / 100) if examples >= _FEWEST_EXAMPLES else 0

        def sweep(
            group: str, topic: str, circuits: int, most: int, probes: list[AimedGate]
        ) -> Sweep:
            size = min(math.ceil(len(probes) / max(circuits, 1)), most) or 1
            probes = self._seeded.shuffled(probes)
            packs = [probes[start : start + size] for start in range(0, len(probes), size)]
            return Sweep(group, topic, packs, circuits)

        once = [AimedGate(self._gate(name)) for name in self._names]
        once += self._with_angles([-1.0, 4.0], spread=0.2)
        yield sweep("every gate", "gates", share(3) or min(share(8), 1), len(once), once)
        # The errors of many probes hide one another's, so the fainter the fault, the fewer share.
        fixed = [AimedGate(self._gate(name), True) for name in self._names if not angle_count(name)]
        yield sweep("every gate", "long runs", share(8), 4, fixed)

        u, quarter = self._family.format.roundoff, math.pi / 2
        tiny = [_TINY * u, -(u**0.5), u**0.25]
        special = [turns * quarter for turns in (0, 1, -1, 2, -2, 3, 4, 8)]
        near = [turns * (quarter + _TINY * u) for turns in (1, 2, 4)]
        # Just under π/2 times a power of two: little is rounded off in radians or in half turns.
        largest = 2.0 ** math.floor(math.log2(self._family.gate_set(1).angles.largest / 4))
        large = [3 / 4 * size for size in (16, -16, 128, -largest)]
        for topic, percent, most, probes in [
            ("tiny angles", 7, 16, self._with_angles(tiny, spread=0.1, repeated=True)),
            ("tiny angles", 6, 5, self._with_angles([_FAINT * u], repeated=True)),
            ("special angles", 4, 64, self._with_angles(special)),
            ("special angles", 7, 14, self._with_angles(near, repeated=True)),
            ("large angles", 7, 18, self._with_angles(large, spread=0.04)),
        ]:
            yield sweep("angle sweep", topic, share(percent), most, probes)
        yield Sweep("distant wires", "distant wires", self._distant(), share(4))

    def circuit(self, probes: Sequence[AimedGate], repeats: int, *, sharp: bool = False) -> Circuit:
        """Put probes in a circuit. ``sharp`` sets the first one's controls to 1."""
        wires = {wire for probe in probes for wire in probe.gate.wires}
        if self._quantity.name != "state":
            wires.update(self._quantity.given_wires or [0])
        qubits = self._width(max(wires, default=0) + 1)
        first, used = probes[0].gate, sorted(wires)
        sharp = sharp and "x" in self._names and not first.is_channel
        controls = first.wires[: first.kind.controls] if sharp else ()
        operations: list[Operation] = [Gate("x", (wire,)) for wire in controls]
        operations += self._layer(wire for wire in used if wire not in controls)
        for probe in probes:
            is_repeated = probe.is_repeated and repeats > 1
            operations.append(Repeat([probe.gate], repeats) if is_repeated else probe.gate)
        if self._quantity.name != "state":
            # Turn phases into probabilities, and carry them to the first wire.
            links = [name for name in ("cx", "cy", "rxx", "crx", "cz") if name in self._preferred]
            operations += self._layer(used)
            for name in links[:1]:
                operations += [self._gate(name, pair) for pair in pairwise(reversed(used))]
            operations += self._layer(used[:1])
        return Circuit(qubits, operations)

    def typical(self) -> Circuit:
        """Return a short circuit of each narrow gate, with nothing special about its angles."""
        seeded = Seeded(self._seed)
        qubits = min(self._usual, key=lambda qubits: abs(qubits - _TYPICAL_QUBITS))
        gates = self._family.gate_set(qubits)
        names = [name for name in gates.names if name in self._preferred] or gates.names
        body = [gates.choose(seeded, name) for name in [*names] * math.ceil(30 / len(names))]
        operations = [*self._layer(range(qubits)), *seeded.shuffled(body)]
        return Circuit(qubits, operations[: self._family.depth])

    def _with_angles(
        self, angles: Sequence[float], spread: float = 0.0, repeated: bool = False
    ) -> list[AimedGate]:
        """Give each angle of each gate each of these values, or up to ``spread`` more."""
        probes = []
        for name in self._names:
            for index in range(1 if name in CHANNELS else angle_count(name)):
                for angle in angles:
                    if name in CHANNELS and not 0 <= angle < 1:
                        continue
                    gate = self._gate(name)
                    # A fault adds up over repeats only if the gate turns about the fault's axis.
                    others = math.pi if name == "u2" else 0.0
                    params = [others if repeated else param for param in gate.params]
                    params[index] = angle * (1 + spread * self._seeded.fraction())
                    probes.append(AimedGate(Gate(name, gate.wires, params), repeated))
        return probes

    def _distant(self) -> list[list[AimedGate]]:
        """Put each gate on the high wires of the widest circuit twice, and a few on others."""
        wide = sorted({n for n in self._widths if _NEAR < n <= _DISTANT})
        narrow = [name for name in self._names if width(name) <= 2]
        packs = []
        # Not every width, since a simulator may compile anew for each.
        for qubits in [*sorted({*wide[::-3], *wide[:1]}, reverse=True), *wide[-1:]]:
            names = self._names if qubits == max(wide) else (narrow or self._names)
            names = [name for name in names if 0 < width(name) <= qubits]
            if names and qubits < max(wide):
                names = [self._seeded.pick(names) for _ in range(qubits)]
            pack = []
            for index, name in enumerate(names * math.ceil(qubits / max(len(names), 1))):
                high = qubits - 1 - index % (qubits - _NEAR)
                rest = self._some([wire for wire in range(qubits) if wire != high], width(name) - 1)
                pack.append(AimedGate(self._gate(name, self._some([high, *rest], width(name)))))
            packs += [pack] * bool(pack)
        return packs

    def _gate(self, name: str, wires: Iterable[int] | None = None) -> Gate:
        """Return a gate with ordinary params, on the given wires or on some of a narrow circuit."""
        if wires is None:
            qubits = self._width(max(width(name), min(self._usual[-1], 2)))
            few = sorted(range(qubits), key=lambda wire: Seeded(self._seed + wire).fraction())
            wires = self._some(few[: max(_NEAR, width(name))], width(name))
        if name in CHANNELS:
            return Gate(name, wires, [0.01 + 0.02 * self._seeded.fraction()])
        return Gate(name, wires, [0.4 + self._seeded.fraction() for _ in range(angle_count(name))])

    def _layer(self, wires: Iterable[int]) -> list[Gate]:
        """Turn each wire away from every axis, and rather to 1, where a control acts."""
        name = next((name for name in SPREADING if name in self._preferred), None)
        if name is None:
            return []
        return [
            Gate(
                name, (wire,), (1.9 + wire % 7 / 23, 0.7 + wire % 5 / 19, 0.3)[: angle_count(name)]
            )
            for wire in wires
        ]

    def _some(self, wires: Sequence[int], count: int) -> list[int]:
        return self._seeded.shuffled(wires)[:count]

    def _width(self, needed: int) -> int:
        return next((qubits for qubits in self._widths if qubits >= needed), max(self._widths))
