"""OpenQASM text as a stream of statements, each with its line."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, TypeAlias

from lark import Lark, Transformer, UnexpectedInput, UnexpectedToken, v_args

from qnumcheck.circuits.limits import MAX_NESTING
from qnumcheck.circuits.qasm.expressions import Expression, postfix
from qnumcheck.circuits.qasm.library import INCLUDES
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
from qnumcheck.circuits.text import normalise_text
from qnumcheck.core.errors import InputError, LimitError, UsageError
from qnumcheck.core.wording import listed

MAX_STATEMENT_LENGTH = 1_000_000

_ONE: Expression = (1,)
# A longer integer literal is past 64 bits, and is read as a real number.
_INTEGER_DIGITS = 19
_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)')
_SET = re.compile(r"((?:\[|\bin)\s*+)\{([^{};]*+)\}")
# A pragma or an annotation runs to the end of its line.
_STATEMENT = re.compile(r"\s*+((?P<directive>(?:#?pragma\b|@\w)[^\n]*+)|[^;{}]++[;{}]?|[;{}])")
_CHANGES_THE_STATE = re.compile(r"#?pragma\s+braket\s+(noise|unitary)\b")
_FIRST_WORD = re.compile(r"\w*")
# Time leaves the state alone: a delay is a barrier, and a box a plain block.
_DELAY = re.compile(r"\bdelay\s*\[[^\]]*\]")
_BOX = re.compile(r"^box\s*(?:\[[^\]]*\])?(?=\s*\{)")
_TIME = re.compile(r"(?:const\s+)?(?:duration|stretch)\s+\w+\s*(?:=[^;]*)?;")
_VERSION_3 = re.compile(r"(?:^|;)\s*+(?:(?:qubit|bit|const|let|for)\b|include\s*.stdgates)", re.M)
NO_STATE = "so the circuit has no single final state"
_REFUSED = {
    "input": "input declares an unbound parameter: give it a value before exporting",
    **{word: f"{word} branches on a classical value, {NO_STATE}" for word in ("if", "while")},
    **{
        word: f"{word} is not supported: only gates, loops and final measurements are read"
        for word in ("switch", "def", "defcal", "cal", "extern", "break", "continue")
    },
}

Located: TypeAlias = tuple[int, Statement]


def statements(text: str, source: str) -> Iterator[Located]:
    """Parse one statement at a time, so that a fault near the top is met at once.

    The first is always a ``Version``: a text without one is of version 3 if it has its words.
    """
    text = _COMMENT.sub(_blank, normalise_text(text)).rstrip()
    is_stated = text.lstrip().startswith("OPENQASM")
    if not is_stated:
        yield 1, Version(3 if _VERSION_3.search(text) else 2)
    flat = _flat(_SET.sub(r"\1⟨\2⟩", text), source)
    for line, statement in flat:
        yield line, _whole(statement, line, flat, source)


def _whole(
    statement: Statement, line: int, rest: Iterator[Located], source: str, depth: int = 0
) -> Statement:
    """Return a block or a loop with its body, which is taken from the statements that follow."""
    if depth > MAX_NESTING:
        raise LimitError(f"{source}:{line}: blocks nest past the limit of {MAX_NESTING} levels")
    if isinstance(statement, ForLoop):
        return replace(statement, body=_whole(statement.body, line, rest, source, depth + 1))
    if not isinstance(statement, Block):
        return statement
    body: list[Located] = []
    for at, inner in rest:
        if isinstance(inner, End):
            return Block(tuple(body))
        body.append((at, _whole(inner, at, rest, source, depth + 1)))
    raise InputError("this block has no '}'", source, line)


def _flat(text: str, source: str) -> Iterator[Located]:
    line, counted = 1, 0
    for match in _STATEMENT.finditer(text):
        start = match.start(1)
        line += text.count("\n", counted, start)
        counted = start
        if pragma := match["directive"] and _CHANGES_THE_STATE.match(match[1]):
            cause = f"the pragma braket {pragma[1]} changes the state, and is not read"
            raise InputError(cause, source, line)
        try:
            if statement := not (match["directive"] or match[1] == ";") and _parse(match[1]):
                yield line, statement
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
def _parse(text: str) -> Statement | None:
    if len(text) > MAX_STATEMENT_LENGTH:
        raise UsageError(f"a statement is past the limit of {MAX_STATEMENT_LENGTH:,} characters")
    first = _FIRST_WORD.match(text)
    if first and first[0] in _REFUSED:
        raise UsageError(_REFUSED[first[0]])
    if _TIME.fullmatch(text):
        return None
    text = _BOX.sub(lambda m: " " * len(m[0]), text)
    parsed: Any = _parser().parse(_DELAY.sub(lambda m: "barrier".ljust(len(m[0])), text))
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

    add, subtract, multiply, divide, remainder, caret = map(_operator, "+-*/%^")
    exponentiate, negate = _operator("**"), _operator("unary -")
    inv, pow, ctrl, negctrl = map(_modifier, ("inv", "pow", "ctrl", "negctrl"))

    def number(self, digits: str) -> float:
        return int(digits) if digits.isdigit() and len(digits) <= _INTEGER_DIGITS else float(digits)

    def variable(self, name: str) -> str:
        return str(name)

    def function(self, name: str, operand: Any) -> list[Any]:
        return [str(name), operand]

    def size(self, tree: Any) -> Expression:
        return postfix(tree)

    def angles(self, *trees: Any) -> tuple[Expression, ...]:
        return tuple(map(postfix, trees))

    single = set = angles

    def span(self, *trees: Any) -> IndexRange:
        start, *step, end = (None if tree is None else postfix(tree) for tree in trees)
        return IndexRange(start, step[0] if step else None, end)

    def type(self, word: str) -> str:
        return str(word)

    def names(self, *names: str) -> tuple[str, ...]:
        return tuple(map(str, names))

    def operand(self, name: str, index: Any) -> RegisterSlice:
        return RegisterSlice(str(name), index)

    def operands(self, *operands: RegisterSlice) -> tuple[RegisterSlice, ...]:
        return operands

    def version(self, number: str) -> Version:
        if not 2 <= float(number) < 4:
            raise UsageError(f"OpenQASM {number} is not supported: versions 2 and 3 are")
        return Version(int(float(number)))

    def include(self, quoted: str) -> Include:
        if quoted[1:-1] not in INCLUDES:
            raise UsageError(
                f"cannot include {quoted[1:-1]!r}: only {listed(INCLUDES)} are known; "
                "paste its definitions into the file"
            )
        return Include(quoted[1:-1])

    def qreg(self, name: str, size: Any) -> Register:
        return Register(str(name), size or _ONE, is_quantum=True)

    def creg(self, name: str, size: Any) -> Register:
        return Register(str(name), size or _ONE, is_quantum=False)

    def qubit(self, size: Any, name: str) -> Register:
        return Register(str(name), size or _ONE, is_quantum=True)

    def bit(self, size: Any, name: str, *initial: str) -> Register:
        return Register(str(name), size or _ONE, is_quantum=False)

    def measured_bit(self, size: Any, name: str, qubits: RegisterSlice) -> Register:
        return replace(self.bit(size, name), measured=qubits)

    def constant(self, kind: str, bits: Any, name: str, tree: Any) -> Constant:
        return Constant(str(kind), bits, str(name), postfix(tree))

    def alias(self, name: str, *parts: RegisterSlice) -> RegisterAlias:
        return RegisterAlias(str(name), parts)

    def loop(self, *parts: Any) -> ForLoop:
        *kind, name, values, body = parts
        if kind and kind[0] not in ("int", "uint", "float"):
            raise UsageError(f"a loop over {kind[0]} is not supported: int, uint and float are")
        return ForLoop(str(name), values, body, is_real=kind[:1] == ["float"])

    def block(self) -> Block:
        return Block()

    def reset(self, qubits: RegisterSlice) -> Reset:
        return Reset(qubits)

    def gate(self, name: str, parameters: Any, wires: Any) -> GateSignature:
        return GateSignature(str(name), parameters or (), wires, is_opaque=False)

    def opaque(self, name: str, parameters: Any, wires: Any) -> GateSignature:
        return GateSignature(str(name), parameters or (), wires, is_opaque=True)

    def end(self) -> End:
        return End()

    def measure(self, qubits: RegisterSlice, bits: RegisterSlice | None) -> Measure:
        return Measure(qubits, bits)

    def assignment(self, name: str, index: Any, qubits: RegisterSlice) -> Measure:
        return Measure(qubits, RegisterSlice(str(name), index))

    def barrier(self, operands: Any) -> Barrier:
        return Barrier(operands or ())

    def call(self, *parts: Any) -> GateCall:
        *modifiers, name, angles, operands = parts
        return GateCall(tuple(modifiers), str(name), angles or (), operands or ())
