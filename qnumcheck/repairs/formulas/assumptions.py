"""What a formula needs of its atoms, beyond what its trials with real, finite numbers show."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import numpy as np

from qnumcheck.core.wording import listed
from qnumcheck.exact.engine import Array
from qnumcheck.repairs.formulas.terms import Formula
from qnumcheck.repairs.formulas.values import UNFIT, Point

# A real number is moved just off its axis, and across the cuts of roots and logarithms.
_COMPLEX = (0.3 + 0.05j, 2 + 0.05j, -2 + 1j, 0.3 + 7j)
_HUGE = 1e30


def assumptions(old: Formula, new: Formula, point: Point) -> Iterator[str]:
    """Say what must hold for a new formula to equal the old one."""
    random = np.random.default_rng(0)
    floats = [x for x, value in point.values.items() if value.dtype.kind == "f"]
    plain = {x: random.uniform(0.5, 1, point.values[x].shape) for x in floats}

    def at(atom: Formula, value: Array, scale: float = 1) -> Point:
        others = {x: scale * each for x, each in plain.items()}
        return Point({**point.values, **others, atom: value}, float)

    def differs(moved: Point) -> bool:
        with suppress(*UNFIT):
            right = moved.precise(old).astype(complex)
            try:
                value = moved.precise(new).astype(complex)
            except UNFIT:
                return True
            return bool(np.isfinite(right).all()) and not _is_close(value, right)
        return False

    def is_lost(atom: Formula, sign: int) -> bool:
        """An infinite time or energy is common, and the old formula may take it to its limit."""
        there, near = (at(atom, sign * x * plain[atom]) for x in (np.inf, _HUGE))
        limit = there.rounded(old)
        is_right = np.isfinite(limit).all() and _is_close(near.rounded(new), limit, 1e-9)
        return bool(is_right) and not _is_close(there.rounded(new), limit, 1e-9)

    real = [x for x, z in product(floats, _COMPLEX) if differs(at(x, z * plain[x], abs(z.real)))]
    finite = [x for x, sign in product(floats, (1, -1)) if is_lost(x, sign)]
    for quality, found in (("real", real), ("finite", finite)):
        if found:
            verb = "are" if len(set(found)) > 1 else "is"
            yield f"{listed(x[1] for x in found)} {verb} {quality}"
    arrays = [x for x in floats if plain[x].ndim]
    if len(arrays) > 1 and any(differs(at(x, np.stack([plain[x], plain[x] / 2]))) for x in arrays):
        yield f"{listed(x[1] for x in arrays)} keep their shapes"


def _is_close(value: Array, right: Array, atol: float = 0) -> bool:
    return value.shape == right.shape and np.allclose(value, right, 1e-5, atol)
