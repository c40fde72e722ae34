"""Watches torch's Python functions for what never reaches its dispatcher."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from qnumcheck.frontends.pytrees import instances
from qnumcheck.frontends.recording.recorder import Value
from qnumcheck.frontends.torch.numbers import RecordedFloat
from qnumcheck.frontends.torch.operations import OperationMode
from qnumcheck.frontends.torch.tensors import array_of, is_inexact, tensors_in
from qnumcheck.frontends.torch.twins.arithmetic import assembled

_TENSOR: Any = torch.Tensor
_EXITS = {_TENSOR.__array__, _TENSOR.__dlpack__, _TENSOR.numpy, _TENSOR.tolist}
#: The functions that make a tensor of other things, and the place of those.
_MAKERS = {torch.as_tensor: 0, torch.asarray: 0, torch.tensor: 0, _TENSOR.new_tensor: 1}
_DETACHERS = {_TENSOR.detach, torch.detach}
_BACKWARD_PASSES = {_TENSOR.backward, torch.autograd.backward, torch.autograd.grad}
_WATCHED = {*_EXITS, *_MAKERS, *_DETACHERS, _TENSOR.__deepcopy__}


class FunctionMode(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, operations: OperationMode) -> None:
        super().__init__()
        self._operations = operations
        self._recorder, self._memory = operations.recorder, operations.memory

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, operations = kwargs or {}, self._operations
        if getattr(func, "__self__", None) is _TENSOR.grad:
            operations.snapshot.keep_gradient(args[0])
        operations.numbers = {
            float(x): x.value if isinstance(x, RecordedFloat) else None
            for x in (*args, *kwargs.values())
            if isinstance(x, float)
        }
        if func in _BACKWARD_PASSES:
            for rule in _custom_rules(tensors_in(args[:1])):
                self._recorder.trust(rule)
        result = func(*args, **kwargs)
        if func not in _WATCHED or any(map(_is_wrapped, args[:1])):
            return result
        if func in _DETACHERS and args and is_inexact(result):
            self._memory.stop_gradient(result)
        elif func in _EXITS:
            self._recorder.left(self._memory.read(args[0]))
        elif func is _TENSOR.__deepcopy__:
            self._memory.write(result, self._memory.read(args[0]))
        elif func in _MAKERS and is_inexact(result) and result.is_cpu:
            self._made(result, args[_MAKERS[func]] if args[_MAKERS[func] :] else kwargs.get("data"))
        return result

    def _made(self, tensor: Any, data: Any) -> None:
        """Keep the doubles that a tensor was rounded from, or the tensors that it was made of."""
        if data is None or torch.is_tensor(data):
            return
        items = list(instances(object, [data]))
        if any(map(_is_wrapped, [tensor, *items])):
            return
        array = array_of(tensor)
        values = list(map(self._followed, items))
        if any(values):
            pairs = zip(values, items, strict=True)
            parts = [x or self._recorder.constant(np.array(item)) for x, item in pairs]
            [value] = self._recorder.apply("tensor", assembled, [array.shape, parts], {}, [array])
        else:
            written = np.asarray(data).astype(complex if array.dtype.kind == "c" else float)
            is_rounded = not np.array_equal(written, array)
            value = self._recorder.constant(array, written if is_rounded else None)
        self._memory.meet(tensor)
        self._memory.write(tensor, value)

    def _followed(self, item: Any) -> Value | None:
        if isinstance(item, np.ndarray):
            value = self._operations.arrays.get(item.ctypes.data)
            return value if value and np.array_equal(value.array, item) else None
        if isinstance(item, RecordedFloat):
            return item.value
        return self._memory.read(item) if torch.is_tensor(item) else None


def _custom_rules(outputs: Iterable[Any]) -> Iterator[Any]:
    """Search the graph, since a ``backward`` that returns its argument dispatches nothing."""
    waiting, seen = [x.grad_fn for x in outputs], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if kind := getattr(node, "_forward_cls", None):
                yield from (kind.backward, kind.vjp)


def _is_wrapped(value: Any) -> bool:
    """Inside ``torch.func``'s transforms, a tensor has no memory of its own."""
    return bool(torch.is_tensor(value) and torch._C._functorch.is_functorch_wrapped_tensor(value))
