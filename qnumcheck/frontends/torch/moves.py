"""Operations that move entries. torch does the same to their positions, so they need no twins."""

from typing import Any

import numpy as np
import torch

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.recording.recorder import Recorder, Value
from qnumcheck.frontends.torch.calls import TorchCall, mapped, on_arrays
from qnumcheck.frontends.torch.memory import TensorMemory
from qnumcheck.frontends.torch.tensors import array_of, tensors_in
from qnumcheck.frontends.torch.twins import converted

MOVES = """_index_put_impl _unsafe_index _unsafe_index_put block_diag cat constant_pad_nd
    diag_embed diagonal_backward diagonal_scatter embedding flip gather im2col index index_copy
    index_fill index_put index_select masked_scatter masked_select pixel_shuffle pixel_unshuffle
    reflection_pad1d reflection_pad2d repeat replication_pad1d replication_pad2d roll scatter
    select_backward select_scatter slice_backward slice_scatter stack take tril triu
    upsample_nearest1d upsample_nearest2d""".split()  # noqa: SIM905
_STEERING = ("index", "indices", "mask")


class Move:
    """Reads a call's operands before it runs. Position 0 is a zero, as in padding."""

    def __init__(self, call: TorchCall, recorder: Recorder, memory: TensorMemory) -> None:
        self._call, self._recorder = call, recorder
        self._steering = {k: x for k, x in call.inputs.items() if k in _STEERING}
        self._indices = list(map(memory.read, tensors_in(self._steering.values())))
        self._sources: list[Value | complex | None] = [None]
        self._count = 1
        self._positions = {
            name: self._numbered(x, ())
            if name == "value" and not isinstance(x, torch.Tensor)
            else mapped(lambda each: self._numbered(memory.read(each), each.shape), x)
            for name, x in call.inputs.items()
            if name not in _STEERING
        }

    def record(self, result: Array) -> Value:
        if self._call.arguments.get("accumulate"):
            return self._added(result)
        places = self._places(self._moved)
        sources = [self._as(x, result.dtype) for x in self._sources]
        if not isinstance(places, Value) and places.all():
            places, sources = np.asarray(places - 1), sources[1:]
        return self._recorder.take(places, sources, result)

    def _added(self, result: Array) -> Value:
        def targets(indices: Any) -> Any:
            return torch.ops.aten.index(self._positions["self"] - 1, indices).long()

        _, total, terms = (self._as(x, result.dtype) for x in self._sources)
        places = self._places(targets)
        return self._recorder.add_at(total, places, terms, result)

    def _moved(self, **steering: Any) -> Any:
        fresh = {name: mapped(torch.clone, x) for name, x in self._positions.items()}
        outs = {name: torch.empty(0, dtype=torch.float64) for name in self._call.schema.outs}
        return self._call.run(**fresh, **outs, **steering).long()

    def _places(self, find: Any) -> Value | Array:
        """A mask sets the shape of a result, so a replay can confirm it but cannot change it."""
        places = array_of(find(**self._steering))
        values = self._call.arguments.get("values")
        is_filling = values is not None and values.numel() == 1 and find == self._moved
        has_mask = not is_filling and any(x.array.dtype == bool for x in self._indices)
        if has_mask or not any(x.computed for x in self._indices):
            for index in self._indices:
                self._recorder.left(index)
            return places
        redo = on_arrays(find, self._steering, [places])
        return self._recorder.on_integers("places", redo, self._indices, [places])[0]

    def _numbered(self, source: Value | complex, shape: Any) -> Any:
        start, self._count = self._count, self._count + int(np.prod(shape))
        self._sources.append(source)
        if not isinstance(source, Value):
            return start
        return torch.arange(start, self._count, dtype=torch.float64).reshape(shape)

    def _as(self, source: Value | complex | None, dtype: Any) -> Value:
        if source is None:
            return Value(np.zeros((), dtype))
        if not isinstance(source, Value):
            held = np.asarray(source).astype(dtype)
            written = np.asarray(source, complex if held.dtype.kind == "c" else float)
            return self._recorder.constant(held, written)
        return converted(self._recorder, source, source.array.astype(dtype, copy=False))
