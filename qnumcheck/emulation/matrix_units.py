"""The products of a TPU's and a GPU's matrix units, written with float32 operations.

Rounding is done by ``reduce_precision`` or on the bits: XLA drops a round trip through a dtype.

On a TPU, one pass rounds both operands to bfloat16, to nearest even. For more, each operand is
split into two or three bfloat16 pieces by its own precision, the first truncated and the others
rounded, and the largest cross products are added. A bfloat16 operand is one piece, and a float16
one is treated as float32. A complex product is three real ones: with k = (Ar + Ai)·Br, Re = k -
Ai·(Br + Bi) and Im = k + Ar·(Bi - Br).

On a GPU, TF32 keeps 10 fraction bits. Ties round away from zero in float32 and to even in
complex64. Of two operands' precisions the finer holds. bfloat16 and float16 operands are taken as
they are.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qnumcheck.core.formats import FLOAT32, Format
from qnumcheck.primitives import contractions  # Which may be what is importing JAX.
from qnumcheck.targets.arithmetic import Arithmetic, passes
from qnumcheck.targets.products import algorithm_of, is_convolution

_Dot = Callable[[Array, Array], Array]


def multiply(
    arithmetic: Arithmetic, by_three: bool, dtype: Any, lhs: Array, rhs: Array, **params: Any
) -> Array:
    """Return a ``dot_general`` or a convolution, of that dtype, in an arithmetic.

    With ``by_three``, a complex product is made of three real ones.
    """
    if algorithm_of(params):
        lhs, rhs = lhs.real, rhs.real
    is_complex = any(np.issubdtype(x.dtype, np.complexfloating) for x in (lhs, rhs))
    lhs, rhs = (x.astype(np.complex64 if is_complex else np.float32) for x in (lhs, rhs))
    dimensions, sharding = params["dimension_numbers"], params.get("out_sharding")
    operation: Any = lax.conv_general_dilated if is_convolution(params) else lax.dot_general
    exactly = {"precision": lax.Precision.HIGHEST, "preferred_element_type": None}
    dot = partial(operation, **params | exactly)
    if arithmetic.pieces is None and not (is_complex and by_three):
        return lax.convert_element_type(_of_rounded(dot, arithmetic, lhs, rhs), dtype)

    shape = jax.eval_shape(dot, lhs, rhs).shape
    # XLA is slow with the many axes of a state, but axes spread over devices cannot be merged.
    is_whole = sharding is None and all(jax.typeof(x).sharding.mesh.empty for x in (lhs, rhs))
    if is_whole and not is_convolution(params):
        lhs, rhs = contractions.as_matrices(dimensions, lhs, rhs)
        dot = partial(dot, dimension_numbers=(((2,), (1,)), ((0,), (0,))))
    if arithmetic.pieces:
        dot = partial(_in_passes, dot, arithmetic, arithmetic.pieces)
    else:
        dot = partial(_of_rounded, dot, arithmetic)
    if is_complex:
        dot = partial(_by_three_real if by_three else _by_four_real, dot)
    return lax.convert_element_type(dot(lhs, rhs).reshape(shape), dtype)


def _of_rounded(dot: _Dot, arithmetic: Arithmetic, lhs: Array, rhs: Array) -> Array:
    def rounded(x: Array) -> Array:
        if x.dtype == np.complex64:
            return lax.complex(_round(x.real, arithmetic.bits), _round(x.imag, arithmetic.bits))
        if arithmetic.real_ties_away:
            return _truncate(x, arithmetic.bits, after_adding_half=True)
        return _round(x, arithmetic.bits)

    return dot(rounded(lhs), rounded(rhs))


def _by_four_real(dot: _Dot, a: Array, b: Array) -> Array:
    rr, ri, ir, ii = _all_at_once(dot, [(x, y) for x in (a.real, a.imag) for y in (b.real, b.imag)])
    return lax.complex(rr - ii, ri + ir)


def _by_three_real(dot: _Dot, a: Array, b: Array) -> Array:
    """Multiply complex matrices as a TPU does, with three real products."""
    shared, off_real, to_imaginary = _all_at_once(
        dot, [(a.real + a.imag, b.real), (a.imag, b.real + b.imag), (a.real, b.imag - b.real)]
    )
    return lax.complex(shared - off_real, shared + to_imaginary)


def _in_passes(
    dot: _Dot, arithmetic: Arithmetic, pieces: tuple[int, int], lhs: Array, rhs: Array
) -> Array:
    """Add up the passes, the smallest first."""
    left, right = _split(lhs, pieces[0], arithmetic), _split(rhs, pieces[1], arithmetic)
    # Pieces add up exactly, so the later passes that share a left piece can be one product.
    partners: dict[int, list[Array]] = {}
    for i, j in passes(pieces, arithmetic.every_pass):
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


def _split(x: Array, count: int, arithmetic: Arithmetic) -> list[Array]:
    """Return pieces whose sum is nearly ``x``, the largest first."""
    piece = arithmetic.piece
    # Truncating the first piece and rounding the others fits the published results best.
    is_rounded = count == 1 or arithmetic.rounds_first_piece
    pieces = [_stored(x, piece) if is_rounded else _truncate(x, piece.bits)]
    while len(pieces) < count:
        x = x - pieces[-1]
        pieces.append(_stored(x, piece))
    return pieces


def _stored(x: Array, held_in: Format) -> Array:
    """Round to a format, with its overflow and its subnormal numbers."""
    rounded = _round(x, held_in.bits)
    if held_in.max_exponent == FLOAT32.max_exponent:
        return rounded
    step = 2.0**-held_in.subnormal_bits
    rounded = jnp.where(abs(rounded) < 2.0**held_in.max_exponent, rounded, x * np.inf)
    return jnp.where(abs(x) < held_in.tiny, jnp.rint(x / step) * step, rounded)


def _round(x: Array, bits: int) -> Array:
    return lax.reduce_precision(x, exponent_bits=8, mantissa_bits=bits - 1)


def _truncate(x: Array, bits: int, after_adding_half: bool = False) -> Array:
    unit = 1 << (FLOAT32.bits - bits)
    pattern = lax.bitcast_convert_type(x, np.uint32) + np.uint32(unit // 2 * after_adding_half)
    kept = lax.bitcast_convert_type(pattern & ~np.uint32(unit - 1), np.float32)
    return lax.select(lax.is_finite(x), kept, x)


def _finite(x: Array) -> Array:
    return lax.select(lax.is_finite(x), x, lax.full_like(x, 0))
