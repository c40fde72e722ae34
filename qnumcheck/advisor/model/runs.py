"""One real run of a model, forward and backward, that leaves nothing changed.

The gradient is that of a mean of each output, with seeded weights: for a loss, the loss's own
gradient.
"""

import dataclasses
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils._pytree import tree_map_only

from qnumcheck.accuracy.sizes import gaps, largest
from qnumcheck.advisor.model.code import selecting
from qnumcheck.advisor.model.modes import AllInDouble, SameDraws
from qnumcheck.core.errors import UsageError
from qnumcheck.frontends.torch.state import Snapshot
from qnumcheck.frontends.torch.tensors import is_inexact, refuse_foreign
from qnumcheck.tensors import as_numpy


@dataclass(frozen=True, eq=False)
class ModelRun:
    """Every entry of the outputs and of the gradient, in double precision."""

    outputs: NDArray[Any]
    gradient: NDArray[Any]

    @property
    def largest(self) -> float:
        return largest(np.abs(np.concatenate([self.outputs, self.gradient])))

    def errors(self, reference: "ModelRun") -> tuple[float, float]:
        """Return the largest error of each. An infinity that both have, as in a mask, is none."""
        return _gap(self.outputs, reference.outputs), _gap(self.gradient, reference.gradient)


class ModelCall:
    """A model with its inputs."""

    def __init__(
        self, model: Any, inputs: tuple[Any, ...], keywords: dict[str, Any], backward: bool
    ) -> None:
        self.model, self._arguments, self._backward = model, (inputs, keywords), backward
        self._has_drawn = False
        own, given = [*model.parameters(), *model.buffers()], list(_tensors(self._arguments))
        if any(map(torch.nn.parameter.is_lazy, own)):
            raise UsageError("the model has lazy parameters with no values yet: call it once first")
        for name, tensors in (("a tensor of the model", own), ("an input", given)):
            for tensor in tensors:
                refuse_foreign(tensor, name)
        self._held = {each.dtype for each in own + given if is_inexact(each)}
        self._snapshot = Snapshot()
        attributes = [value for module in model.modules() for value in vars(module).values()]
        for value in own + given + attributes:
            if isinstance(value, torch.Generator):
                self._snapshot.keep_generator(value)
            elif isinstance(value, torch.Tensor) and value.is_cpu and not value.is_sparse:
                self._snapshot.keep_storage(value.untyped_storage())

    def code(self, dtype: str, kept: Sequence[str] = ()) -> str:
        return selecting(dtype, kept, self._held, has_keywords=bool(self._arguments[1]))

    def run(self, dtype: str, kept: Sequence[str] = (), *, is_reference: bool = False) -> ModelRun:
        """Execute the code for an arithmetic. From the second run on, all draw the same numbers."""
        code = compile(self.code(dtype, kept), "<advice>", "exec")
        with ExitStack() as stack:
            stack.enter_context(self._snapshot.restored())
            stack.enter_context(_on_loan(self.model))
            stack.enter_context(torch.autocast("cpu", enabled=False))
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.set_grad_enabled(self._backward))
            seed = torch.get_rng_state()
            inputs, keywords = tree_map_only(torch.Tensor, _copy, self._arguments)
            names = {"torch": torch, "model": self.model, "inputs": inputs, "keywords": keywords}
            if self._has_drawn:
                stack.enter_context(SameDraws())
            if is_reference:
                stack.enter_context(AllInDouble())
            exec(code, names)
            outputs = list(_tensors(names["output"]))
            variables = [*self.model.parameters(), *_tensors([names["inputs"], names["keywords"]])]
            gradient = _gradient(outputs, [each for each in variables if each.requires_grad])
            self._has_drawn |= not seed.equal(torch.get_rng_state())
            return ModelRun(_entries(outputs), _entries(gradient))


@contextmanager
def _on_loan(model: Any) -> Iterator[None]:
    """Undo what a snapshot does not: new dtypes, new attributes and draws outside torch.

    The model itself is run, since a copy's QNodes and hooks would still hold the original.
    """
    with ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        for tensor in (*model.parameters(), *model.buffers()):
            if tensor.is_leaf:
                stack.callback(setattr, tensor, "grad", tensor.grad)
                tensor.grad = None
            stack.callback(setattr, tensor, "data", tensor.data)
        for attributes in map(vars, model.modules()):
            for each in (attributes, *attributes.values()):
                if isinstance(each, dict | list):
                    refill = each.update if isinstance(each, dict) else each.extend
                    stack.callback(refill, each.copy())
                    stack.callback(each.clear)
        yield


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif dataclasses.is_dataclass(value):
        yield from _tensors([getattr(value, field.name) for field in dataclasses.fields(value)])
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(each)


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    """Copy twice: a model may write into its input, which a leaf with a gradient forbids."""
    return tensor.detach().clone().requires_grad_(tensor.requires_grad).clone()


def _gradient(outputs: list[torch.Tensor], variables: list[torch.Tensor]) -> list[torch.Tensor]:
    """Differentiate a mean of each output. Its weights differ, or probabilities would give 0."""
    outputs = [each for each in outputs if each.requires_grad and each.numel()]
    if not outputs or not variables:
        return []
    seeded, total = np.random.default_rng(0), torch.zeros((), dtype=torch.float64)
    for each in outputs:
        parts = torch.stack([each.real, each.imag]) if each.is_complex() else each
        weights = seeded.uniform(size=parts.numel())
        total = total + parts.double().ravel() @ torch.from_numpy(weights / weights.sum())
    return list(torch.autograd.grad(total, variables, materialize_grads=True))


def _entries(tensors: list[torch.Tensor]) -> NDArray[Any]:
    arrays = (as_numpy(each).ravel() for each in tensors)
    return np.concatenate([np.zeros(0), *(a.astype(np.result_type(a, float)) for a in arrays)])


def _gap(values: NDArray[Any], reference: NDArray[Any]) -> float:
    is_alike = values.shape == reference.shape
    return float(gaps(values, reference).max(initial=0)) if is_alike else math.inf
