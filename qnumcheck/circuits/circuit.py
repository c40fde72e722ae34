"""Gates on numbered wires, applied in order to |0…0⟩."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from qnumcheck.circuits.gate import Gate, Operation
from qnumcheck.circuits.limits import check_gates, check_qubits
from qnumcheck.circuits.qasm import reader, writer
from qnumcheck.circuits.repeat import expanded, size_of, tally
from qnumcheck.core.arguments import count
from qnumcheck.core.errors import UsageError
from qnumcheck.core.files import read_text


@dataclass(frozen=True, init=False)
class Circuit:
    """``operations`` on ``qubits`` wires. Wire 0 is the most significant bit of a state's index."""

    qubits: int
    operations: tuple[Operation, ...]
    size: int = field(compare=False)
    """The number of gates once every repeat is expanded."""
    is_noisy: bool = field(compare=False)
    """Whether it holds a noise channel, and so has a density matrix but no state."""

    def __init__(self, qubits: int, operations: Iterable[Operation] = ()) -> None:
        qubits = count("qubits", qubits)
        check_qubits(qubits)
        if not isinstance(operations, Iterable):
            raise UsageError(f"a circuit takes a list of operations, not {operations!r}")
        body = tuple(operations)
        size = size_of(body)
        check_gates(size)
        try:
            gates = tally(body)
        except TypeError as error:
            raise UsageError(f"a circuit holds only Gate and Repeat: {error}") from None
        for gate in gates:
            if not isinstance(gate, Gate):
                raise UsageError(f"a circuit holds only Gate and Repeat, not {gate!r}")
            if gate.wires and max(gate.wires) >= qubits:
                raise UsageError(f"{gate!r} is outside the circuit's wires, 0 to {qubits - 1}")
        object.__setattr__(self, "qubits", qubits)
        object.__setattr__(self, "operations", body)
        object.__setattr__(self, "size", size)
        object.__setattr__(self, "is_noisy", any(gate.is_channel for gate in gates))

    @property
    def state_wires(self) -> int:
        """The state has 2 to this power entries. With noise it is a density matrix."""
        return self.qubits * (2 if self.is_noisy else 1)

    def gates(self) -> Iterator[Gate]:
        """Yield the gates in the order in which they act, with repeats expanded."""
        return expanded(self.operations)

    @staticmethod
    def from_qasm(text: str) -> "Circuit":
        """Read OpenQASM 2, or the unitary part of OpenQASM 3."""
        return Circuit(*reader.read(text, "<string>"))

    def to_qasm(self) -> str:
        """Write OpenQASM 2, with every digit of every angle."""
        return writer.write(self.qubits, self.operations)

    def __repr__(self) -> str:
        return f"Circuit({self.qubits}, {list(self.operations)!r})"


def load(path: str | os.PathLike[str]) -> Circuit:
    """Read an OpenQASM file. Final measurements and barriers are dropped."""
    return Circuit(*reader.read(read_text(path), os.fspath(path)))
