"""Puts back what a run has changed: buffers, gradients, other tensors and the random state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.parameter import is_lazy
from torch.utils._python_dispatch import TorchDispatchMode

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.torch.calls import TorchCall, schema_of
from qnumcheck.frontends.torch.tensors import bytes_of, tensors_in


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
            for buffer in module.buffers(recurse=False):
                self.keep(buffer)

    def keep(self, tensor: Any) -> None:
        if tensor.is_cpu and tensor.layout is torch.strided and not is_lazy(tensor):
            self.keep_storage(tensor.untyped_storage())
            self.keep_gradient(tensor)

    def keep_generator(self, generator: Any) -> None:
        if id(generator) not in self._undoers:
            self._undoers[id(generator)] = partial(generator.set_state, generator.get_state())


class PassiveMode(TorchDispatchMode):  # type: ignore[misc]
    """Runs each operation as it would run unwatched, and fills a snapshot on the way."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__()
        self.snapshot = snapshot

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """torch would import its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        schema = schema_of(func)
        arguments = dict(zip(schema.positional, args, strict=False)) | (kwargs or {})
        if generator := arguments.get("generator"):
            self.snapshot.keep_generator(generator)
        # torch switches these off in here, but its kernels for complex numbers rely on them.
        excluded, keys = torch._C._SetExcludeDispatchKeyGuard, torch._C.DispatchKey
        with (
            excluded(keys.Conjugate, False),
            excluded(keys.Negative, False),
            excluded(keys.ZeroTensor, False),
        ):
            return self.dispatched(TorchCall(func, schema, arguments))

    def dispatched(self, call: TorchCall) -> Any:
        for tensor in tensors_in(call.arguments.values()):
            self.snapshot.keep(tensor)
        return call.run()


@contextmanager
def leaving_no_trace() -> Iterator[None]:
    """Undo what a call that is not recorded does to torch's state."""
    snapshot = Snapshot()
    with snapshot.restored(), PassiveMode(snapshot):
        yield


def _refill(storage: Any, before: Array) -> None:
    now = bytes_of(storage)[: len(before)]
    if len(now) == len(before) and not np.array_equal(now, before):
        now[...] = before


def _rebind(module: Any, buffers: dict[str, Any]) -> None:
    module._buffers.update(buffers)
