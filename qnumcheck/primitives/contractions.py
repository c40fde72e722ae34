"""Sums of products: matrix products, convolutions and Fourier transforms."""

from math import isqrt, prod
from typing import Any

import numpy as np
from jax import lax

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives.elementwise import as_numbers
from qnumcheck.primitives.indexing import take
from qnumcheck.primitives.reductions import windows
from qnumcheck.primitives.spec import Primitive, Trait, Work
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float


def as_matrices(dimensions: Any, left: Any, right: Any) -> tuple[Any, Any]:
    """Return a ``dot_general``'s operands with the shapes (batch, m, k) and (batch, k, n)."""
    summed, batch = dimensions

    def arranged(x: Any, side: int) -> Any:
        free = [axis for axis in range(x.ndim) if axis not in (*summed[side], *batch[side])]
        groups = (batch[side], summed[side], free) if side else (batch[side], free, summed[side])
        sizes = [prod(x.shape[axis] for axis in group) for group in groups]
        return x.transpose([axis for group in groups for axis in group]).reshape(sizes)

    return arranged(left, 0), arranged(right, 1)


def _dot_general(engine: Engine, step: Step, *operands: Array) -> Array:
    [result] = step.results
    if not operands[0].size:
        return engine.lift(np.zeros(result.shape, result.dtype))
    left, right = (
        x if is_float(aval) or not is_float(result) else as_numbers(engine, x, aval, result)
        for x, aval in zip(operands, step.operands, strict=True)
    )
    return engine.matmul(*as_matrices(step.params["dimension_numbers"], left, right)).reshape(
        result.shape
    )


def _convolution(engine: Engine, step: Step, x: Array, kernel: Array) -> Array:
    params = step.params
    x_axes, kernel_axes, result_axes = params["dimension_numbers"]
    x, kernel = x.transpose(x_axes), kernel.transpose(kernel_axes)
    places = windows(
        x.shape,
        (1, 1, *kernel.shape[2:]),
        (1, 1, *params["window_strides"]),
        ((0, 0), (0, 0), *params["padding"]),
        (1, 1, *params["lhs_dilation"]),
        (1, 1, *params["rhs_dilation"]),
    )
    area, samples, _, *space = places.shape
    # Groups divide either the features or the samples, and always the kernels.
    by_sample, by_feature = params["batch_group_count"], params["feature_group_count"]
    groups, samples, terms = by_sample * by_feature, samples // by_sample, kernel[0].size
    places = places.reshape(area, by_sample, samples, by_feature, kernel.shape[1], -1)
    places = places.transpose(1, 3, 2, 5, 4, 0).reshape(groups, -1, terms)
    padded = np.concatenate(engine.alike(x.reshape(-1), engine.cast([0], x)))
    product = engine.matmul(take(padded, places), kernel.reshape(groups, -1, terms).mT)
    product = product.reshape(groups, samples, prod(space), -1).transpose(1, 0, 3, 2)
    return product.reshape(samples, -1, *space).transpose(np.argsort(result_axes))


def _fft(engine: Engine, step: Step, x: Array) -> Array:
    kind, lengths = step.params["fft_type"], step.params["fft_lengths"]
    inverse = kind in (lax.FftType.IFFT, lax.FftType.IRFFT)
    if kind == lax.FftType.RFFT:
        x = engine("complex", x, 0.0)
    for axis in range(-len(lengths), 0):
        if kind == lax.FftType.IRFFT and axis == -1:
            mirrored = engine("conj", x[..., (lengths[-1] - 1) // 2 : 0 : -1])
            x = np.concatenate(engine.alike(x, mirrored), -1)
        x = _transform(engine, x.swapaxes(axis, -1), 1 if inverse else -1).swapaxes(axis, -1)
    if inverse:
        x = engine("div", x, float(prod(lengths)))
    if kind == lax.FftType.IRFFT:
        return engine("real", x)
    return x[..., : step.results[0].shape[-1]]


def _transform(engine: Engine, x: Array, sign: int) -> Array:
    """Transform the last axis by Cooley and Tukey's splitting, down to matrix products."""
    *batch, length = x.shape
    turns = engine("div", 2.0 * sign * np.arange(length), float(length))
    roots = engine("complex", engine("cospi", turns), engine("sinpi", turns))
    rows = next(size for size in range(isqrt(length), 0, -1) if length % size == 0)
    if rows == 1 or length <= 16:
        matrix = roots[np.outer(np.arange(length), np.arange(length)) % length]
        return engine.matmul(x.reshape(-1, length), matrix).reshape(x.shape)
    columns = length // rows
    inner = _transform(engine, x.reshape(*batch, rows, columns).mT, sign)
    twisted = engine("mul", inner, roots[np.outer(np.arange(columns), np.arange(rows))])
    return _transform(engine, twisted.mT, sign).mT.reshape(x.shape)


def _product_work(step: Step, entries: int) -> Work:
    terms = prod(step.operands[0].shape[axis] for axis in step.params["dimension_numbers"][0][0])
    return Work(1, entries, entries * terms)


def _convolution_work(step: Step, entries: int) -> Work:
    kernels = step.operands[1].shape[step.params["dimension_numbers"].rhs_spec[0]]
    gathered = entries * step.operands[1].size // max(kernels, 1) ** 2
    return Work(1, entries + gathered, gathered * kernels)


PRIMITIVES = {
    "conv_general_dilated": Primitive(_convolution, Trait.LONG_SUM, work=_convolution_work),
    "dot_general": Primitive(_dot_general, Trait.LONG_SUM, work=_product_work),
    "fft": Primitive(
        _fft,
        Trait.LONG_SUM,
        work=lambda step, entries: Work(1, entries * entries.bit_length()),
        unmodelled="Fourier transform",
    ),
}
