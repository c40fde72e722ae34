"""The words of a piece of code: each operation, tag and kind of number that it may come to have.

The screen is sound as long as these cover whatever reading the same code can produce.
"""

import ast
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from qnumcheck.lint.analysis.naming import SELF, tags_of_name
from qnumcheck.lint.reading.operations import BUILTINS, IRRATIONALS, operation

MAX_DEPTH = 2000
# libcst needs about 2 kB for each number of a table, and no rule looks inside one this large.
_LARGEST_TABLE = 2000

_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.Mod: "mod",
    ast.MatMult: "matmul",
    ast.USub: "neg",
    **dict.fromkeys((ast.Lt, ast.LtE, ast.Gt, ast.GtE), "less"),
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_TINY = ("small", "minute")
# What reading may turn an operation into, as ``power(x, 0.5)`` into a root.
_MAY_BECOME = {
    "pow": ("sqrt", "square", *_TINY),
    "mul": ("square",),
    "less_equal": ("less",),
    "amax": ("maximum",),
    "amin": ("minimum",),
    "e": ("exp",),
    "at": ("stored",),
    "H": ("adjoint",),
    "mH": ("adjoint",),
}
_POWERS: dict[object, tuple[str, ...]] = {2: ("square",), 0.5: ("sqrt",), 3: ("pow", "small")}
# Annotations are left out: they name types, and hold no finding.
_FIELDS: dict[type, list[str]] = {
    kind: [name for name in kind._fields if name not in ("annotation", "returns", "ctx")]
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}
_TABLES = (ast.List, ast.Tuple, ast.Dict, ast.Set)
_IN_TABLES = (*_TABLES, ast.Constant, ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Load)


@dataclass
class Words:
    """What is written below a node. A member of a class is known as ``Class.name``."""

    meanings: set[str] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    # Huge tables, docstrings and what is raised, which libcst is spared.
    opaque: list[ast.expr] = field(default_factory=list)


def words_below(root: ast.AST, in_class: str, under_star: bool) -> Words:
    """Collect the words. After ``import *`` any name may be an operation."""
    found = Words()
    meanings, reads, binds = found.meanings, found.reads, found.binds
    names: set[str] = set()
    attributes: set[str] = set()
    level: list[Any] = [root]
    for _ in range(MAX_DEPTH):
        below: list[Any] = []
        for node in level:
            kind = type(node)
            if kind is ast.Name:
                names.add(node.id)
                (reads if type(node.ctx) is ast.Load else binds).add(node.id)
            elif kind is ast.Attribute:
                attributes.add("single" if node.attr == "float" else node.attr)
                if type(node.value) is ast.Name:
                    owner = in_class if node.value.id in SELF else node.value.id
                    (reads if type(node.ctx) is ast.Load else binds).add(f"{owner}.{node.attr}")
                below.append(node.value)
            elif kind is ast.Constant:
                meanings.update(_of_constant(node.value))
            elif kind is str:
                meanings |= _of_name(node, False)
            elif kind in _OPERATORS:
                meanings.add(_OPERATORS[kind])
            elif kind is ast.alias:
                meanings.update(*(_of_name(part, True) for part in node.name.split(".")))
                binds.add(node.asname or node.name.partition(".")[0])
            elif kind in _TABLES and _is_huge_table(node):
                found.opaque.append(node)
            elif kind is ast.Expr and _is_long_string(node.value):
                found.opaque.append(node.value)
            elif kind is ast.Call and _is_bit_count(node):
                below += (node.func, *node.args[0].args)
            elif kind is ast.Raise:
                if type(node.exc) is ast.Call:
                    found.opaque.append(node.exc)
            elif kind is ast.Call and _is_type_test(node):
                below.append(node.args[0])
            else:
                if kind is ast.BinOp or kind is ast.AugAssign:
                    meanings.update(_of_arithmetic(node))
                elif kind is ast.Subscript and type(node.ctx) is ast.Store:
                    meanings.add("stored")
                    binds.add(getattr(node.value, "id", ""))
                for name in _FIELDS.get(kind, ()):
                    child = getattr(node, name, None)
                    if type(child) is list:
                        below += child
                    elif child is not None:
                        below.append(child)
        if not below:
            break
        level = below
    else:
        raise RecursionError
    meanings.update(*(_of_name(name, under_star or name in BUILTINS) for name in names))
    meanings.update(*(_of_name(name, True) for name in attributes))
    return found


@lru_cache(maxsize=1 << 16)
def _of_name(name: str, may_be_operation: bool) -> frozenset[str]:
    """A tag's word is in capitals, and an operation's is not."""
    words = {*name.split("."), *(tag.name for tag in tags_of_name(name))}
    if may_be_operation:
        op = operation(name) or operation(name.removesuffix("_"))
        words |= {op, *_MAY_BECOME.get(op or name, ())}
    return frozenset(words)


def _of_constant(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        return (value.lstrip("<>=|"),) if len(value) < 40 else ()
    if (
        not isinstance(value, int | float | complex)
        or not value
        or (type(value) is int and value < 1000)
    ):
        return ("imaginary",) if isinstance(value, complex) else ()
    size = abs(value) if not isinstance(value, int) else min(value, 10**10)
    kinds = {
        "imaginary": isinstance(value, complex),
        "small": not 1e-3 < size < 1e4,  # A large number may be a divisor.
        "minute": not 1e-15 < size < 1e9,
        "decimal": size * 64 % 1 != 0,
        "irrational": any(abs(size - known) < 1e-3 for known in IRRATIONALS),
    }
    return tuple(word for word, applies in kinds.items() if applies)


def _of_arithmetic(node: ast.BinOp | ast.AugAssign) -> tuple[str, ...]:
    """Tell squares and roots from other products and powers, above all from ``2**n``."""
    left, right = (
        (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
    )
    if type(node.op) is ast.Mult and type(left) is type(right):
        if isinstance(left, ast.Name) and isinstance(right, ast.Name):
            return ("square",) if left.id == right.id else ()
        return ("square",) if ast.unparse(left) == ast.unparse(right) else ()
    if type(node.op) is not ast.Pow:
        return ()
    is_negative = type(right) is ast.UnaryOp
    if isinstance(left, ast.Constant):
        is_count = type(left.value) is int and left.value < 10 and not is_negative
        return () if is_count else _TINY
    if isinstance(left, ast.UnaryOp) and getattr(left.operand, "value", None) == 1:
        return ()
    if isinstance(right, ast.Constant):
        return _POWERS.get(right.value, ("pow", *_TINY))
    return ("pow", "sqrt", "square", *_TINY) if is_negative else ("pow", "sqrt", "square")


def _is_long_string(node: ast.expr) -> bool:
    return type(node) is ast.Constant and node.end_lineno != node.lineno


def _is_type_test(call: ast.Call) -> bool:
    """The ``int`` of ``isinstance(x, int)`` converts nothing."""
    return getattr(call.func, "id", "") == "isinstance" and len(call.args) == 2


def _is_bit_count(call: ast.Call) -> bool:
    """The logarithm of ``ceil(log2(n))`` goes into no formula."""
    inner = call.args[0] if len(call.args) == 1 and not call.keywords else None
    return (
        isinstance(inner, ast.Call)
        and getattr(inner.func, "attr", "") == "log2"
        and getattr(call.func, "attr", getattr(call.func, "id", "")) in ("ceil", "floor", "int")
    )


def _is_huge_table(node: ast.expr) -> bool:
    if (node.end_lineno or 0) - node.lineno < 50 and (node.end_col_offset or 0) < _LARGEST_TABLE:
        return False
    size = 0
    for part in ast.walk(node):
        size += isinstance(part, ast.Constant)
        if not isinstance(part, _IN_TABLES):
            return False
    return size > _LARGEST_TABLE
