"""A recipe's choices: made by Hypothesis, so that they shrink, or by a seed, so that they scale.

Hypothesis draws a few hundred values for an example at most, so long runs of gates come from a
drawn seed. No wide ``integers`` or ``floats`` are drawn: Hypothesis mixes constants from whatever
modules are loaded into those, and the same seed would then give different examples.
"""

import random
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

from hypothesis import strategies as st

Item = TypeVar("Item")

_FRACTIONS = st.binary(min_size=7, max_size=7).map(lambda raw: (int.from_bytes(raw) >> 3) / 2**53)


class Choices(Protocol):
    def fraction(self) -> float:
        """Choose a number from [0, 1)."""

    def pick(self, options: Sequence[Item]) -> Item:
        """Choose one of the options. Earlier ones are simpler."""


class Drawn:
    """Choices that Hypothesis makes and can shrink."""

    def __init__(self, draw: st.DrawFn) -> None:
        self.draw = draw

    def fraction(self) -> float:
        return self.draw(_FRACTIONS)

    def pick(self, options: Sequence[Item]) -> Item:
        return options[self.draw(st.integers(0, len(options) - 1))]


class Seeded:
    """Any number of choices that follow from one seed."""

    def __init__(self, seed: float) -> None:
        self._random = random.Random(repr(seed))

    def fraction(self) -> float:
        return self._random.random()

    def pick(self, options: Sequence[Item]) -> Item:
        return self._random.choice(options)

    def shuffled(self, items: Iterable[Item]) -> list[Item]:
        return sorted(items, key=lambda _: self.fraction())


def log_uniform(choices: Choices, low: float, high: float) -> float:
    """Choose evenly among the exponents from ``low`` to ``high``. It shrinks towards ``low``."""
    fraction = choices.fraction()
    return float(low ** (1 - fraction) * high**fraction)


def count_up_to(choices: Choices, most: int) -> int:
    """Choose from 1 to ``most``, evenly in the exponent but for a fair share of ``most`` itself."""
    return min(int(log_uniform(choices, 1, (most + 1) ** 1.06)), most)
