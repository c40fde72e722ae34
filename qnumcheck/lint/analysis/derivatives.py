"""Which code is differentiated. A file reports its calls; the project follows them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from qnumcheck.lint.reading.calls import spelling
from qnumcheck.lint.reading.module import Module
from qnumcheck.lint.reading.operations import TRANSFORMS, operation
from qnumcheck.lint.reading.scopes import Scope
from qnumcheck.lint.terms import Term, fact, parts

_ENDS_SEARCH = frozenset(
    {"custom_jvp", "custom_vjp", "custom_gradient", "no_grad", "inference_mode", "primitive"}
    | {"pure_callback", "io_callback", "callback", "defjvp", "defvjp"}
)
_WRAPPERS = frozenset({"jit", "vmap", "pmap", "partial", "Partial", "checkpoint", "remat"})
_INVITATION = re.compile(r"(?i)\bdifferentiable\b|jax\.(value_and_)?grad|autodiff")
_WARNING = re.compile(r"(?i)\b(not|non|no|never)\b[^.]{0,40}(differentiable|grad|autodiff)")
_CALL_METHODS = ("forward", "__call__")
_VARIABLES = frozenset({"parameter", "self", "unknown", "call", "carried", "attribute", "random"})


class Edge(NamedTuple):
    """A use of a function, ``:name`` in this file or a dotted path, and the derivatives added."""

    target: str
    derivatives: int


def derivative_order(term: Term) -> int:
    """Return how many derivatives are taken of an operation: 0, 1 or 2."""
    host = term.scope.host
    order = host.module.project.orders.get(host.name, 0) or int(_is_offered_for_autodiff(host))
    is_in_loss = term.origin in _behind_backward(host)
    is_traced = term.library not in ("numpy", "scipy", "math", "cmath")
    if not (is_in_loss or (order and _varies(term))) or not is_traced:
        return 0
    return 0 if _is_stopped(term) or _has_own_derivative(host) else order + is_in_loss


def _is_offered_for_autodiff(scope: Scope) -> bool:
    """Tell whether a function's docstring invites its users to differentiate it."""
    if "offered" not in scope.facts:
        node = scope.function.node if scope.function else None
        text = (node.get_docstring() if isinstance(node, cst.FunctionDef) else "") or ""
        scope.facts["offered"] = bool(_INVITATION.search(text)) and not _WARNING.search(text)
    return bool(scope.facts["offered"])


def is_variable(term: Term) -> bool:
    """Recognise a function's first parameter, by which a transform differentiates by default."""
    function = term.origin.scope.function
    return function is not None and term.origin.node in function.node.params.params[:1]


def _varies(term: Term) -> bool:
    """Tell whether a derivative can flow into a term: it is no constant of the module."""
    top = term.scope.module.top
    return any(
        part.op in _VARIABLES and part.origin.scope.host is not top
        for part in parts(term, enter=lambda part: part.op != "stop_gradient")
    )


@fact
def _is_stopped(term: Term) -> bool:
    if any(spelling(context.callee or context) in _ENDS_SEARCH for context in term.place.contexts):
        return True
    return bool(term.uses) and all(
        use.op == "stop_gradient" or (use.depth > term.depth and _is_stopped(use))
        for use in term.uses
    )


def _has_own_derivative(scope: Scope) -> bool:
    names = scope.module.decorator_names(scope.function) if scope.function else ()
    return not _ENDS_SEARCH.isdisjoint(names)


def _behind_backward(scope: Scope) -> set[Term]:
    """Return the terms that go into a loss whose ``backward()`` is called."""
    if "backward" not in scope.facts:
        losses = [
            term.args[0]
            for term in scope.terms
            if term.op == "backward" or (term.op == "grad" and _is_torch_autograd(term))
        ]
        scope.facts["backward"] = {
            part.origin
            for loss in losses
            for part in parts(loss, enter=lambda part: part.op != "stop_gradient")
        }
    behind: set[Term] = scope.facts["backward"]
    return behind


def _is_torch_autograd(term: Term) -> bool:
    return term.callee is not None and term.callee.text == "torch.autograd.grad"


def edges(scope: Scope) -> set[Edge]:
    """Return the functions that a scope calls, hands on or transforms."""
    found: set[Edge] = set()
    if _has_own_derivative(scope):
        return found
    for term in scope.terms:
        if (term.op == "call" or term.op in TRANSFORMS) and not _is_stopped(term):
            found.update(_targets(term, int(term in _behind_backward(scope))))
    return found


def roots(scope: Scope) -> set[Edge]:
    """Return the functions that a scope differentiates, itself included if a decorator does."""
    names = scope.module.decorator_names(scope.function) if scope.function else ()
    own = Edge(f":{scope.name}", sum(TRANSFORMS.get(operation(name), 0) for name in names))
    return {edge for edge in (own, *edges(scope)) if edge.derivatives}


def edges_from(module: Module, name: str) -> set[Edge]:
    """Return where a name of a module leads: into a function's body, or on to what it aliases."""
    if functions := module.named(name):
        return {edge for function in functions for edge in edges(module.read(function))}
    head, dot, rest = name.partition(".")
    value = module.top.variables.get(head)
    if value is None:
        return {Edge(f"{package}.{name}", 0) for package in module.star_imports}
    if rest:
        return {Edge(f"{owner}{dot}{rest}", 0) for owner in _owners(value)} - {Edge(f":{name}", 0)}
    return set(_targets(value, 0))


def _owners(term: Term) -> Iterator[str]:
    """Yield the name of the module or class whose members a value has."""
    while term.op == "call" and term.callee:
        term = term.callee
    if term.op in ("class", "self"):
        yield f":{term.text}"
    elif term.op == "global" and not term.text.startswith("builtins."):
        yield term.text


def _targets(term: Term, order: int, depth: int = 4) -> Iterator[Edge]:
    """Yield the functions that run when a value is called, or was."""
    if term.function:
        yield Edge(f":{term.function.name}", order)
    elif term.op == "global" and term.library != "python":
        yield Edge(term.text, order)
    elif term.op == "attribute":
        names = _CALL_METHODS if term.text == "apply" else ()
        for owner in _owners(term.args[0]):
            if term.args[0].op != "class":  # A torch Function, with a backward of its own.
                yield from (Edge(f"{owner}.{name}", order) for name in names)
            yield Edge(f"{owner}.{term.text}", order)
    elif term.op == "self":
        yield from (Edge(f":{term.text}.{name}", order) for name in _CALL_METHODS)
    elif not depth or term.text in _ENDS_SEARCH:
        return
    elif term.op in TRANSFORMS and not _is_torch_autograd(term):
        yield from _called(term.args[0], order + TRANSFORMS[term.op], depth - 1)
    elif term.op == "call" and term.callee:
        yield from _called(term.callee, order, depth - 1)
        for arg in (*term.args, *term.keywords.values()):
            if _is_function(arg):
                yield from _targets(arg, order, depth - 1)
    elif term.op == "either":
        for arg in term.args:
            yield from _targets(arg, order, depth - 1)


def _called(term: Term, order: int, depth: int) -> Iterator[Edge]:
    """As ``_targets``, for a value that is certainly called: it may be an instance."""
    yield from _targets(term, order, depth)
    if term.op == "call":
        for owner in _owners(term):
            yield from (Edge(f"{owner}.{name}", order) for name in _CALL_METHODS)


def _is_function(term: Term) -> bool:
    """Tell a function that is handed on from the result of calling one."""
    if term.op == "call":
        return term.text in _WRAPPERS and any(map(_is_function, term.args[:1]))
    return term.op in ("function", "global", "attribute", *TRANSFORMS)
