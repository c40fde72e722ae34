"""The other inputs on which a candidate is tried, and what counts as worse there."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from qnumcheck.core.formats import format_of
from qnumcheck.exact.engine import Array

#: An error is worse if it is over ``SLACK`` times the old one and over ``FLOOR`` times eps.
SLACK, FLOOR = 4, 32
_SIZES = (0.7, 3.0, 1e-2, 40.0, 0.2, 1e-4, 1.5, 1e3, 0.45, 1e-7, 10.0, 1e5, 0.06, 120.0, 0.95)
# Formulas are often singular at these values. So many arrays each have a turn at them.
_EDGES, _MOST_ARRAYS = (0, 1, -1), 6
#: The power of the entries whose sum is 1, and the axis of that sum.
_Norm = tuple[int, int | None]


def other_inputs(
    arrays: Sequence[Array], count: int, *, alike: bool = False
) -> Iterator[list[Array]]:
    """Yield seeded values of both signs and many sizes, in the arrays' shapes and dtypes.

    Matrices are turned, so that a Hermitian one stays so. With ``alike`` they keep their
    eigenvalues too, and unit vectors and probabilities stay normalised.
    """
    random = np.random.default_rng(0)
    kinds = [(_is_hermitian(x), _norm(x) if alike else None) for x in arrays]

    def moved(k: int, turn: int) -> Any:
        x, (is_hermitian, norm) = arrays[k], kinds[k]
        is_regular = turn < 2 * len(_SIZES) and (not k or turn % 4 < 2)
        scale = _SIZES[turn // 2] if is_regular else random.choice(_SIZES)
        sign = random.choice([1, 1, -1]) if k else (-1) ** turn
        if is_hermitian:
            basis = np.linalg.qr(_noise(x, random))[0]
            turned = basis @ x @ _adjoint(basis)
            return (turned + _adjoint(turned)) / 2 * (1 if alike else sign * scale)
        if norm:
            return _normalised(_noise(x, random), norm)
        if k and turn % 7 == 6:
            return x
        is_spread = x.dtype.kind == "c" or (x.size > 1 and turn % 3 == 2)
        value = sign * scale * random.uniform(0.6, 1.1, x.shape)
        value = value * (_noise(x, random) if is_spread else 1)
        # A power of a negative number exists only for a whole exponent.
        return np.round(value) if k and turn % 5 == 3 else value

    for turn in range(count):
        yield _like(arrays, [moved(k, turn) for k in range(len(arrays))])


def edge_inputs(arrays: Sequence[Array], *, alike: bool = False) -> list[list[Array]]:
    """Return what chance does not find: zeros, ones, ties, and unequal sizes in one array."""
    random, ordinary = np.random.default_rng(2), next(other_inputs(arrays, 1, alike=alike))
    kinds = [(_norm(x) or _is_hermitian(x)) if alike else None for x in arrays]
    changes: list[tuple[Sequence[Array], dict[int, Any]]] = []
    for k, x in enumerate(ordinary[:_MOST_ARRAYS]):
        if not kinds[k]:
            values = (*(np.full_like(x, edge) for edge in _EDGES), -arrays[k])
            changes += [(base, {k: value}) for base, value in product((arrays, ordinary), values)]
        if not kinds[k] and x.size > 1:
            holed = np.where(np.arange(x.size).reshape(x.shape), x, 0)
            mixed = (_noise(x, random) * random.choice(_SIZES[:n], x.shape) for n in (2, 6, 15))
            changes += [(ordinary, {k: value}) for value in (holed, *mixed)]
        for j in range(k):
            if (arrays[j].shape, arrays[j].dtype, kinds[j]) == (x.shape, x.dtype, kinds[k]):
                is_signed = not kinds[k] or (not _is_hermitian(x) and (_norm(x) or [1])[0] == 2)
                changes += [(ordinary, {j: sign * x}) for sign in (1, -1)[: 1 + is_signed]]
    vectors = (k for k, x in enumerate(arrays) if kinds[k] and x.ndim == 1)
    changes.append((ordinary, {k: np.arange(n := arrays[k].size) == k % n for k in vectors}))
    found = (_like(arrays, [new.get(k, x) for k, x in enumerate(base)]) for base, new in changes)
    return list({b"".join(x.tobytes() for x in each): each for each in found}.values())


def extreme_inputs(arrays: Sequence[Array]) -> Iterator[list[Array]]:
    """Yield sizes such as SI units give. A whole function might take too long with them."""
    for scale in (1e-10, 1e10):
        yield _like(arrays, [scale * x for x in next(other_inputs(arrays, 1))])


def batches(arrays: Sequence[Array]) -> Iterator[list[Array]]:
    """Yield inputs with one more axis for each array that is shaped like the first.

    The rows are of one size, and then of sizes far apart.
    """
    count = next(n for n in range(2, 99) if all(n not in x.shape for x in arrays))
    rows = list(other_inputs(arrays, 7 * count))
    for chosen in (rows[:count], rows[::7]):
        columns = zip(*chosen, strict=True)
        yield [np.stack(xs) if xs[0].shape == arrays[0].shape else xs[0] for xs in columns]


def neighbours(arrays: Sequence[Array], zero: float = 0.0) -> Iterator[list[Array]]:
    """Move every entry by a few roundings, and each zero by about ``zero``.

    The first two moves are opposite. There are two more, as those of two entries may cancel.
    """

    def moved(x: Array, side: int, random: np.random.Generator) -> Array:
        step = side * random.uniform(1, 2, x.shape)
        relative = step * random.choice([-4, 4], x.shape) * format_of(x.dtype).eps
        return np.where(x == 0, zero * step, x * (1 + relative))

    for seed, side in ((1, 1), (1, -1), (2, 1), (3, -1)):
        random = np.random.default_rng(seed)
        yield _like(arrays, [x if x.dtype.kind in "iu" else moved(x, side, random) for x in arrays])


def _like(arrays: Sequence[Array], values: Sequence[Any]) -> list[Array]:
    def cast(x: Array, value: Any) -> Array:
        if x.dtype.kind in "iu":
            value = np.clip(np.round(1.0 * value), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        return np.asarray(value).astype(x.dtype)

    return [cast(*pair) for pair in zip(arrays, values, strict=True)]


def _noise(x: Array, random: np.random.Generator) -> Array:
    real, imaginary = random.normal(size=(2, *x.shape))
    return np.asarray(real + 1j * imaginary if x.dtype.kind == "c" else real)


def _adjoint(x: Array) -> Array:
    return x.conj().swapaxes(-1, -2)


def _is_hermitian(x: Array) -> bool:
    is_square = x.ndim > 1 and x.shape[-2] == x.shape[-1] > 1 and x.dtype.kind in "fc"
    return is_square and np.allclose(x, _adjoint(x), 0, 1e-5 * abs(x).max(initial=0))


def _norm(x: Array) -> _Norm | None:
    """Tell how an array holds unit vectors or probabilities, if it does."""
    norms = product((2, 1), (None, -1, 0)) if x.size > 1 else ()
    return next((n for n in norms if np.allclose(_normalised(x, n), x, 1e-5, 0)), None)


def _normalised(x: Array, norm: _Norm) -> Array:
    power, axis = norm
    total = np.sum(abs(x) ** power, axis, keepdims=True) ** (1 / power)
    return np.asarray((x if power == 2 else abs(x)) / total)
