"""Angles, with many of those that break real code."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from hypothesis import strategies as st
from numpy.typing import DTypeLike

from qnumcheck.core import arguments
from qnumcheck.core.formats import FLOAT32, FLOAT64, FORMATS, Format
from qnumcheck.dtypes import complex_dtype
from qnumcheck.strategies.choices import Choices, Drawn, log_uniform

ORDINARY_LIMIT = 2 * math.pi
_LARGEST = 1e15


@dataclass(frozen=True)
class Angles:
    """A mix of kinds of angle, for a dtype (``None`` for either) and up to a size."""

    kinds: tuple[str, ...]
    dtype: str | None
    largest: float = _LARGEST

    def choose(self, choices: Choices) -> float:
        return _KINDS[choices.pick(self.kinds)](choices, self) * choices.pick((1, -1))

    def format(self, choices: Choices) -> Format:
        return FORMATS[self.dtype] if self.dtype else choices.pick((FLOAT32, FLOAT64))


def angles(
    *, kinds: Iterable[str] | None = None, dtype: DTypeLike | None = None
) -> st.SearchStrategy[float]:
    """Generate finite angles: ``ordinary``, ``tiny``, ``special`` (near k·π/2) and ``large``.

    ``dtype`` says whose eps and ULPs are meant; left out, both precisions take turns.
    """
    mix = Angles(chosen("kind of angle", kinds, _KINDS), optional_dtype(dtype))
    return _angles(mix)


def chosen(noun: str, given: Iterable[str] | None, known: Collection[str]) -> tuple[str, ...]:
    """Check a user's choice of names. ``None`` chooses all."""
    return tuple(known) if given is None else arguments.choices(noun, given, known)


def optional_dtype(dtype: DTypeLike | None) -> str | None:
    return None if dtype is None else complex_dtype(dtype)


@st.composite
def _angles(draw: st.DrawFn, mix: Angles) -> float:
    return mix.choose(Drawn(draw))


def _ordinary(choices: Choices, mix: Angles) -> float:
    # Whole halves first, so that it shrinks to 0, 0.5, 1 and so on.
    return choices.pick(range(12)) / 2 + choices.fraction() / 2


def _tiny(choices: Choices, mix: Angles) -> float:
    # Half lie just above eps, where skipping one costs more than rounding does. Spread evenly
    # over all exponents, they would seldom expose a simulator that skips small angles.
    real = mix.format(choices)
    eps, subnormal = real.eps, real.tiny * real.eps
    ranges = [*[(1000 * eps, eps)] * 3, (1e-3, eps), (eps, subnormal), (real.tiny, subnormal)]
    return log_uniform(choices, *choices.pick(ranges))


def _special(choices: Choices, mix: Angles) -> float:
    multiple = choices.pick((1, 2, 3, 4, 5, 6, 7, 8)) * math.pi / 2
    ulps = choices.pick((0, 1, -1, 2, -2, 3, -3))
    return multiple + ulps * math.ldexp(mix.format(choices).eps, math.floor(math.log2(multiple)))


def _large(choices: Choices, mix: Angles) -> float:
    if mix.largest <= 2 * ORDINARY_LIMIT:
        return _ordinary(choices, mix)
    return log_uniform(choices, 2 * ORDINARY_LIMIT, min(mix.largest, _LARGEST))


_KINDS: dict[str, Callable[[Choices, Angles], float]] = {
    "ordinary": _ordinary,
    "tiny": _tiny,
    "special": _special,
    "large": _large,
}
ANGLE_KINDS = tuple(_KINDS)
