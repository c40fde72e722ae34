"""Expressions, kept in postfix order so that no depth of brackets can overflow the stack.

OpenQASM 2 has only real numbers. OpenQASM 3 also has integers and angles, with arithmetic of their
own. Where that gives what few authors mean, or tools differ, the expression is refused.
"""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from qnumcheck.core.errors import UsageError
from qnumcheck.core.wording import did_you_mean

# A term is a number, a variable's name, or an operator's name with its number of operands.
Expression: TypeAlias = tuple[float | str | tuple[str, int], ...]
#: What is being computed. Only for an integer does a division drop its remainder.
Reading: TypeAlias = Literal["version 2", "integer", "real", "exponent"]

CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau}
CONSTANTS |= {"euler": math.e, "ℇ": math.e}

_OPERATORS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "^": math.pow,
    "**": math.pow,
    "unary -": operator.neg,
    "ln": math.log,
    "float": float,
    "int": int,
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "exp", "log", "sqrt")},
    **{f"{a}{f}": getattr(math, f"a{f}") for a in ("a", "arc") for f in ("sin", "cos", "tan")},
}
_INTEGER_BITS = 64


class _Angle(float):
    """A value of the type ``angle``, which wraps around at a whole turn."""


def postfix(tree: Any) -> Expression:
    """Flatten a tree of lists ``[operator, operand, ...]``."""
    terms: list[float | str | tuple[str, int]] = []
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            name, *operands = node
            if name not in _OPERATORS:
                raise UsageError(f"unknown function {name!r}.{did_you_mean(name, _OPERATORS)}")
            terms.append((name, len(operands)))
            pending.extend(operands)
        else:
            terms.append(node)
    return tuple(reversed(terms))


def variables(expression: Expression) -> Iterator[str]:
    return (term for term in expression if isinstance(term, str))


def unknown_name(name: str) -> UsageError:
    if name.lower() in ("nan", "inf"):
        return UsageError(f"the angle is {name}: it must be a finite number")
    return UsageError(f"unknown name {name!r} in an expression: a parameter must have a value")


def evaluate(expression: Expression, values: Mapping[str, float], reading: Reading) -> float:
    """Compute an expression: real numbers in double precision, and integers exactly."""
    stack: list[float] = []
    for term in expression:
        if isinstance(term, str):
            if term not in values:
                raise unknown_name(term)
            stack.append(values[term])
        elif isinstance(term, tuple):
            name, count = term
            try:
                stack[-count:] = [_applied(name, stack[-count:], reading)]
            except UsageError:
                raise
            except (ArithmeticError, ValueError) as error:
                raise UsageError(
                    f"the angle is NaN or infinite: {name} of {stack[-count:]} ({error})"
                ) from None
        else:
            stack.append(float(term) if reading == "version 2" else term)
    if not math.isfinite(stack[0]):
        raise UsageError("the angle is NaN or infinite: it must be a finite number")
    return stack[0]


def whole_number(expression: Expression, values: Mapping[str, float], reading: Reading) -> int:
    value = evaluate(expression, values, reading if reading == "version 2" else "integer")
    if value != int(value):
        raise UsageError(f"expected a whole number, not {value!r}")
    return int(value)


def declared(
    kind: str, bits: int | None, expression: Expression, values: Mapping[str, float]
) -> float:
    """Compute the value of a classical variable of a type, and of a width if one is given."""
    written = kind if bits is None else f"{kind}[{bits}]"
    if kind in ("int", "uint"):
        value, size = whole_number(expression, values, "integer"), min(bits or 64, _INTEGER_BITS)
        least = -(2 ** (size - 1)) if kind == "int" else 0
        if not least <= value < least + 2**size:
            raise UsageError(f"{value} does not fit the type {written}")
        return value
    number = float(evaluate(expression, values, "real"))
    if kind == "float" and bits in (None, 16, 32, 64):
        with np.errstate(over="ignore"):
            return float(np.array(number).astype(f"float{bits or 64}"))
    if kind != "angle":
        raise UsageError(f"the type {written} is not supported: int, uint, float and angle are")
    if bits and not math.ldexp(number / math.tau, min(bits, _INTEGER_BITS)).is_integer():
        raise UsageError(f"{written} cannot hold {number!r}, and would round it: declare a float")
    return _angle(number)


def _applied(name: str, operands: list[float], reading: Reading) -> float:
    if reading == "version 2":
        return _OPERATORS[name](*operands)
    if name == "^":
        raise UsageError("^ is the exclusive or in OpenQASM 3, which is not read: a power is **")
    kinds = set(map(type, operands))
    if kinds == {int} and name in ("/", "%", "**"):
        result = _of_integers(name, int(operands[0]), int(operands[1]), reading)
    elif name == "%":
        raise UsageError("% takes integers")
    elif name == "/" and type(operands[1]) is _Angle:
        raise UsageError("dividing by an angle gives an integer: declare a float")
    else:
        result = _OPERATORS[name](*operands)
    if isinstance(result, int) and result.bit_length() > _INTEGER_BITS:
        raise UsageError(f"{name} overflows an integer of {_INTEGER_BITS} bits: write a float")
    return _angle(result) if _Angle in kinds and not name.isalpha() else result


def _of_integers(name: str, a: int, b: int, reading: Reading) -> float:
    if name == "**" and b >= 0:
        return int(a ** min(b, _INTEGER_BITS + 2 + b % 2))  # Any larger power overflows as well.
    if name != "**" and (a % b == 0 or (min(a, b) > 0 and (name == "%" or reading == "integer"))):
        return a // b if name == "/" else a % b
    if name == "/" and reading == "exponent":
        return a / b  # The specification's own library writes pow(1/2) for a square root.
    raise UsageError(
        f"{a} {name} {b} is integer arithmetic in OpenQASM 3, which tools round in different "
        f"ways. Write {a}.0 for a real number"
    )


def _angle(value: float) -> float:
    if not 0 <= value < math.tau:
        raise UsageError(f"the type angle would wrap {value!r} into [0, 2π): declare a float")
    return _Angle(value)
