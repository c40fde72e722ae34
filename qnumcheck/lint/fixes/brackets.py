"""When an expression that is written into another needs brackets."""

from __future__ import annotations

import re

from qnumcheck.lint.reading import cst

# How tightly each kind of expression binds. A name, a call or a bracket binds tightest.
_BINDING = {"Power": 5, "UnaryOperation": 4, "Add": 2, "Subtract": 2}
_BINDING |= dict.fromkeys(("Multiply", "Divide", "FloorDivide", "Modulo", "MatrixMultiply"), 3)
TIGHTEST = 6


def binding(node: cst.CSTNode) -> int:
    if isinstance(node, cst.UnaryOperation):
        return 0 if isinstance(node.operator, cst.Not) else _BINDING["UnaryOperation"]
    if isinstance(node, cst.BinaryOperation):
        return _BINDING.get(type(node.operator).__name__, 1)
    loose = cst.Comparison | cst.BooleanOperation | cst.IfExp | cst.Lambda | cst.Await
    return 0 if isinstance(node, loose) else TIGHTEST


def binding_needed(before: str, after: str) -> int:
    """Return how tightly an operand must bind between these neighbours, to keep its meaning."""
    if after.startswith(("**", ".", "[")):
        return TIGHTEST
    if before.endswith(("*", "/", "%")) or re.search(r"(^|[(,] ?)-$", before):
        return _BINDING["UnaryOperation"]
    if after.startswith(("*", "/", "%")) or before.endswith(("+", "-")):
        return _BINDING["Multiply"]
    return _BINDING["Add"]
