"""torch's own derivative of a function, laid out as ``FrontEnd.derivative`` says."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.torch import inputs
from qnumcheck.frontends.torch.tensors import is_inexact, tensor_of


@dataclass(frozen=True, eq=False)
class Backward:
    """``owner`` is the user's function, and ``function`` that or a derivative of it."""

    owner: Callable[..., Any]
    function: Callable[..., Any]
    argnums: Sequence[int]
    weights: Sequence[Array] | None

    def __call__(self, *arguments: Any, keeps_graph: bool = False) -> list[Any]:
        held = inputs.of(self.owner, arguments)
        places, values = inputs.differentiated(held, self.argnums), [x.value for x in held]
        xs = [values[place] for place in places]
        options = {"keeps_graph": True} if isinstance(self.function, Backward) else {}
        with torch.enable_grad():
            for place, x in zip(places, xs, strict=True):
                # The function may write to an argument, which autograd forbids for a leaf.
                if not (x.is_leaf and x.requires_grad):
                    values[place] = x.requires_grad_().clone()
            result = self.function(*inputs.replaced(arguments, held, values), **options)
            ys = [y for y in inputs.results_in(result) if is_inexact(y)]
            # As torch's manual asks, autocast covers only the forward pass.
            with torch.autocast("cpu", enabled=False):
                if self.weights is None:
                    return [block for y in ys for block in _jacobians(y, xs, keeps_graph)]
                seeds = [tensor_of(w.conj()) for w in self.weights]
                return _gradients(ys, seeds, xs, keeps_graph)


def _gradients(ys: list[Any], seeds: list[Any], xs: list[Any], keeps_graph: bool) -> list[Any]:
    pairs = [(y, seed) for y, seed in zip(ys, seeds, strict=True) if y.requires_grad]
    if not pairs:
        return list(map(torch.zeros_like, xs))
    outputs, weights = zip(*pairs, strict=True)
    return list(
        torch.autograd.grad(outputs, xs, weights, True, keeps_graph, materialize_grads=True)
    )


def _jacobians(y: Any, xs: list[Any], keeps_graph: bool) -> list[Any]:
    """Go backward once for each entry, and for each part of a complex one."""

    def by_each(unit: complex) -> list[Any]:
        seeds = (torch.eye(y.numel(), dtype=y.dtype) * unit).reshape(y.numel(), *y.shape)
        rows = [_gradients([y], [seed], xs, keeps_graph) for seed in seeds]
        return [
            torch.stack(column).reshape(y.shape + x.shape)
            if column
            else x.new_zeros(y.shape + x.shape)
            for x, *column in zip(xs, *rows, strict=True)
        ]

    if not y.is_complex():
        return by_each(1)
    return [
        block
        for x, *parts in zip(xs, by_each(1), by_each(1j), strict=True)
        for block in (parts if x.is_complex() else [torch.complex(*parts)])
    ]
