"""The products of a TPU's and a GPU's matrix units, written with float32 operations.

Rounding is done by ``reduce_precision`` or on the bits: XLA drops a round trip through a dtype.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qnumcheck.targets.arithmetic import Arithmetic, passes
from qnumcheck.targets.products import matrix_sizes

_Dot = Callable[[Array, Array], Array]

_BFLOAT16_FRACTION = 7
_TF32_FRACTION = 10
_FLOAT32_FRACTION = 23


def multiply(arithmetic: Arithmetic, dtype: Any, lhs: Array, rhs: Array, **params: Any) -> Array:
    """Return ``dot_general(lhs, rhs, **params)``, of that dtype, in bfloat16 passes or TF32."""
    is_complex = any(np.issubdtype(x.dtype, np.complexfloating) for x in (lhs, rhs))
    lhs, rhs = (x.astype(np.complex64 if is_complex else np.float32) for x in (lhs, rhs))
    dimensions, sharding = params["dimension_numbers"], params.get("out_sharding")
    dot = partial(
        lax.dot_general,
        dimension_numbers=dimensions,
        precision=lax.Precision.HIGHEST,
        out_sharding=sharding,
    )
    if arithmetic.pieces is None:
        return lax.convert_element_type(dot(_to_tf32(lhs), _to_tf32(rhs)), dtype)

    shape = jax.eval_shape(dot, lhs, rhs).shape
    # XLA is slow with the many axes of a state, but axes spread over devices cannot be merged.
    if sharding is None and all(jax.typeof(x).sharding.mesh.empty for x in (lhs, rhs)):
        lhs, rhs = _as_matrices(lhs, rhs, dimensions)
        dot = partial(dot, dimension_numbers=(((2,), (1,)), ((0,), (0,))))
    real_dot = partial(_in_passes, dot, arithmetic.pieces)
    product = _by_three_real(real_dot, lhs, rhs) if is_complex else real_dot(lhs, rhs)
    return lax.convert_element_type(product.reshape(shape), dtype)


def _as_matrices(lhs: Array, rhs: Array, dimensions: Any) -> tuple[Array, Array]:
    """Return the operands with the shapes (batch, m, k) and (batch, k, n)."""
    (lhs_summed, rhs_summed), (lhs_batch, rhs_batch) = dimensions
    m, k, n = matrix_sizes(lhs.shape, rhs.shape, dimensions)
    first_and_last = (*range(len(lhs_batch)), *range(-len(lhs_summed), 0))
    lhs = jnp.moveaxis(lhs, (*lhs_batch, *lhs_summed), first_and_last)
    rhs = jnp.moveaxis(rhs, (*rhs_batch, *rhs_summed), range(len(rhs_batch) + len(rhs_summed)))
    return lhs.reshape(-1, m, k), rhs.reshape(-1, k, n)


def _to_tf32(x: Array) -> Array:
    """Round as an H200 does: ties go to even in complex64, and away from zero in float32."""
    if x.dtype == np.complex64:
        return lax.complex(*(_round(part, _TF32_FRACTION) for part in (x.real, x.imag)))
    half = 1 << (_FLOAT32_FRACTION - _TF32_FRACTION - 1)
    return _truncate(x, _TF32_FRACTION, after_adding=half)


def _by_three_real(dot: _Dot, a: Array, b: Array) -> Array:
    """Multiply complex matrices as a TPU does, with three real products."""
    shared, off_real, to_imaginary = _all_at_once(
        dot, [(a.real + a.imag, b.real), (a.imag, b.real + b.imag), (a.real, b.imag - b.real)]
    )
    return lax.complex(shared - off_real, shared + to_imaginary)


def _in_passes(dot: _Dot, pieces: tuple[int, int], lhs: Array, rhs: Array) -> Array:
    """Add up the passes, the smallest first."""
    left, right = _split(lhs, pieces[0]), _split(rhs, pieces[1])
    # Pieces add up exactly, so the later passes that share a left piece can be one product.
    partners: dict[int, list[Array]] = {}
    for i, j in passes(pieces):
        if i or j:
            partners.setdefault(i, []).append(right[j])
    # An infinity belongs to the leading pass alone: times a later piece of 0 it would give NaN.
    later = [(_finite(left[i]), _finite(reduce(lax.add, each))) for i, each in partners.items()]
    return reduce(lax.add, _all_at_once(dot, [*later, (left[0], right[0])]))


def _all_at_once(dot: _Dot, pairs: list[tuple[Array, Array]]) -> list[Array]:
    """Multiply each pair in one batched product, which compiles and runs several times faster."""
    if len(pairs) == 1:
        return [dot(*pairs[0])]
    return list(jax.vmap(dot)(*map(jnp.stack, zip(*pairs, strict=True))))


def _split(x: Array, count: int) -> list[Array]:
    """Return bfloat16 pieces whose sum is nearly ``x``, the largest first."""
    if count == 1:
        return [_round(x, _BFLOAT16_FRACTION)]
    # Truncating the first piece and rounding the others fits the published results best.
    pieces = [_truncate(x, _BFLOAT16_FRACTION)]
    while len(pieces) < count:
        x = x - pieces[-1]
        pieces.append(_round(x, _BFLOAT16_FRACTION))
    return pieces


def _round(x: Array, fraction_bits: int) -> Array:
    return lax.reduce_precision(x, exponent_bits=8, mantissa_bits=fraction_bits)


def _truncate(x: Array, fraction_bits: int, after_adding: int = 0) -> Array:
    bits = lax.bitcast_convert_type(x, np.uint32) + np.uint32(after_adding)
    mask = ~np.uint32((1 << (_FLOAT32_FRACTION - fraction_bits)) - 1)
    return lax.select(lax.is_finite(x), lax.bitcast_convert_type(bits & mask, np.float32), x)


def _finite(x: Array) -> Array:
    return lax.select(lax.is_finite(x), x, lax.full_like(x, 0))
