"""The recorded value of each tensor."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.recording.memory import Memory
from qnumcheck.frontends.recording.recorder import Recorder, Value
from qnumcheck.frontends.torch.state import Snapshot
from qnumcheck.frontends.torch.tensors import bytes_of, refuse_foreign, stored


class TensorMemory:
    """A storage that is read before it is written is the user's, and goes into the snapshot."""

    def __init__(self, recorder: Recorder, snapshot: Snapshot) -> None:
        self._recorder, self._snapshot = recorder, snapshot
        self._memory = Memory(recorder)
        self._storages: dict[tuple[Any, int, int], Array] = {}
        self._detached: dict[int, tuple[Any, Value, Value]] = {}

    def read(self, tensor: Any) -> Value:
        value = self._memory.read(self.meet(tensor))
        _, attached, detached = self._detached.get(id(tensor), (None, None, value))
        return self._unlazy(tensor, detached if attached is value else value)

    def stop_gradient(self, tensor: Any) -> None:
        """A detached tensor shares its memory, but blame for a wrong gradient needs the step."""
        value = self._memory.read(self.meet(tensor))
        [stopped] = self._recorder.apply("detach", lax.stop_gradient, [value], {}, [value.array])
        self._detached[id(tensor)] = tensor, value, stopped

    def write(self, tensor: Any, value: Value) -> None:
        self._memory.write(self._stored(tensor, is_new=True), self._unlazy(tensor, value))

    def meet(self, tensor: Any) -> Array:
        """Take note of a tensor that an operation is about to use."""
        array = self._stored(tensor, is_new=False)
        self._snapshot.keep_gradient(tensor)
        return array

    def _stored(self, tensor: Any, *, is_new: bool) -> Array:
        refuse_foreign(tensor, "a tensor that the function uses")
        if not tensor.numel() or tensor.data_ptr() == 0:
            return stored(tensor)
        storage = tensor.untyped_storage()
        key = storage, storage.data_ptr(), storage.nbytes()
        if key not in self._storages:
            self._storages[key] = bytes_of(storage)
            if not is_new:
                self._snapshot.keep_storage(storage)
        return stored(tensor, self._storages[key])

    def _unlazy(self, tensor: Any, value: Value) -> Value:
        """Go between what a tensor stores and what it means, which is the same either way."""
        for name, is_lazy in (("conj", tensor.is_conj()), ("negative", tensor.is_neg())):
            if is_lazy:
                made = np.asarray(getattr(np, name)(value.array))
                [value] = self._recorder.apply(name, getattr(jnp, name), [value], {}, [made])
        return value
