"""An operation with no twin, in terms of others. Most come from torch's own table."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch._decomp import decomposition_table

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.torch.calls import TorchCall
from qnumcheck.frontends.torch.windows import adaptive_windows, by_rank, sliding_windows

_ATEN = torch.ops.aten


def decomposition_of(call: TorchCall) -> Callable[..., Any] | None:
    """Return a function of the call's inputs that gives its results, and writes to none."""
    name, operation = call.schema.name, call.operation
    if name in OWN:
        return OWN[name]
    if call.schema.written:
        return getattr(_ATEN, name, None)
    found: Callable[..., Any] | None = decomposition_table.get(operation)
    return found


def _positions(shape: Sequence[int]) -> Any:
    return torch.arange(int(np.prod(shape))).reshape(tuple(shape))


def _put(x: Any, places: Any, values: Any, accumulate: bool = False) -> Any:
    return x.flatten().index_put((places,), values.reshape(places.shape), accumulate).view(x.shape)


def _scatter_add(x: Any, dim: int, index: Any, terms: Any) -> Any:
    places = _positions(x.shape).gather(dim, index)
    return _put(x, places, terms[tuple(map(slice, index.shape))], accumulate=True)


def _undone(move: Any, gradient: Any, shape: Sequence[int], *settings: Any) -> Any:
    """Return the gradient of a move: each entry goes back to where it came from."""
    places = move(_positions(shape).double(), *settings).long()
    return _put(gradient.new_zeros(shape), places, gradient, accumulate=True)


def _pad_backward(pad: Any, gradient: Any, x: Any, widths: Any) -> Any:
    return _undone(pad, gradient, x.shape, widths)


def _upsample_backward(upsample: Any, gradient: Any, size: Any, shape: Any, *scales: Any) -> Any:
    return _undone(upsample, gradient, shape, size, *scales)


def _largest(x: Any, windows: Sequence[Sequence[Array]]) -> tuple[Any, Any]:
    """Return the largest entry of each window and its place, given the windows of each axis."""
    rank, places = len(windows), np.zeros((), int)
    for axis, (size, of_axis) in enumerate(zip(x.shape[-rank:], windows, strict=True)):
        inside = [window[(window >= 0) & (window < size)] for window in of_axis]
        width = max(map(len, inside))
        table = np.array([np.resize(window, width) for window in inside])
        others = [each for each in range(2 * rank) if each not in (axis, rank + axis)]
        places = places * size + np.expand_dims(table, others)
    flat = torch.from_numpy(places.reshape(*places.shape[:rank], -1))
    values, which = x.flatten(-rank)[..., flat].max(-1)
    return values, flat.expand(*values.shape, -1).gather(-1, which[..., None])[..., 0]


def _max_pool(rank: int, x: Any, *settings: Any) -> tuple[Any, Any]:
    return _largest(x, sliding_windows(x.shape[-rank:], *settings))


def _adaptive_max_pool(rank: int, x: Any, sizes: Sequence[int]) -> tuple[Any, Any]:
    return _largest(x, adaptive_windows(x.shape[-rank:], sizes))


def _max_pool_backward(rank: int, gradient: Any, x: Any, *settings: Any) -> Any:
    zeros, places, terms = (y.flatten(-rank) for y in (torch.zeros_like(x), settings[-1], gradient))
    return _scatter_add(zeros, -1, places, terms).view(x.shape)


def _signed_pivots(x: Any) -> tuple[Any, Any, Any]:
    """Return numbers whose product is the determinant, and the factors that torch keeps."""
    is_transposed = x.is_contiguous() and not x.is_complex()
    factors, pivots, _ = torch.linalg.lu_factor_ex(x.mT if is_transposed else x)
    diagonal, is_kept = factors.diagonal(0, -2, -1), pivots == torch.arange(x.shape[-1]) + 1
    return torch.where(is_kept, diagonal, -diagonal), factors, pivots


def _det(x: Any) -> tuple[Any, ...]:
    terms, *factorisation = _signed_pivots(x)
    return terms.prod(-1), *factorisation


def _slogdet(x: Any) -> tuple[Any, ...]:
    terms, *factorisation = _signed_pivots(x)
    return terms.sgn().prod(-1), terms.abs().log().sum(-1), *factorisation


def _pinv(x: Any, *, atol: Any = None, rtol: Any = None, hermitian: bool = False) -> Any:
    if rtol is None:
        rtol = 0.0 if atol else torch.finfo(x.dtype).eps * max(x.shape[-2:])
    if hermitian:
        values, u = torch.linalg.eigh(x)
        vh = u.mH
    else:
        u, values, vh = torch.linalg.svd(x, full_matrices=False)
    least = (rtol * values.abs().amax(-1, keepdim=True)).clamp(min=0.0 if atol is None else atol)
    return (vh.mH * torch.where(values.abs() > least, 1 / values, 0)[..., None, :]) @ u.mH


OWN: dict[str, Callable[..., Any]] = {
    "_linalg_det": _det,
    "_linalg_slogdet": _slogdet,
    **by_rank(
        {
            "adaptive_max_pool{}d": _adaptive_max_pool,
            "adaptive_max_pool{}d_backward": _max_pool_backward,
            "max_pool{}d_with_indices": _max_pool,
            "max_pool{}d_with_indices_backward": _max_pool_backward,
        }
    ),
    "linalg_pinv": _pinv,
    "put": _put,
    "scatter_add": _scatter_add,
}
for _rank in (1, 2):
    for _name, _backward in (
        (f"replication_pad{_rank}d", _pad_backward),
        (f"upsample_nearest{_rank}d", _upsample_backward),
    ):
        OWN[f"{_name}_backward"] = partial(_backward, getattr(_ATEN, _name))
