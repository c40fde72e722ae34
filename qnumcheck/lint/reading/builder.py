"""Making terms: each is recorded, linked to its operands, and folded if those are numbers."""

from __future__ import annotations

import cmath
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from qnumcheck.lint.reading import cst
from qnumcheck.lint.reading.operations import library_of
from qnumcheck.lint.reading.scopes import Scope
from qnumcheck.lint.terms import Circumstances, Term, same

# No rule needs more of a value's history, or more enclosing tests, and both limits bound the work.
_DEEPEST = 60
_MOST_CONDITIONS = 24

_CONSTANTS = {"pi": math.pi, "tau": math.tau, "e": math.e, "inf": math.inf}
_FOLDS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "mod", "neg", "abs")},
    **{name: getattr(math, name) for name in ("sqrt", "log", "log2", "log10", "sin", "cos", "tan")},
    "div": operator.truediv,
    "floor_divide": operator.floordiv,
    "exp": lambda x: cmath.exp(x) if isinstance(x, complex) else math.exp(x),
    "square": lambda x: x * x,
    "pow": lambda x, n: x**n if abs(n) < 64 else (x * 1.0) ** n,
    "radians": math.radians,
    "complex": complex,
}


class Builder:
    """Makes the terms of one scope, at a place that moves as the code is read."""

    def __init__(self, scope: Scope, place: Circumstances | None = None) -> None:
        self.scope = scope
        self.place = place or Circumstances(scope)
        if self.place.scope is not scope:
            self.place = Circumstances(scope, self.place.conditions, self.place.contexts)

    def make(
        self,
        op: str,
        args: Sequence[Term],
        node: cst.CSTNode,
        keywords: Mapping[str, Term] | None = None,
        *,
        text: str = "",
        number: complex | None = None,
        library: str = "",
        callee: Term | None = None,
        names: tuple[str, ...] = (),
    ) -> Term:
        if op in ("pow", "mul"):
            op, args = _simplest(op, args)
        if op in _FOLDS:
            number = _fold(op, args)
        term = Term(
            op,
            tuple(args),
            node,
            self.place,
            keywords or {},
            text,
            number,
            library,
            callee,
            None,
            names,
        )
        host = self.scope.host
        for operand in (*args, *keywords.values()) if keywords else args:
            if operand.depth >= term.depth:
                term.depth = operand.depth + 1
            if (operand.source or operand).place.scope.host is host:
                operand.uses.append(term)
        if term.depth > _DEEPEST:
            term.args = tuple(self._forget(arg) for arg in args)
            term.keywords = {key: self._forget(value) for key, value in term.keywords.items()}
            term.depth = _DEEPEST // 2 + 1
        host.terms.append(term)
        return term

    def unknown(self, node: cst.CSTNode, name: str = "") -> Term:
        return Term("unknown", (), node, self.place, names=(name,) if name else ())

    def literal(self, number: complex, node: cst.CSTNode) -> Term:
        """Return a number that the source implies without spelling it."""
        return Term("literal", (), node, self.place, number=number)

    def imported(self, path: str, node: cst.CSTNode) -> Term:
        library = library_of(path)
        number = _CONSTANTS.get(path.rpartition(".")[2]) if library else None
        return Term("global", (), node, self.place, {}, path, number, library)

    def either(self, values: Sequence[Term], node: cst.CSTNode) -> Term:
        """Return the value of a variable after branches meet."""
        distinct = list({value.origin: value for value in values}.values())
        # An optional import falls back on None or on a like library: the first choice speaks.
        if len(distinct) == 1 or _is_module(distinct[0]):
            return distinct[0].seen_at(node, self.place)
        return self.make("either", distinct, node)

    def assume(self, test: Term, truth: bool) -> None:
        conditions = (*self.place.conditions[-_MOST_CONDITIONS:], (test, truth))
        self.place = Circumstances(self.scope, conditions, self.place.contexts)

    @contextmanager
    def assuming(self, test: Term | None = None, truth: bool = True) -> Iterator[None]:
        """Assume a test, and forget it and any later assumption at the end of the block."""
        before = self.place
        if test:
            self.assume(test, truth)
        yield
        self.place = before

    def _forget(self, term: Term) -> Term:
        if term.depth <= _DEEPEST // 2:
            return term
        return Term("unknown", (), term.node, term.place, names=term.names, number=term.number)


def _simplest(op: str, args: Sequence[Term]) -> tuple[str, Sequence[Term]]:
    """Give roots, squares and exponentials one form each."""
    if op == "pow" and args[1].number in (0.5, 2):
        return "sqrt" if args[1].number == 0.5 else "square", args[:1]
    if op == "pow" and args[0].number == math.e:
        return "exp", args[1:]
    if op == "mul" and args[0].op == args[1].op and same(*args):
        return "square", args[:1]
    return op, args


def _fold(op: str, args: Sequence[Term]) -> complex | None:
    if any(arg.number is None for arg in args):
        return None
    try:
        number: complex = _FOLDS[op](*(arg.number for arg in args))
        return number if abs(number) < (math.inf if isinstance(number, float) else 1e300) else None
    except (ArithmeticError, ValueError, TypeError):
        return None


def _is_module(term: Term) -> bool:
    return term.op == "global" and isinstance(term.origin.node, cst.ImportAlias)
