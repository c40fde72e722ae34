"""The other inputs on which a candidate is tried, and what counts as worse there."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from qnumcheck.core.formats import format_of
from qnumcheck.exact.engine import Array

#: An error is worse if it is over ``SLACK`` times the old one and over ``FLOOR`` times eps.
SLACK, FLOOR = 4, 32
# Formulas are often singular at these values, which each have a turn of their own.
_EDGES = {5: 0, 9: 1, 13: -1}
_SIZES = (0.7, 3.0, 1e-2, 40.0, 0.2, 1e-4, 1.5, 1e3, 0.45, 1e-7, 10.0, 1e5, 0.06, 120.0, 0.95)


def other_inputs(
    arrays: Sequence[Array], count: int, *, alike: bool = False
) -> Iterator[list[Array]]:
    """Yield seeded values of both signs and many sizes, in the arrays' shapes and dtypes.

    Matrices are turned, so that a Hermitian one stays so. With ``alike`` they keep their
    eigenvalues too, and unit vectors and probabilities stay normalised.
    """
    random = np.random.default_rng(0)

    def noise(x: Array) -> Array:
        real, imaginary = random.normal(size=(2, *x.shape))
        return np.asarray(real + 1j * imaginary if x.dtype.kind == "c" else real)

    def moved(x: Array, turn: int, is_first: bool) -> Array:
        if x.dtype.kind in "iu":
            return np.asarray((x, x + 1, x, 0 * x + 2, 0 * x, x, 0 * x + 1)[turn % 7])
        is_regular = turn < 2 * len(_SIZES) and (is_first or turn % 4 < 2)
        scale = _SIZES[turn // 2] if is_regular else random.choice(_SIZES)
        sign = (-1) ** turn if is_first else random.choice([1, 1, -1])
        if x.ndim == 2 and x.shape[0] == x.shape[1] > 1 and np.allclose(x, x.conj().T):
            basis = np.linalg.qr(noise(x))[0]
            turned = basis @ x @ basis.conj().T
            return np.asarray((turned + turned.conj().T) / 2 * (1 if alike else sign * scale))
        if alike and x.size > 1 and np.isclose(np.linalg.norm(x), 1):
            return np.asarray((vector := noise(x)) / np.linalg.norm(vector))
        if alike and x.size > 1 and np.isclose(x.sum(), 1):
            return np.asarray((weights := abs(noise(x))) / weights.sum())
        if turn in _EDGES and is_first:
            return np.full_like(x, _EDGES[turn])
        if turn % 7 == 6 and not is_first:
            return x
        spread = noise(x) if x.dtype.kind == "c" or (x.size > 1 and turn % 3 == 2) else 1
        value = sign * scale * spread * random.uniform(0.6, 1.1, x.shape)
        # A power of a negative number exists only for a whole exponent.
        return np.asarray(np.round(value) if turn % 5 == 3 and not is_first else value)

    for turn in range(count):
        yield [moved(x, turn, not k).astype(x.dtype) for k, x in enumerate(arrays)]


def at_edges(arrays: Sequence[Array]) -> Iterator[list[Array]]:
    """Yield the arrays as they are, and with each single number in turn at 0, 1 and -1."""
    yield list(arrays)
    for k, edge in product(range(len(arrays)), _EDGES.values()):
        if not arrays[k].ndim:
            yield [*arrays[:k], np.full_like(arrays[k], edge), *arrays[k + 1 :]]


def batch(arrays: Sequence[Array]) -> list[Array]:
    """Return ordinary inputs, with one more axis for each array that is shaped like the first."""
    count = next(n for n in range(2, 99) if all(n not in x.shape for x in arrays))
    others = zip(*other_inputs(arrays, count), strict=True)
    return [np.stack(xs) if xs[0].shape == arrays[0].shape else xs[0] for xs in others]


def nudged(arrays: Sequence[Array], side: int = 1, zero: float = 0.0) -> list[Array]:
    """Move every entry by a few roundings, and each zero by about ``zero``."""
    random = np.random.default_rng(1)
    found = []
    for x in arrays:
        if x.dtype.kind in "iu":
            found.append(x)
            continue
        step = side * random.uniform(1, 2, x.shape)
        relative = step * random.choice([-4, 4], x.shape) * format_of(x.dtype).eps
        found.append(np.where(x == 0, zero * step, x * (1 + relative)).astype(x.dtype))
    return found
