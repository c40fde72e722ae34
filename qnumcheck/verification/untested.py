"""What a verification did not try, as sentences."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.gate import MULTI_CONTROLLED, UNITARY
from qnumcheck.circuits.repeat import tally
from qnumcheck.circuits.table import CHANNELS, GATES
from qnumcheck.core.formats import FLOAT32
from qnumcheck.core.wording import counted, listed
from qnumcheck.strategies.gate_sets import DEFAULT_QUBITS

_ANGLES: dict[str, Callable[[float], bool]] = {
    "tiny angles": lambda size: 0 < size < 1e-3,
    "special angles": lambda size: (
        1 < size < 100 and abs(math.sin(2 * size)) < 8 * FLOAT32.eps * size
    ),
    "large angles": lambda size: size > 2 * math.pi,
}
_LONG_RUN = 20


class Coverage:
    """The gates, angles and widths of the circuits that ran, and the probes that did not run."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._tried: set[tuple[str, str, int]] = set()
        self._widths: set[int] = set()
        self._depth = 0
        self._left_out: dict[str, set[str]] = defaultdict(set)
        self._reasons: dict[str, None] = {}

    def add(self, circuit: Circuit) -> None:
        self._widths.add(circuit.qubits)
        self._depth = max(self._depth, circuit.size)
        for gate, times in tally(circuit.operations).items():
            if not times:
                continue
            self._names.add(gate.name)
            if times >= _LONG_RUN:
                self._tried.add(("long runs", gate.name, 0))
            for index, angle in enumerate(gate.angles):
                topics = (topic for topic, is_one in _ANGLES.items() if is_one(abs(angle)))
                self._tried.update((topic, gate.name, index) for topic in topics)

    def leave_out(self, reason: str, topic: str = "", names: Iterable[str] = ()) -> None:
        """Note why directed circuits did not run, and which gates they were to show."""
        self._reasons[reason] = None
        self._left_out[topic].update(names)

    def sentences(self) -> Iterator[str]:
        if not self._widths:
            yield "No circuit was tried."
            return
        absent = [name for name in (*GATES, UNITARY) if name not in self._names]
        if not any(name.startswith(MULTI_CONTROLLED) for name in self._names):
            absent.append("multi-controlled gates such as mcx")
        channels = [name for name in CHANNELS if name not in self._names]
        absent += ["noise channels"] if len(channels) == len(CHANNELS) else channels
        if absent:
            yield f"No circuit had {listed(absent, 'or')}."
        yield from self._partly_tried()
        widest = max(self._widths)
        gaps = _spans(count for count in range(1, widest) if count not in self._widths)
        yield (
            f"No circuit had {listed([*gaps, f'more than {widest:,}'], 'or')} "
            f"{'qubit' if widest == 1 else 'qubits'}, or more than {counted(self._depth, 'gate')}."
        )
        yield from (f"Directed circuits were left out: {reason}." for reason in self._reasons)

    def _partly_tried(self) -> Iterator[str]:
        ran = [name for name in GATES if name in self._names]
        rotations = [name for name in ran if GATES[name].scales]
        topics = dict.fromkeys(_ANGLES, rotations)
        topics |= {"long runs": [name for name in ran if name not in rotations]}
        topics |= {"distant wires": ran if max(self._widths) > DEFAULT_QUBITS[-1] else []}
        gaps: dict[tuple[str, str], list[str]] = defaultdict(list)
        for topic, names in topics.items():
            never = [name for name in names if self._lacks(topic, name)]
            partly = [name for name in names if name in self._left_out[topic] - {*never}]
            for how, some in (("not tried", never), ("tried only in part", partly)):
                if some:
                    gaps[how, "the gates that ran" if some == names else listed(some)].append(topic)
        for (how, gates), lacked in gaps.items():
            yield f"{listed(lacked).capitalize()} were {how} for {gates}."

    def _lacks(self, topic: str, name: str) -> bool:
        angles = range(max(len(GATES[name].scales), 1))
        return topic != "distant wires" and any((topic, name, i) not in self._tried for i in angles)


def _spans(numbers: Iterable[int]) -> list[str]:
    """Write 1, 2, 3 and 7 as ``1 to 3`` and ``7``."""
    spans: list[list[int]] = []
    for number in numbers:
        if spans and spans[-1][1] == number - 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return [f"{first:,}" if first == last else f"{first:,} to {last:,}" for first, last in spans]
