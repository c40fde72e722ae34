"""The registers of an OpenQASM file, and the wires that an operand stands for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from qnumcheck.circuits.limits import MAX_QUBITS, check_qubits
from qnumcheck.circuits.qasm.expressions import Expression
from qnumcheck.circuits.qasm.statements import IndexRange, RegisterAlias, RegisterSlice
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.core.wording import did_you_mean

_MOST_BITS = 10**9


@dataclass
class Registers:
    """``index`` computes an index where the file is being read."""

    index: Callable[[Expression], int]
    counts_from_the_end: bool = False
    qubits: int = 0
    quantum: dict[str, Sequence[int]] = field(default_factory=dict)
    classical: dict[str, Sequence[int]] = field(default_factory=dict)
    _has_physical: bool = False

    def declare(self, name: str, size: int, *, is_quantum: bool) -> None:
        self._check_new(name)
        if size < 0:
            raise UsageError(f"register {name} has a negative size")
        if not is_quantum:
            self.classical[name] = range(min(size, _MOST_BITS))
            return
        if self._has_physical:
            raise UsageError("registers cannot be mixed with physical qubits such as $0")
        check_qubits(self.qubits + size)
        self.quantum[name] = range(self.qubits, self.qubits + size)
        self.qubits += size

    def alias(self, alias: RegisterAlias) -> None:
        self._check_new(alias.name)
        is_classical = alias.parts[0].register in self.classical
        parts = list(map(self.bits if is_classical else self.wires, alias.parts))
        if sum(map(len, parts)) > MAX_QUBITS:
            raise LimitError(f"the alias {alias.name} is past the limit of {MAX_QUBITS:,} members")
        members = [member for part in parts for member in part]
        (self.classical if is_classical else self.quantum)[alias.name] = members

    def wires(self, operand: RegisterSlice) -> Sequence[int]:
        is_physical = operand.register.startswith("$") and operand.index is None
        if is_physical and (self._has_physical or not self.quantum):
            wire = int(operand.register[1:])
            check_qubits(wire + 1)
            self.qubits, self._has_physical = max(self.qubits, wire + 1), True
            return [wire]
        return self._selected(operand, self.quantum, "quantum")

    def bits(self, operand: RegisterSlice) -> Sequence[int]:
        return self._selected(operand, self.classical, "classical")

    def _check_new(self, name: str) -> None:
        if name in self.quantum or name in self.classical:
            raise UsageError(f"register {name} is declared twice")

    def _selected(
        self, operand: RegisterSlice, registers: dict[str, Sequence[int]], kind: str
    ) -> Sequence[int]:
        name, index = operand.register, operand.index
        if name not in registers:
            raise UsageError(f"undeclared {kind} register {name!r}.{did_you_mean(name, registers)}")
        register = registers[name]
        size = len(register)

        def place(expression: Expression) -> int:
            number = self.index(expression)
            if not -size * self.counts_from_the_end <= number < size:
                raise UsageError(f"{name}[{number}] is out of range: {name} has size {size}")
            return number % size

        if index is None:
            return register
        if not isinstance(index, IndexRange):
            return [register[place(member)] for member in index]
        step = step_of(index, self.index)
        start = None if index.start is None else place(index.start)
        stop = None if index.end is None else place(index.end) + (1 if step > 0 else -1)
        if not (chosen := register[start : None if stop == -1 else stop : step]):
            raise UsageError(f"this range of {name} is empty")
        return chosen


def step_of(span: IndexRange, index: Callable[[Expression], int]) -> int:
    step = 1 if span.step is None else index(span.step)
    if not step:
        raise UsageError("a range has a step of 0")
    return step
