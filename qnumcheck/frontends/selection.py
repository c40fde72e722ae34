"""Chooses the front end: that of the framework which the user's own call computes in.

It makes that call inside a JAX trace, where JAX computes nothing, and looks at what comes back.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import Any

import jax
import numpy as np

from qnumcheck.core.arguments import choice
from qnumcheck.core.errors import Error, UnsupportedError, UsageError
from qnumcheck.core.loading import is_instance
from qnumcheck.frontends.front_end import FrontEnd
from qnumcheck.frontends.jax.tracing import Tracer
from qnumcheck.frontends.numpy.front_end import NumpyFrontEnd, copied
from qnumcheck.frontends.recording.front_end import same_draws
from qnumcheck.frontends.variables import owner_of
from qnumcheck.targets import is_emulated, resolve_target
from qnumcheck.tensors import is_tensor

FRAMEWORKS = ("jax", "numpy", "torch")

_NOT_OWN = (
    "This is JAX's result. Called directly, the function does not use JAX: to check that call, "
    'pass framework="numpy".'
)


def front_end_for(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    framework: str | None = None,
    *,
    has_target: bool = False,
    is_saved: bool = False,
) -> FrontEnd:
    """Code that JAX can trace means JAX if it has no NumPy arguments, or if a device is meant.

    That is so with a target, under an emulation, and for a result that was saved.
    """
    if framework is None:
        front_end = _chosen(
            function, arguments, has_target or is_saved or is_emulated(resolve_target())
        )
    else:
        front_end = _named(choice("framework", framework, FRAMEWORKS), function)
    if has_target and front_end.framework != "jax":
        raise UsageError(
            f"target= emulates a device for JAX, but this function computes in "
            f"{front_end.framework}. Leave target out, or write the function with jax.numpy."
        )
    return front_end


def _named(framework: str, function: Callable[..., Any]) -> FrontEnd:
    if framework != "torch":
        return Tracer(function) if framework == "jax" else NumpyFrontEnd(function)
    if not find_spec("torch"):
        raise UnsupportedError(
            'torch is not installed. Install the extra qnumcheck[torch]: pip install ".[torch]" '
            "in a clone of qnumcheck"
        )
    from qnumcheck.frontends.torch.front_end import TorchFrontEnd  # It imports torch.

    return TorchFrontEnd(function)


def _chosen(function: Callable[..., Any], arguments: Sequence[Any], prefers_jax: bool) -> FrontEnd:
    leaves = jax.tree.leaves(tuple(arguments))
    if framework := _framework_of([owner_of(function), *leaves]):
        return _named(framework, function)
    own = _own_framework(function, arguments)
    has_arrays = any(isinstance(leaf, np.ndarray | np.generic) for leaf in leaves)
    if own in ("jax", "torch") or (own and has_arrays and not prefers_jax):
        return _named(own, function)
    tracer = Tracer(function)
    try:
        program = tracer(arguments)[0].program
    except Error:
        return tracer if prefers_jax and not own else NumpyFrontEnd(function)
    if own and not program.steps and not prefers_jax:
        return NumpyFrontEnd(function)
    tracer.notes = [_NOT_OWN] if own else []
    return tracer


def _framework_of(values: Sequence[Any]) -> str | None:
    if any(is_tensor(x) or is_instance(x, "torch.nn", "Module") for x in values):
        return "torch"
    return "jax" if any(isinstance(value, jax.Array) for value in values) else None


def _torch_unchanged() -> AbstractContextManager[None]:
    if "torch" not in sys.modules:
        return nullcontext()
    from qnumcheck.frontends.torch.state import leaving_no_trace

    return leaving_no_trace()


def _own_framework(function: Callable[..., Any], arguments: Sequence[Any]) -> str | None:
    """Make the call, and see what comes of it. ``None`` stands for an exception.

    Inside a trace JAX computes nothing, so only NumPy's and torch's work is really done.
    """
    found = []

    def call() -> None:
        results = function(*jax.tree.map(copied, tuple(arguments)))
        found.append(_framework_of(jax.tree.leaves(results)) or "numpy")

    try:
        with same_draws(), _torch_unchanged(), jax.disable_jit(False):
            jax.make_jaxpr(call)()
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        return "jax"
    except Exception:
        return None
    return found[0]
