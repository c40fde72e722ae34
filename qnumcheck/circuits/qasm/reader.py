"""OpenQASM 2, and the unitary part of OpenQASM 3, as a number of qubits and their operations."""

from collections.abc import Sequence

from qnumcheck.circuits.gate import Operation
from qnumcheck.circuits.limits import check_gates, check_qubits
from qnumcheck.circuits.qasm.definitions import Definitions
from qnumcheck.circuits.qasm.expressions import evaluate, whole_number
from qnumcheck.circuits.qasm.syntax import (
    Barrier,
    Constant,
    End,
    GateCall,
    GateSignature,
    Measure,
    Register,
    RegisterSlice,
    Statement,
    statements,
)
from qnumcheck.circuits.repeat import size_of
from qnumcheck.core.errors import InputError, LimitError, UsageError
from qnumcheck.core.wording import did_you_mean

_MOST_BITS = 10**9


def read(text: str, source: str) -> tuple[int, list[Operation]]:
    if not isinstance(text, str):
        raise UsageError(f"OpenQASM must be given as text, not {type(text).__name__}")
    reader = _Reader()
    for line, statement in statements(text, source):
        try:
            reader.read(statement, line)
        except UsageError as error:
            raise InputError(str(error), source, line) from None
        except LimitError as error:
            raise LimitError(f"{source}:{line}: {error}") from None
    if reader.open_gate:
        signature, line, _ = reader.open_gate
        raise InputError(f"the definition of gate {signature.name} has no '}}'", source, line)
    if not reader.qubits:
        raise InputError("no qubits are declared: a qreg is missing", source, 1)
    return reader.qubits, reader.operations


class _Reader:
    """The registers and operations of a file, as far as it has been read."""

    def __init__(self) -> None:
        self.qubits = 0
        self.operations: list[Operation] = []
        self.open_gate: tuple[GateSignature, int, list[GateCall]] | None = None
        self._size = 0
        self._gates = Definitions()
        self._quantum: dict[str, range] = {}
        self._classical: dict[str, range] = {}
        self._measured_at: dict[int, int] = {}
        # A call is known by identity: equal statements are parsed to one object.
        self._done: dict[int, tuple[GateCall, list[Operation], int]] = {}

    def read(self, statement: Statement, line: int) -> None:
        if self.open_gate:
            self._read_in_gate(statement, self.open_gate[0], self.open_gate[2])
            return
        match statement:
            case GateCall():
                self._call(statement)
            case Register():
                self._declare(statement)
            case Constant(name, value):
                if name in self._gates.constants:
                    raise UsageError(f"constant {name} is declared twice")
                self._gates.constants[name] = evaluate(value, self._gates.constants)
            case GateSignature():
                self._gates.check_signature(statement)
                self._done.clear()
                if statement.is_opaque:
                    self._gates.define(statement, [])
                else:
                    self.open_gate = (statement, line, [])
            case Measure(qubits, bits):
                wires = self._wires(qubits)
                if bits and len(self._select(bits, self._classical, "classical")) != len(wires):
                    raise UsageError("measure needs as many bits as qubits")
                self._measured_at = dict.fromkeys(wires, line) | self._measured_at
                self._done.clear()
            case Barrier(operands):
                for operand in operands:
                    self._wires(operand)
            case End():
                raise UsageError("syntax error: this '}' closes nothing")

    def _read_in_gate(
        self, statement: Statement, signature: GateSignature, calls: list[GateCall]
    ) -> None:
        if isinstance(statement, GateCall):
            self._gates.check_body(signature, statement)
            calls.append(statement)
        elif isinstance(statement, End):
            self._gates.define(signature, calls)
            self.open_gate = None
        elif not isinstance(statement, Barrier):
            raise UsageError(f"only gates may stand inside gate {signature.name}; is '}}' missing?")

    def _declare(self, register: Register) -> None:
        if register.name in self._quantum or register.name in self._classical:
            raise UsageError(f"register {register.name} is declared twice")
        size = whole_number(register.size, self._gates.constants)
        if size < 0:
            raise UsageError(f"register {register.name} has a negative size")
        if not register.is_quantum:
            self._classical[register.name] = range(min(size, _MOST_BITS))
            return
        if self.qubits and not self._quantum:
            raise UsageError("registers cannot be mixed with physical qubits such as $0")
        check_qubits(self.qubits + size)
        self._quantum[register.name] = range(self.qubits, self.qubits + size)
        self.qubits += size

    def _call(self, call: GateCall) -> None:
        if id(call) not in self._done:
            self._gates.check_call(call)
            operations = [
                operation
                for wires in self._broadcast(call)
                for operation in self._gates.expand(call, wires)
            ]
            self._done[id(call)] = call, operations, size_of(operations)
        _, operations, size = self._done[id(call)]
        self._size += size
        check_gates(self._size)
        self.operations += operations

    def _broadcast(self, call: GateCall) -> list[tuple[int, ...]]:
        """Return the wires of each application: whole registers are taken qubit by qubit."""
        operands = [self._wires(operand) for operand in call.operands]
        sizes = {len(wires) for wires in operands} - {1}
        if len(sizes) > 1:
            raise UsageError(f"gate {call.name} is given registers of sizes {sorted(sizes)}")
        count = 1 if call.name == "gphase" and not call.modifiers else max(sizes, default=1)
        rows = [
            tuple(wires[index % len(wires)] for wires in operands if wires)
            for index in range(count)
        ]
        for wires in rows:
            if len(set(wires)) < len(wires):
                raise UsageError(f"gate {call.name} has a repeated wire")
            if lines := [self._measured_at[wire] for wire in wires if wire in self._measured_at]:
                raise UsageError(
                    f"gate {call.name} acts on a qubit after the measure at line {min(lines)}: "
                    "with a mid-circuit measurement there is no single final state"
                )
        return rows

    def _wires(self, operand: RegisterSlice) -> Sequence[int]:
        if operand.register.startswith("$") and not self._quantum and not operand.index:
            wire = int(operand.register[1:])
            check_qubits(wire + 1)
            self.qubits = max(self.qubits, wire + 1)
            return [wire]
        return self._select(operand, self._quantum, "quantum")

    def _select(
        self, operand: RegisterSlice, registers: dict[str, range], kind: str
    ) -> Sequence[int]:
        name = operand.register
        if name not in registers:
            raise UsageError(f"undeclared {kind} register {name!r}.{did_you_mean(name, registers)}")
        register = registers[name]
        if not operand.index:
            return register
        index = [whole_number(part, self._gates.constants) for part in operand.index]
        for end in (index[0], index[-1]):
            if not 0 <= end < len(register):
                raise UsageError(f"{name}[{end}] is out of range: {name} has size {len(register)}")
        step = index[1] if len(index) == 3 else 1
        if step == 0:
            raise UsageError(f"the range of {name} has a step of 0")
        return range(register[index[0]], register[index[-1]] + (1 if step > 0 else -1), step)
