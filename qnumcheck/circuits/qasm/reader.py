"""OpenQASM 2, and the unitary part of OpenQASM 3, as a number of qubits and their operations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from qnumcheck.circuits.gate import Operation
from qnumcheck.circuits.limits import check_gates
from qnumcheck.circuits.qasm import expressions
from qnumcheck.circuits.qasm.definitions import Definitions
from qnumcheck.circuits.qasm.library import BRAKET, INCLUDES
from qnumcheck.circuits.qasm.registers import Registers, step_of
from qnumcheck.circuits.qasm.statements import (
    Barrier,
    Block,
    Constant,
    End,
    ForLoop,
    GateCall,
    GateSignature,
    Include,
    IndexRange,
    Measure,
    Register,
    RegisterAlias,
    RegisterSlice,
    Reset,
    Statement,
    Version,
)
from qnumcheck.circuits.qasm.syntax import NO_STATE, statements
from qnumcheck.circuits.repeat import Repeat, size_of
from qnumcheck.core.errors import InputError, LimitError, UsageError

#: Passes through the loops that use their variable. Any other loop becomes a repeat.
MAX_PASSES = 200_000


def read(text: str, source: str) -> tuple[int, list[Operation]]:
    if not isinstance(text, str):
        raise UsageError(f"OpenQASM must be given as text, not {type(text).__name__}")
    reader = _Reader()
    for line, statement in statements(text, source):
        try:
            reader.read(statement, line)
        except UsageError as error:
            raise InputError(str(error), source, reader.line) from None
        except LimitError as error:
            raise LimitError(f"{source}:{reader.line}: {error}") from None
    if reader.open_gate:
        signature, line, _ = reader.open_gate
        raise InputError(f"the definition of gate {signature.name} has no '}}'", source, line)
    if not reader.registers.qubits:
        raise InputError("no qubits are declared: a qreg is missing", source, 1)
    return reader.registers.qubits, reader.operations


class _Reader:
    """The registers and operations of a file, as far as it has been read."""

    def __init__(self) -> None:
        self.line = 1
        self.registers = Registers(self._index)
        self.operations: list[Operation] = []
        self.open_gate: tuple[GateSignature, int, list[GateCall]] | None = None
        self._size = 0
        self._gates = Definitions()
        self._values = self._gates.constants
        self._touched: set[int] = set()
        self._measured_at: dict[int, int] = {}
        # The passes made so far, and how many are left of the loops that are open.
        self._passes, self._passes_left = 0, 1
        # A call is known by identity: equal statements are parsed to one object.
        self._done: dict[int, tuple[GateCall, list[Operation], int]] = {}

    def read(self, statement: Statement, line: int) -> None:
        self.line = line
        if self.open_gate:
            self._read_in_gate(statement, self.open_gate[0], self.open_gate[2])
            return
        match statement:
            case GateCall():
                self._call(statement)
            case Measure(qubits, bits):
                wires = self.registers.wires(qubits)
                if bits and len(self.registers.bits(bits)) != len(wires):
                    raise UsageError("measure needs as many bits as qubits")
                for wire in wires:
                    self._measured_at.setdefault(wire, line)
                self._done.clear()
            case Reset(qubits):
                wires = self.registers.wires(qubits)
                if not self._touched.isdisjoint(wires):
                    raise UsageError(f"reset of a qubit that a gate has acted on, {NO_STATE}")
            case Barrier(operands):
                for operand in operands:
                    self.registers.wires(operand)
            case Block(body):
                with self._scope():
                    for at, inner in body:
                        self.read(inner, at)
            case ForLoop():
                self._loop(statement, line)
            case End():
                raise UsageError("syntax error: this '}' closes nothing")
            case _:
                self._done.clear()
                self._declare(statement, line)

    def _declare(self, statement: Statement, line: int) -> None:
        is_global = self._values is self._gates.constants
        match statement:
            case Constant(kind, bits, name, value):
                if name in self._values and is_global:
                    raise UsageError(f"constant {name} is declared twice")
                width = None if bits is None else self._index(bits)
                if width is not None and width < 1:
                    raise UsageError(f"{name} must have a width from 1 up")
                self._values[name] = expressions.declared(kind, width, value, self._values)
            case RegisterAlias():
                self.registers.alias(statement)
            case Register(name, size, is_quantum, measured) if is_global or not is_quantum:
                self.registers.declare(name, self._index(size), is_quantum=is_quantum)
                if measured:
                    self.read(Measure(measured, RegisterSlice(name, None)), line)
            case _ if not is_global:
                raise UsageError("qubits, gates and includes cannot be declared inside a block")
            case Version(major) if major == 3:
                self._gates.reading, self.registers.counts_from_the_end = "real", True
                self._gates.offer(BRAKET)
            case Include(file):
                self._gates.offer(INCLUDES[file])
            case GateSignature():
                self._gates.check_signature(statement)
                if statement.is_opaque:
                    self._gates.define(statement, [])
                else:
                    self.open_gate = (statement, line, [])

    def _index(self, expression: expressions.Expression) -> int:
        return expressions.whole_number(expression, self._values, self._gates.reading)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        """Keep what is declared inside a block to that block."""
        registers = self.registers
        outer = self._values, registers.quantum, registers.classical
        self._values = dict(self._values)
        registers.quantum, registers.classical = dict(outer[1]), dict(outer[2])
        self._done.clear()
        yield
        self._done.clear()
        self._values, registers.quantum, registers.classical = outer

    def _loop(self, loop: ForLoop, line: int) -> None:
        values, count = self._loop_values(loop)
        if count and _is_repeat(loop.body, loop.variable):
            start, size = len(self.operations), self._size
            self.read(Block(((line, loop.body),)), line)
            self.line, self._size = line, size + count * (self._size - size)
            check_gates(self._size)
            self.operations[start:] = [Repeat(self.operations[start:], count)]
            return
        # Each pass that is left of the outer loops is taken to cost half as much as this one.
        outer = self._passes_left
        if self._passes + count * max(outer // 2, 1) > MAX_PASSES:
            raise LimitError(f"the loops unroll past the limit of {MAX_PASSES:,} passes")
        self._passes += count
        for done, value in enumerate(values):
            self._passes_left = outer * (count - done)
            with self._scope():
                self._values[loop.variable] = float(value) if loop.is_real else value
                self.read(loop.body, line)
        self._passes_left = outer

    def _loop_values(self, loop: ForLoop) -> tuple[Sequence[float], int]:
        span = loop.values
        if not isinstance(span, IndexRange):
            kind = "float" if loop.is_real else "int"
            return [expressions.declared(kind, None, x, self._values) for x in span], len(span)
        if span.start is None or span.end is None:
            raise UsageError("the range of a loop needs its start and its end")
        start, step, end = (
            self._index(span.start),
            step_of(span, self._index),
            self._index(span.end),
        )
        count = max((end - start) // step + 1, 0)
        return range(start, start + count * step, step), count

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

    def _call(self, call: GateCall) -> None:
        if id(call) not in self._done:
            self._gates.check_call(call, self._values)
            operations = [
                operation
                for wires in self._broadcast(call)
                for operation in self._gates.expand(call, self._values, wires)
            ]
            self._done[id(call)] = call, operations, size_of(operations)
        _, operations, size = self._done[id(call)]
        self._size += size
        check_gates(self._size)
        self.operations += operations

    def _broadcast(self, call: GateCall) -> list[tuple[int, ...]]:
        """Return the wires of each application: whole registers are taken qubit by qubit."""
        operands = [self.registers.wires(operand) for operand in call.operands]
        sizes = {len(wires) for wires in operands} - {1}
        if len(sizes) > 1:
            raise UsageError(f"gate {call.name} is given registers of sizes {sorted(sizes)}")
        count = 1 if call.name == "gphase" and not call.modifiers else max(sizes, default=1)
        rows = [
            tuple(wires[index % len(wires)] for wires in operands if wires)
            for index in range(count)
        ]
        for wires in rows:
            self._touched.update(wires)
            if len(set(wires)) < len(wires):
                raise UsageError(f"gate {call.name} has a repeated wire")
            if lines := [self._measured_at[wire] for wire in wires if wire in self._measured_at]:
                raise UsageError(
                    f"gate {call.name} acts on a qubit after the measure at line {min(lines)}: "
                    "with a mid-circuit measurement there is no single final state"
                )
        return rows


def _is_repeat(statement: Statement, variable: str) -> bool:
    """Tell whether every pass through a loop's body applies the same gates, and nothing else."""
    match statement:
        case Block(body):
            return all(_is_repeat(inner, variable) for _, inner in body)
        case ForLoop():
            return _is_repeat(statement.body, variable) and not _names(statement.values, variable)
    return isinstance(statement, GateCall | Barrier) and not _names(statement, variable)


def _names(part: object, variable: str) -> bool:
    if isinstance(part, str | float | int | None):
        return part == variable
    inner = part if isinstance(part, tuple) else vars(part).values()
    return any(_names(each, variable) for each in inner)
