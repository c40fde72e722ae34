"""Arrays that lie on the memory of tensors. They are read without torch's help."""

from contextlib import suppress
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from qnumcheck.core.errors import UnsupportedError, UsageError
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.pytrees import instances
from qnumcheck.tensors import numpy_dtype

tensors_in = partial(instances, torch.Tensor)


def is_inexact(value: Any) -> bool:
    is_tensor = isinstance(value, torch.Tensor)
    return bool(is_tensor and (value.dtype.is_floating_point or value.dtype.is_complex))


def refuse_foreign(tensor: Any, name: str) -> None:
    if not tensor.is_cpu:
        raise UsageError(
            f"{name} is on the device {tensor.device}, and only the CPU can be checked. "
            "Move it there with .cpu()."
        )
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
        raise UnsupportedError(f"{name} is sparse, nested or quantised. Check a dense tensor.")


@cache
def _stored_dtype(dtype: Any) -> Any:
    with suppress(TypeError):
        if numpy_dtype(dtype).itemsize == dtype.itemsize:
            return numpy_dtype(dtype)
    raise UnsupportedError(f"tensors of {dtype} cannot be checked, as NumPy has no such dtype")


def bytes_of(storage: Any) -> Array:
    """Lay an array on a storage, which must outlive it. ``numpy()`` would forbid resizing that."""
    interface = {
        "data": (storage.data_ptr(), False),
        "shape": (storage.nbytes(),),
        "typestr": "|u1",
        "version": 3,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def stored(tensor: Any, memory: Array | None = None) -> Array:
    """Lay an array on a tensor's entries, as they are before a lazy ``conj`` or ``neg``."""
    dtype = _stored_dtype(tensor.dtype)
    if not tensor.numel() or tensor._is_zerotensor():
        return np.zeros(tensor.shape, dtype)
    memory = bytes_of(tensor.untyped_storage()) if memory is None else memory
    strides = [stride * dtype.itemsize for stride in tensor.stride()]
    return np.ndarray(
        tensor.shape, dtype, memory, tensor.storage_offset() * dtype.itemsize, strides
    )


def array_of(tensor: Any) -> Array:
    """Return a copy of a tensor's values."""
    array = stored(tensor)
    array = array.conj() if tensor.is_conj() else array
    return np.array(-array if tensor.is_neg() else array, order="C")


def tensor_of(array: Array, like: Any = None) -> Any:
    """Return a new tensor. It has the strides of ``like``, as they decide the order of sums."""
    dtype = getattr(torch, str(array.dtype))
    if like is None or _overlaps(like):
        tensor = torch.empty(array.shape, dtype=dtype, device="cpu")
    else:
        tensor = torch.empty_strided(array.shape, like.stride(), dtype=dtype, device="cpu")
    stored(tensor)[...] = array
    return tensor


def _overlaps(tensor: Any) -> bool:
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride <= reach:
            return True
        reach += stride * (size - 1)
    return False
