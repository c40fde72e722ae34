"""Which code is differentiated. A file reports its calls; the project follows them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from qnumcheck.lint.reading.calls import spelling
from qnumcheck.lint.reading.members import call_methods
from qnumcheck.lint.reading.operations import TRANSFORMS, operation
from qnumcheck.lint.reading.scopes import Scope
from qnumcheck.lint.terms import Term, fact, parts

_ENDS_SEARCH = frozenset(
    {"custom_jvp", "custom_vjp", "custom_gradient", "no_grad", "inference_mode", "primitive"}
    | {"pure_callback", "io_callback", "callback", "defjvp", "defvjp"}
)
_WRAPPERS = frozenset({"jit", "vmap", "pmap", "partial", "Partial", "checkpoint", "remat"})
_INVITATION = re.compile(
    r"(?i)\bdifferentiable\b|jax\.(value_and_)?grad|autodiff|automatic differentiation"
    r"|\b(to|under|with) `*grad\b|\btakes? (the )?gradients? of (this|it)"
)
_WARNING = re.compile(r"(?i)\b(not|non|no|never)\b[^.]{0,40}(differentiable|grad|autodiff)")
_VARIABLES = frozenset({"parameter", "self", "unknown", "call", "carried", "attribute", "random"})


class Edge(NamedTuple):
    """One function's use of another, each by its key, and the derivatives added."""

    caller: str
    callee: str
    derivatives: int


def derivative_order(term: Term) -> int:
    """Return how many derivatives are taken of an operation: 0, 1 or 2."""
    if term.library in ("numpy", "scipy", "math", "cmath"):
        return 0
    host = term.scope.host
    order = host.module.project.order(host) or int(_is_offered_for_autodiff(host))
    is_in_loss = term.origin in _behind_backward(host)
    if not (is_in_loss or (order and _varies(term))):
        return 0
    return 0 if _is_stopped(term) or _has_own_derivative(host) else order + is_in_loss


def _is_offered_for_autodiff(scope: Scope) -> bool:
    """Recognise a torch module's ``forward``, and a docstring that invites differentiation."""
    if "offered" not in scope.facts:
        text = scope.function.piece.docstring if scope.function and scope.function.piece else ""
        is_forward = scope.name.endswith(".forward") and any(
            base.text.endswith("nn.Module") for base in scope.module.bases(scope.parent or scope)
        )
        is_invited = is_forward or bool(_INVITATION.search(text))
        scope.facts["offered"] = is_invited and not _WARNING.search(text)
    return bool(scope.facts["offered"])


def is_variable(term: Term) -> bool:
    """Recognise a function's first parameter, by which a transform differentiates by default."""
    function = term.origin.scope.function
    return function is not None and term.origin.node in function.node.params.params[:1]


def _varies(term: Term) -> bool:
    """Tell whether a derivative can flow into a term: it is no constant of the module."""
    return any(
        part.op in _VARIABLES and part.origin.scope.host.function is not None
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


def edges(scope: Scope) -> Iterator[Edge]:
    """Yield what a scope calls, hands on or transforms, and itself if a decorator transforms it."""
    own = scope.function.key if scope.function else ""
    names = scope.module.decorator_names(scope.function) if scope.function else ()
    if order := sum(TRANSFORMS.get(operation(name), 0) for name in names):
        yield Edge("", own, order)
    for term in () if _has_own_derivative(scope) else scope.terms:
        if term.op == "call" or term.op in TRANSFORMS:
            found = list(_targets(term, int(term in _behind_backward(scope))))
            if found and not _is_stopped(term):
                yield from (Edge(own, *target) for target in found if own or target[1])


def _targets(term: Term, order: int, depth: int = 4) -> Iterator[tuple[str, int]]:
    """Yield the functions that run when a value is called, or was."""
    if term.function:
        yield term.function.key, order
    elif not depth or term.text in _ENDS_SEARCH:
        return
    elif term.op == "attribute" and term.text == "apply":
        yield from _methods(term.args[0], order)
    elif term.op == "self":
        yield from _methods(term, order)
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


def _called(term: Term, order: int, depth: int) -> Iterator[tuple[str, int]]:
    """As ``_targets``, for a value that is certainly called: it may be an instance."""
    yield from _targets(term, order, depth)
    yield from _methods(term, order)


def _methods(instance: Term, order: int) -> Iterator[tuple[str, int]]:
    return ((function.key, order) for function in call_methods(instance))


def _is_function(term: Term) -> bool:
    """Tell a function that is handed on from the result of calling one."""
    if term.op == "call":
        return term.text in _WRAPPERS and any(map(_is_function, term.args[:1]))
    return term.op in ("function", "global", "attribute", *TRANSFORMS)
