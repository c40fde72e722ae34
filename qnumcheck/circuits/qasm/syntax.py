"""OpenQASM text as a stream of statements, each with its line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, TypeAlias

from lark import Lark, Transformer, UnexpectedInput, UnexpectedToken, v_args

from qnumcheck.circuits.qasm.expressions import Expression, postfix
from qnumcheck.circuits.text import normalise_text
from qnumcheck.core.errors import InputError, UsageError


@dataclass(frozen=True)
class RegisterSlice:
    register: str
    index: tuple[Expression, ...]
    """Nothing for a whole register, one index, or the start, (step) and end of a range."""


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


@dataclass(frozen=True)
class Constant:
    name: str
    value: Expression


@dataclass(frozen=True)
class GateSignature:
    name: str
    parameters: tuple[str, ...]
    wires: tuple[str, ...]
    is_opaque: bool


@dataclass(frozen=True)
class End:
    """The brace that closes a gate's definition."""


@dataclass(frozen=True)
class Measure:
    qubits: RegisterSlice
    bits: RegisterSlice | None


@dataclass(frozen=True)
class Barrier:
    operands: tuple[RegisterSlice, ...]


@dataclass(frozen=True)
class Header:
    """The version, or the include of a standard library: nothing to do."""


Statement: TypeAlias = (
    GateCall | Register | Constant | GateSignature | End | Measure | Barrier | Header
)

MAX_STATEMENT_LENGTH = 1_000_000

_ONE: Expression = (1.0,)
_LIBRARIES = ("qelib1.inc", "stdgates.inc")
_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)')
_STATEMENT = re.compile(r"\s*+([^;{}]++[;{}]?|[;{}])")
_FIRST_WORD = re.compile(r"\w*")
_DURATION = re.compile(r"^delay\s*\[[^\]]*\]")
_NO_STATE = "so the circuit has no single final state"
_REFUSED = {
    "reset": f"reset is not unitary, {_NO_STATE}",
    "input": "input declares an unbound parameter: give it a value before exporting",
    **{word: f"{word} branches on a classical value, {_NO_STATE}" for word in ("if", "while")},
    **{
        word: f"{word} is not supported: only gates, modifiers and final measurements are read"
        for word in ("for", "switch", "def", "defcal", "cal", "let", "box", "extern", "output")
    },
}


def statements(text: str, source: str) -> Iterator[tuple[int, Statement]]:
    """Parse one statement at a time, so that a fault near the top is met at once."""
    text = _COMMENT.sub(_blank, normalise_text(text)).rstrip()
    line, counted = 1, 0
    for match in _STATEMENT.finditer(text):
        start = match.start(1)
        line += text.count("\n", counted, start)
        counted = start
        if match[1] == ";":
            continue
        try:
            yield line, _parse(match[1])
        except UsageError as error:
            raise InputError(str(error), source, line) from None
        except UnexpectedInput as error:
            raise _syntax_error(error, text, start, source) from None


def _blank(match: re.Match[str]) -> str:
    """Blank a comment out, keeping lines and columns. An unclosed one stays, to be refused."""
    found = match[0]
    if found.startswith('"') or (found.startswith("/*") and not found[2:].endswith("*/")):
        return found
    return "\n".join(" " * len(line) for line in found.split("\n"))


@lru_cache(maxsize=1 << 14)
def _parse(text: str) -> Statement:
    if len(text) > MAX_STATEMENT_LENGTH:
        raise UsageError(f"a statement is past the limit of {MAX_STATEMENT_LENGTH:,} characters")
    first = _FIRST_WORD.match(text)
    if first and first[0] in _REFUSED:
        raise UsageError(_REFUSED[first[0]])
    # A delay, like a barrier, leaves the state alone.
    parsed: Any = _parser().parse(_DURATION.sub(lambda m: "barrier".ljust(len(m[0])), text))
    return parsed  # type: ignore[no-any-return]


def _syntax_error(error: UnexpectedInput, text: str, start: int, source: str) -> InputError:
    position = start + (error.pos_in_stream or 0)
    if not isinstance(error, UnexpectedToken):
        cause = f"unexpected character {text[position]!r}"
    elif error.token.type == "$END":
        cause = "the file ends inside a statement; is a ';' missing?"
    else:
        cause = f"unexpected {str(error.token)[:40]!r}"
        if "SEMICOLON" in error.expected and "\n" in text[start:position]:
            before = len(text[:position].rstrip())
            cause, position = f"a ';' is missing before {str(error.token)[:40]!r}", before
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    return InputError(f"syntax error: {cause}", source, line, column)


@cache
def _parser() -> Lark:
    return Lark.open_from_package(
        __package__, "statement.lark", parser="lalr", transformer=_Builder()
    )


def _operator(name: str) -> Any:
    return lambda self, *operands: [name, *operands]


def _modifier(name: str) -> Any:
    return lambda self, tree=None: (name, _ONE if tree is None else postfix(tree))


@v_args(inline=True)
class _Builder(Transformer[Any, Any]):
    """One method for each rule of the grammar."""

    add, subtract, multiply, divide, exponentiate = map(_operator, "+-*/^")
    negate = _operator("unary -")
    inv, pow, ctrl, negctrl = map(_modifier, ("inv", "pow", "ctrl", "negctrl"))

    def number(self, digits: str) -> float:
        return float(digits)

    def variable(self, name: str) -> str:
        return str(name)

    def function(self, name: str, operand: Any) -> list[Any]:
        return [str(name), operand]

    def size(self, tree: Any) -> Expression:
        return postfix(tree)

    def angles(self, *trees: Any) -> tuple[Expression, ...]:
        return tuple(map(postfix, trees))

    index = angles

    def names(self, *names: str) -> tuple[str, ...]:
        return tuple(map(str, names))

    def operand(self, name: str, index: Any) -> RegisterSlice:
        return RegisterSlice(str(name), index or ())

    def operands(self, *operands: RegisterSlice) -> tuple[RegisterSlice, ...]:
        return operands

    def version(self, number: str) -> Header:
        if not 2 <= float(number) < 4:
            raise UsageError(f"OpenQASM {number} is not supported: versions 2 and 3 are")
        return Header()

    def include(self, quoted: str) -> Header:
        if quoted[1:-1] not in _LIBRARIES:
            raise UsageError(
                f"cannot include {quoted[1:-1]!r}: only {' and '.join(_LIBRARIES)} are known; "
                "paste its definitions into the file"
            )
        return Header()

    def qreg(self, name: str, size: Any) -> Register:
        return Register(str(name), size or _ONE, is_quantum=True)

    def creg(self, name: str, size: Any) -> Register:
        return Register(str(name), size or _ONE, is_quantum=False)

    def qubit(self, size: Any, name: str) -> Register:
        return Register(str(name), size or _ONE, is_quantum=True)

    def bit(self, size: Any, name: str) -> Register:
        return Register(str(name), size or _ONE, is_quantum=False)

    def constant(self, kind: str, width: Any, name: str, tree: Any) -> Constant:
        return Constant(str(name), postfix(tree))

    def gate(self, name: str, parameters: Any, wires: Any) -> GateSignature:
        return GateSignature(str(name), parameters or (), wires, is_opaque=False)

    def opaque(self, name: str, parameters: Any, wires: Any) -> GateSignature:
        return GateSignature(str(name), parameters or (), wires, is_opaque=True)

    def end(self) -> End:
        return End()

    def measure(self, qubits: RegisterSlice, bits: RegisterSlice | None) -> Measure:
        return Measure(qubits, bits)

    def assignment(self, name: str, index: Any, qubits: RegisterSlice) -> Measure:
        return Measure(qubits, RegisterSlice(str(name), index or ()))

    def barrier(self, operands: Any) -> Barrier:
        return Barrier(operands or ())

    def call(self, *parts: Any) -> GateCall:
        *modifiers, name, angles, operands = parts
        return GateCall(tuple(modifiers), str(name), angles or (), operands or ())
