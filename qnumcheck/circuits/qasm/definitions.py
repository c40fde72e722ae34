"""The gates that an OpenQASM file may call, and their expansion into the table's gates."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from qnumcheck.circuits import modifiers
from qnumcheck.circuits.gate import Gate, Operation, check_count, check_counts, kind_of
from qnumcheck.circuits.limits import check_gates, check_nesting
from qnumcheck.circuits.qasm import expressions
from qnumcheck.circuits.qasm.library import DEFINITIONS
from qnumcheck.circuits.qasm.statements import End, GateCall, GateSignature
from qnumcheck.circuits.qasm.syntax import statements
from qnumcheck.circuits.repeat import Repeat, size_of
from qnumcheck.circuits.table import ALIASES, GATES
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.core.wording import did_you_mean

# A longer expansion is kept as one shared Repeat, so that memory follows the size of the file.
_LONGEST_SPLICED = 256
# Calls made while expanding definitions. A definition's equal calls are expanded only once.
MAX_EXPANSIONS = 1_000_000


@dataclass(frozen=True, eq=False)
class Definition:
    signature: GateSignature
    body: "tuple[tuple[GateCall, Definition | None], ...]"
    """Each call with the definition that its name had then; ``None`` is the table's gate."""
    size: int
    depth: int


class Definitions:
    """The gates and constants that a file has declared so far."""

    def __init__(self) -> None:
        self.constants = dict(expressions.CONSTANTS)
        self.reading: expressions.Reading = "version 2"
        self._named: dict[str, Definition | None] = {}
        self._offered: dict[str, Definition | None] = {}
        self._expanded: dict[object, list[Operation]] = {}
        self._expansions = 0

    def offer(self, library: str) -> None:
        """Know the gates that some text defines, unless the file has its own of those names."""
        self._offered |= _defined_by(library)

    def check_signature(self, signature: GateSignature) -> None:
        if signature.name in self._named:
            raise UsageError(f"gate {signature.name} is defined twice")
        names = signature.parameters + signature.wires
        if len(set(names)) < len(names):
            raise UsageError(f"gate {signature.name} has a repeated wire or parameter")

    def check_body(self, signature: GateSignature, call: GateCall) -> None:
        """Check a call inside a definition, whether or not the definition is ever used."""
        if call.name == signature.name:
            raise UsageError(f"gate {call.name} is recursive: it calls itself")
        for operand in call.operands:
            if operand.index or operand.register not in signature.wires:
                raise UsageError(f"{operand.register} is not a plain wire of gate {signature.name}")
        if len(set(call.operands)) < len(call.operands):
            raise UsageError(f"gate {call.name} has a repeated wire")
        for expression in (*call.angles, *(argument for _, argument in call.modifiers)):
            for name in expressions.variables(expression):
                if name not in signature.parameters and name not in self.constants:
                    raise expressions.unknown_name(name)
        self.check_call(call, self.constants)

    def check_call(self, call: GateCall, values: Mapping[str, float]) -> None:
        """Check a call's name and its numbers of wires and angles."""
        wires = len(call.operands) - len(self._control_values(call, values))
        if definition := self._find(call.name):
            check_count(call.name, "wire", len(definition.signature.wires), wires)
            check_count(call.name, "angle", len(definition.signature.parameters), len(call.angles))
        elif call.name == "gphase":
            # OpenQASM 3 writes no wires for it; PennyLane writes those of the whole register.
            check_counts(call.name, GATES["gphase"], min(wires, 0), len(call.angles))
        elif call.name in GATES or call.name in ALIASES:
            check_counts(call.name, kind_of(call.name, wires), wires, len(call.angles))
        else:
            hint = did_you_mean(call.name, [*GATES, *self._named, *self._offered])
            raise UsageError(
                f"unknown gate {call.name!r}: it is neither standard nor defined above.{hint}"
            )

    def define(self, signature: GateSignature, calls: Sequence[GateCall]) -> None:
        if (signature, *calls) == _library().get(signature.name):
            self._named[signature.name] = None
            return
        body = tuple((call, self._find(call.name)) for call in calls)
        depth = 1 + max((callee.depth for _, callee in body if callee), default=0)
        check_nesting(depth)
        size = sum(callee.size if callee else 1 for _, callee in body)
        self._named[signature.name] = Definition(signature, body, size, depth)

    def expand(
        self, call: GateCall, values: Mapping[str, float], wires: tuple[int, ...]
    ) -> list[Operation]:
        """Turn a checked call on the given wires into operations."""
        return self._call(call, self._find(call.name), values, wires)

    def _find(self, name: str) -> Definition | None:
        return self._named.get(name, self._offered.get(name))

    def _call(
        self,
        call: GateCall,
        callee: Definition | None,
        values: Mapping[str, float],
        wires: tuple[int, ...],
    ) -> list[Operation]:
        controls = self._control_values(call, values)
        angles = tuple(
            float(expressions.evaluate(angle, values, self.reading)) for angle in call.angles
        )
        targets = wires[len(controls) :]
        operations: list[Operation]
        if callee is None:
            operations = [Gate(call.name, () if call.name == "gphase" else targets, angles)]
        else:
            operations = self._body(callee, angles, targets)
        # Controls commute with powers, so they can all be added last.
        for name, argument in reversed(call.modifiers):
            if name in ("inv", "pow"):
                reading = "exponent" if self.reading == "real" else self.reading
                exponent = -1 if name == "inv" else expressions.evaluate(argument, values, reading)
                operations = modifiers.power(operations, exponent)
                check_gates(size_of(operations))
        return modifiers.controlled(operations, wires[: len(controls)], controls)

    def _body(
        self, definition: Definition, angles: tuple[float, ...], wires: tuple[int, ...]
    ) -> list[Operation]:
        signature = definition.signature
        # Qiskit declares a delay as opaque, with a number after its name from the second on.
        if signature.is_opaque and not re.fullmatch(r"delay(_\d+)*", signature.name):
            raise UsageError(f"gate {signature.name} is opaque: its matrix is not known")
        key = (definition, angles, wires)
        if key not in self._expanded:
            check_gates(definition.size)
            self._expansions += len(definition.body)
            if self._expansions > MAX_EXPANSIONS:
                raise LimitError(
                    f"gate definitions expand past the limit of {MAX_EXPANSIONS:,} distinct calls"
                )
            values = self.constants | dict(zip(signature.parameters, angles, strict=True))
            wire_named = dict(zip(signature.wires, wires, strict=True))
            body: list[Operation] = []
            for call, callee in definition.body:
                operands = tuple(wire_named[operand.register] for operand in call.operands)
                body += self._call(call, callee, values, operands)
            self._expanded[key] = body if len(body) <= _LONGEST_SPLICED else [Repeat(body, 1)]
        return self._expanded[key]

    def _control_values(self, call: GateCall, known: Mapping[str, float]) -> list[int]:
        values: list[int] = []
        for name, argument in call.modifiers:
            if name in ("ctrl", "negctrl"):
                count = expressions.whole_number(argument, known, self.reading)
                if not 0 < count <= len(call.operands) - len(values):
                    raise UsageError(f"{name}({count}) does not fit the wires of gate {call.name}")
                values += [int(name == "ctrl")] * count
        return values


@cache
def _library() -> dict[str, tuple[object, ...]]:
    """The writer's own definitions as parsed, which are read back as the gates they stand for."""
    return {
        name: tuple(statement for _, statement in statements(text, name))[1:-1]
        for name, text in DEFINITIONS.items()
    }


@cache
def _defined_by(library: str) -> dict[str, Definition | None]:
    gates, calls = Definitions(), list[GateCall]()
    for _, statement in statements(library, "<library>"):
        if isinstance(statement, GateSignature):
            signature, calls = statement, []
        elif isinstance(statement, GateCall):
            calls.append(statement)
        elif isinstance(statement, End):
            gates.define(signature, calls)
    return gates._named
