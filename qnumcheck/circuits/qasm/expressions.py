"""Angle expressions, kept in postfix order so that no depth of brackets can overflow the stack."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from qnumcheck.core.errors import UsageError
from qnumcheck.core.wording import did_you_mean

# A term is a number, a variable's name, or an operator's name with its number of operands.
Expression: TypeAlias = tuple[float | str | tuple[str, int], ...]

CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau}
CONSTANTS |= {"euler": math.e, "ℇ": math.e}

_OPERATORS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
    "unary -": operator.neg,
    "ln": math.log,
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "exp", "log", "sqrt")},
    **{f"{a}{f}": getattr(math, f"a{f}") for a in ("a", "arc") for f in ("sin", "cos", "tan")},
}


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


def evaluate(expression: Expression, values: Mapping[str, float]) -> float:
    """Compute an expression in double precision."""
    stack: list[float] = []
    for term in expression:
        if isinstance(term, str):
            if term not in values:
                raise unknown_name(term)
            stack.append(values[term])
        elif isinstance(term, tuple):
            name, count = term
            try:
                stack[-count:] = [_OPERATORS[name](*stack[-count:])]
            except (ArithmeticError, ValueError) as error:
                raise UsageError(
                    f"the angle is NaN or infinite: {name} of {stack[-count:]} ({error})"
                ) from None
        else:
            stack.append(term)
    if not math.isfinite(stack[0]):
        raise UsageError("the angle is NaN or infinite: it must be a finite number")
    return stack[0]


def whole_number(expression: Expression, values: Mapping[str, float]) -> int:
    value = evaluate(expression, values)
    if not value.is_integer():
        raise UsageError(f"expected a whole number, not {value!r}")
    return int(value)
