"""Puts back what a run has changed: buffers, gradients, other tensors and the random state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.torch.tensors import bytes_of


class Snapshot:
    """Keeps each thing as a recorded run first met it, which also serves the runs after that."""

    def __init__(self) -> None:
        # Each undoer holds its object, so no other can take that id.
        self._undoers: dict[int, Callable[[], object]] = {}

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Autocast's casts of the weights are dropped on both sides, as a run has its own."""
        draws = torch.get_rng_state()
        torch.clear_autocast_cache()
        try:
            yield
        finally:
            for undo in reversed(self._undoers.values()):
                undo()
            torch.clear_autocast_cache()
            torch.set_rng_state(draws)

    def keep_storage(self, storage: Any) -> None:
        if id(storage) not in self._undoers:
            self._undoers[id(storage)] = partial(_refill, storage, bytes_of(storage).copy())

    def keep_gradient(self, tensor: Any) -> None:
        if id(tensor) not in self._undoers and tensor.requires_grad and tensor.is_leaf:
            self._undoers[id(tensor)] = partial(setattr, tensor, "grad", tensor.grad)

    def keep_buffers(self, module: Any) -> None:
        if id(module) not in self._undoers:
            self._undoers[id(module)] = partial(_rebind, module, dict(module._buffers))

    def keep_generator(self, generator: Any) -> None:
        if id(generator) not in self._undoers:
            self._undoers[id(generator)] = partial(generator.set_state, generator.get_state())


def _refill(storage: Any, before: Array) -> None:
    now = bytes_of(storage)[: len(before)]
    if len(now) == len(before) and not np.array_equal(now, before):
        now[...] = before


def _rebind(module: Any, buffers: dict[str, Any]) -> None:
    module._buffers.update(buffers)
