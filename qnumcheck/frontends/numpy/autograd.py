"""autograd, which PennyLane's default interface builds on: under a recording, and for gradients."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from typing import Any

import jax
import numpy as np

from qnumcheck.core.errors import UsageError
from qnumcheck.core.patching import wrap_attribute
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.numpy.tracked import TrackedArray, thread, tracked_class
from qnumcheck.frontends.pytrees import float_leaves, with_leaves


def admit_tracked_values(undo: ExitStack) -> None:
    """autograd looks up the exact type of each value that it meets."""
    if "autograd.numpy" not in sys.modules:
        return
    tensor = getattr(sys.modules.get("pennylane.numpy"), "tensor", None)
    extend = import_module("autograd.extend")
    for table in (extend.Box.type_mappings, extend.VSpace.mappings):
        for kind in filter(None, (np.ndarray, tensor)):
            table[tracked_class(kind)] = table[kind]
            undo.callback(table.pop, tracked_class(kind), None)
    for node in (extend.JVPNode, extend.VJPNode):
        wrap_attribute(undo, node, "__init__", _noting_rules)
    if tensor:
        wrap_attribute(undo, tensor, "__array_ufunc__", _yielding)


def _noting_rules(own: Callable[..., None]) -> Callable[..., None]:
    """autograd makes a node for each primitive that it meets, whose rule it takes on trust."""

    @wraps(own)
    def method(self: Any, value: Any, primitive: Any, *others: Any) -> None:
        function = getattr(primitive, "fun", None)
        module = getattr(function, "__module__", None) or ""
        if thread.observer and module.partition(".")[0] != "autograd":
            thread.observer.recorder.trust(function)
        own(self, value, primitive, *others)

    return method


def _yielding(own: Callable[..., Any]) -> Callable[..., Any]:
    """A tensor of PennyLane's never lets another operand handle a ufunc."""

    @wraps(own)
    def method(self: Any, ufunc: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        if thread.observer and thread.observer.values.sees(args):
            return TrackedArray.__array_ufunc__(self, ufunc, name, *args, **kwargs)
        return own(self, ufunc, name, *args, **kwargs)

    return method


def keepers() -> Iterator[Any]:
    """Yield autograd's primitives and autoray's tables, which keep NumPy's functions inside."""
    for name in ("autograd.numpy.numpy_wrapper", "autograd.scipy.linalg", "autoray.autoray"):
        if name in sys.modules:
            yield from list(vars(sys.modules[name]).values())


@dataclass(frozen=True, eq=False)
class AutogradDerivative:
    """Goes backward once for each real number of the result, as ``autograd.jacobian`` does."""

    function: Callable[..., Any]
    argnums: Sequence[int]
    weights: Sequence[Array] | None

    def __call__(self, *arguments: Any) -> list[Any]:
        autograd, anp = import_module("autograd"), import_module("autograd.numpy")
        unboxed = import_module("autograd.tracer").getval
        leaves = jax.tree.leaves(arguments)
        places = list(float_leaves(jax.tree.map(unboxed, arguments), self.argnums))
        layout: list[tuple[tuple[int, ...], int]] = []

        def numbers(xs: Sequence[Any]) -> Any:
            given = {place: xs[i] for i, place in enumerate(places)}
            result = self.function(*with_leaves(arguments, given))
            ys = [y for y in jax.tree.leaves(result) if np.result_type(unboxed(y)).kind in "fc"]
            if self.weights is not None:
                ys = [sum(anp.sum(anp.real(y * w)) for w, y in zip(self.weights, ys, strict=True))]
            parts = [[anp.real(y), anp.imag(y)] if anp.iscomplexobj(y) else [y] for y in ys]
            layout[:] = [(anp.shape(y), len(each)) for y, each in zip(ys, parts, strict=True)]
            return anp.concatenate([anp.ravel(part) for each in parts for part in each])

        xs = [leaves[place] for place in places]
        try:
            pull_back, flat = autograd.make_vjp(numbers)(autograd.builtins.list(xs))
        except (TypeError, ValueError) as error:
            raise UsageError(
                f"autograd cannot differentiate the function: {error}\n"
                "Hint: write it with autograd.numpy or pennylane.numpy, with no work in place."
            ) from error
        rows = iter([pull_back(seed) for seed in np.eye(len(flat), dtype=flat.dtype)])
        found = []
        for shape, count in layout:
            parts = [[next(rows) for _ in np.ndindex(shape)] for _ in range(count)]
            for i, x in enumerate(xs):
                stacks = (anp.stack([row[i] for row in part]) for part in parts)
                blocks = [anp.reshape(stack, shape + anp.shape(x)) for stack in stacks]
                is_joined = count == 2 and not anp.iscomplexobj(x)
                found += [blocks[0] + 1j * blocks[1]] if is_joined else blocks
        return found
