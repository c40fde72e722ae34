"""Calls: the function, method and keyword forms of an operation all become the same term."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from qnumcheck.lint.reading import cst
from qnumcheck.lint.reading.builder import Builder
from qnumcheck.lint.reading.namespaces import is_namespace
from qnumcheck.lint.reading.operations import (
    ANY_NUMBER,
    BUILTINS,
    DTYPES,
    PRODUCTS,
    SIGNATURES,
    operation,
)
from qnumcheck.lint.terms import Term

# The names under which libraries take an operand, in the order of the operands.
_OPERAND_NAMES = (
    *("condition", "input", "actual", "a", "A", "x", "x1", "lhs", "object", "data", "tensor"),
    *("fun", "f", "func", "b", "y", "other", "x2"),
    *("desired", "expected", "exponent", "rhs", "mat2"),
)
_OPTION_NAMES = {
    "a_min": "min",
    "a_max": "max",
    "abs_tol": "atol",
    "rel_tol": "rtol",
    "dim": "axis",
}
# Methods that take arguments beyond their operands. On any other, they betray another meaning,
# as in ``logger.log(message)``.
_METHODS_WITH_OPTIONS = (
    *("amax", "amin", "backward", "cast", "clip", "copy", "diag", "diagonal", "expand_dims"),
    *("flatten", "flip", "mean", "norm", "prod", "reshape", "round", "softmax", "sort", "squeeze"),
    *("sum", "trace", "transpose", "all", "any", "isclose", "allclose", "equal"),
)
_SAMPLERS = ("choice", "multinomial", "random")
_NOT_METHODS = ("array", "asarray", "tensor", "list", "tuple", "select", "product", "phase", "grad")


@dataclass(frozen=True)
class WrittenCall:
    """A call as written. Arguments behind a star are kept under the keywords ``*`` and ``**``."""

    node: cst.Call
    callee: Term
    args: Sequence[Term]
    keywords: Mapping[str, Term]


def spelling(callee: Term) -> str:
    """Return the last part of the name of what is called."""
    if callee.function:
        return callee.function.name.replace("/", ".").rpartition(".")[2]
    if callee.op in ("global", "attribute", "class"):
        return callee.text.rpartition(".")[2]
    return callee.names[0] if callee.names else ""


def read_call(builder: Builder, call: WrittenCall) -> Term:
    """Return the operation that a call performs, or a plain ``call`` term."""
    callee, name = call.callee, spelling(call.callee)
    term = None
    if callee.text == "autoray.do" and call.args and call.args[0].op == "literal":
        keywords = {key: value for key, value in call.keywords.items() if key != "like"}
        named = replace(call, args=call.args[1:], keywords=keywords)
        term = _operation(builder, named, call.args[0].text.rpartition(".")[2], "")
    elif callee.op == "global" and callee.library:
        if not callee.text.startswith("builtins.") or name in BUILTINS:
            term = _operation(builder, call, name, callee.library)
    elif callee.op == "global" and callee.text == "functools.reduce" and len(call.args) >= 2:
        term = _reduction(builder, call)
    elif callee.op == "global" and is_namespace(callee):
        term = _operation(builder, call, name, "")
    elif callee.op == "attribute":
        term = _method(builder, call, callee.args[0])
    if name in ("randint", "integers") and call.args and spelling(call.args[-1]) in DTYPES:
        call = replace(call, keywords={"dtype": call.args[-1]})
    return term or builder.make(
        "call",
        call.args,
        call.node,
        call.keywords,
        text=name,
        library=callee.library,
        callee=callee,
    )


def _reduction(builder: Builder, call: WrittenCall) -> Term | None:
    """Read ``reduce(matmul, gates)`` as a product of two of the gates."""
    function, items = call.args[:2]
    if not function.library or operation(spelling(function)) not in PRODUCTS:
        return None
    pair = [builder.make("index", (items, builder.unknown(items.node)), items.node) for _ in "ab"]
    return builder.make("matmul", pair, call.node, text="reduce", library=function.library)


def _method(builder: Builder, call: WrittenCall, receiver: Term) -> Term | None:
    name = call.callee.text
    if name in ("set", "add", "multiply", "subtract"):
        match receiver, call.args:
            case Term("index", [Term("attribute", [buffer], text="at"), index]), [value]:
                return builder.make("stored", (buffer, index, value), call.node, library="jax")
    if is_namespace(receiver):
        return _operation(builder, call, name, "")
    if name == "assertEqual" and len(call.args) >= 2:
        return _operation(builder, call, name, "")
    name = name.removesuffix("_")  # torch's methods that work in place
    op = operation(name)
    if op in _SAMPLERS:
        return _operation(builder, call, name, _sampler_library(receiver))
    if not op or name in _NOT_METHODS or not SIGNATURES[op].operands:
        return None
    args = [receiver, *call.args]
    if name == "where" and len(args) == 3:
        args[:2] = args[1], receiver
    expected = {"relu": 1, "rsqrt": 1, "reciprocal": 1}.get(name, SIGNATURES[op].operands)
    if len(args) > expected > 0 and op not in _METHODS_WITH_OPTIONS:
        return None
    return _operation(builder, replace(call, args=args), name, "")


def _sampler_library(generator: Term) -> str:
    """``rng.choice`` is NumPy's: JAX has no such object, and torch's tensors have no ``p``."""
    return generator.library if generator.library in ("jax", "torch") else "numpy"


def _operation(builder: Builder, call: WrittenCall, name: str, library: str) -> Term | None:
    op = operation(name)
    if not op or ("*" in call.keywords and len(call.args) < SIGNATURES[op].operands):
        return None
    keywords = {_OPTION_NAMES.get(key, key): value for key, value in call.keywords.items()}
    args = list(call.args)
    for key in _OPERAND_NAMES:
        if key in keywords and len(args) < SIGNATURES[op].operands:
            args.append(keywords.pop(key))
    op, args = _rearranged(builder, call, name, op, args, library)
    count, options = SIGNATURES[op]
    if count == ANY_NUMBER:
        count = max(1, len(args))
    if len(args) < count:
        return None
    if name in DTYPES and op == "cast":
        keywords["dtype"] = call.callee
    elif name == "identity":
        options = ("N", "dtype")
    elif name in ("to", "type") and len(args) > 2:
        options = ("device", "dtype")
    elif library == "torch" and op in ("zeros", "ones", "empty"):
        options = ("shape",) if len(args) == 1 else ()
    elif op in ("arange", "random") and args and spelling(args[-1]) in DTYPES:
        keywords["dtype"] = args.pop()
    keywords.update(zip(options, args[count:], strict=False))
    # Constructors and samplers keep every argument in order, since none is the operand.
    operands = args[:count] if count else args
    return builder.make(
        op, operands, call.node, keywords, text=name, library=library, callee=call.callee
    )


def _rearranged(
    builder: Builder, call: WrittenCall, name: str, op: str, args: list[Term], library: str
) -> tuple[str, list[Term]]:
    """Bring the spellings whose arguments come in an order of their own into line."""
    in_lax = ".lax." in call.callee.text
    match name, args:
        case (("greater" | "greater_equal" | "gt" | "ge"), [left, right]):
            return op, [right, left]
        case "relu", [x]:
            return op, [x, builder.literal(0, call.node)]
        case "rsqrt", [x]:
            return op, [x, builder.literal(-0.5, call.node)]
        case "reciprocal", [x]:
            return op, [builder.literal(1, call.node), x]
        case "masked_fill", [x, mask, value]:
            return op, [mask, value, x]
        case "clamp", [low, x, high] if in_lax:
            return op, [x, low, high]
        case "log", [_, _] if library in ("math", "cmath"):
            return "log_base", args
        case "complex", [_, _]:
            return "complex", args
        case (("max" | "min"), [_, other, *_]) if (
            library == "python" or in_lax or (library == "torch" and type(other.number) is not int)
        ):
            return f"{name}imum", args
    return op, args
