"""The statements of OpenQASM that are read."""

from dataclasses import dataclass
from typing import TypeAlias

from qnumcheck.circuits.qasm.expressions import Expression


@dataclass(frozen=True)
class IndexRange:
    """``start:step:end``, with the end included. Any of the three may be left out."""

    start: Expression | None
    step: Expression | None
    end: Expression | None


#: A range, or the members of a set. One index is a set of one.
Indices: TypeAlias = IndexRange | tuple[Expression, ...]


@dataclass(frozen=True)
class RegisterSlice:
    register: str
    index: Indices | None


@dataclass(frozen=True)
class GateCall:
    modifiers: tuple[tuple[str, Expression], ...]
    name: str
    angles: tuple[Expression, ...]
    operands: tuple[RegisterSlice, ...]


@dataclass(frozen=True)
class Register:
    name: str
    size: Expression
    is_quantum: bool
    #: The qubits that are measured into it as it is declared.
    measured: RegisterSlice | None = None


@dataclass(frozen=True)
class Constant:
    """A classical variable. No statement that could change it is read."""

    kind: str
    bits: Expression | None
    name: str
    value: Expression


@dataclass(frozen=True)
class RegisterAlias:
    name: str
    parts: tuple[RegisterSlice, ...]


@dataclass(frozen=True)
class GateSignature:
    name: str
    parameters: tuple[str, ...]
    wires: tuple[str, ...]
    is_opaque: bool


@dataclass(frozen=True)
class Block:
    """Statements in braces, with their lines."""

    body: "tuple[tuple[int, Statement], ...]" = ()


@dataclass(frozen=True)
class ForLoop:
    variable: str
    values: Indices
    body: "Statement"
    is_real: bool


@dataclass(frozen=True)
class End:
    """The brace that closes a gate's definition or a block."""


@dataclass(frozen=True)
class Measure:
    qubits: RegisterSlice
    bits: RegisterSlice | None


@dataclass(frozen=True)
class Reset:
    qubits: RegisterSlice


@dataclass(frozen=True)
class Barrier:
    operands: tuple[RegisterSlice, ...]


@dataclass(frozen=True)
class Version:
    major: int


@dataclass(frozen=True)
class Include:
    file: str


Statement: TypeAlias = (
    GateCall
    | Register
    | Constant
    | RegisterAlias
    | GateSignature
    | Block
    | ForLoop
    | End
    | Measure
    | Reset
    | Barrier
    | Version
    | Include
)
