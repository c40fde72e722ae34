"""Circuits as OpenQASM 2 that needs nothing beyond the original ``qelib1.inc``."""

import re
from collections.abc import Iterable, Sequence

from qnumcheck.circuits.gate import Gate, Operation
from qnumcheck.circuits.modifiers import wires_of
from qnumcheck.circuits.qasm.library import DEFINITIONS
from qnumcheck.circuits.repeat import Repeat, expanded, tally
from qnumcheck.circuits.table import GATES
from qnumcheck.core.errors import UnsupportedError

# A longer repeat becomes definitions that each double the last, so that the file stays small.
_LONGEST_SPELT_OUT = 10_000
# Qiskit reads u0's parameter as a count of idle steps, and builds that many gates.
_IDLE_STEPS = range(100)


def write(qubits: int, operations: Sequence[Operation]) -> str:
    needed = {gate.name for gate in tally(operations)}
    if foreign := needed - set(GATES):
        raise UnsupportedError(f"OpenQASM 2 has no way to write {', '.join(sorted(foreign))}")
    for name in reversed(DEFINITIONS):
        if name in needed:
            needed.update(re.findall(r"(?<=[{;] )\w+", DEFINITIONS[name]))
    repeats = _Repeats()
    body = repeats.lines(operations, "q[{}]")
    lines = [
        "OPENQASM 2.0;",
        'include "qelib1.inc";',
        *(text for name, text in DEFINITIONS.items() if name in needed),
        *repeats.definitions,
        f"qreg q[{qubits}];",
        *body,
    ]
    return "\n".join(lines) + "\n"


class _Repeats:
    """Writes operations, and collects the definitions that their long repeats need."""

    def __init__(self) -> None:
        self.definitions: list[str] = []
        self._calls: dict[int, tuple[list[str], tuple[int, ...]]] = {}

    def lines(self, operations: Iterable[Operation], wire: str) -> list[str]:
        lines = []
        for operation in operations:
            if isinstance(operation, Repeat) and operation.size > _LONGEST_SPELT_OUT:
                if id(operation) not in self._calls:
                    self._calls[id(operation)] = self._define(operation)
                names, wires = self._calls[id(operation)]
                lines += [f"{name} {','.join(map(wire.format, wires))};" for name in names]
            else:
                lines += [_line(gate, wire) for gate in expanded([operation])]
        return lines

    def _define(self, repeat: Repeat[Gate]) -> tuple[list[str], tuple[int, ...]]:
        wires = tuple(sorted({0, *wires_of(repeat.operations)}))  # A gphase is written on wire 0.
        operands = ",".join(f"w{wire}" for wire in wires)
        body = " ".join(self.lines(repeat.operations, "w{}"))
        names = []
        for doublings in range(repeat.times.bit_length()):
            name = f"repeat_{len(self.definitions)}"
            self.definitions.append(f"gate {name} {operands} {{ {body} }}")
            body = f"{name} {operands}; {name} {operands};"
            if repeat.times >> doublings & 1:
                names.append(name)
        return names, wires


def _line(gate: Gate, wire: str) -> str:
    operands = ",".join(map(wire.format, gate.wires or (0,)))
    if gate.name == "u0" and gate.params[0] not in _IDLE_STEPS:
        return f"id {operands};"
    angles = f"({','.join(map(_real, gate.params))})" if gate.params else ""
    return f"{gate.name}{angles} {operands};"


def _real(number: float) -> str:
    """The shortest digits that read back the same, with the point that OpenQASM 2 asks for."""
    text = repr(number)
    return text if "." in text else text.replace("e", ".0e")
