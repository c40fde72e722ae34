"""Finds the true derivative: entry by entry if that is cheap, and else along random directions.

A direction tests what is claimed for all its entries at once. Where it disagrees, the entries are
halved until those at fault are few enough to measure.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np

from qnumcheck.accuracy.gradient.differences import Differences, Slopes
from qnumcheck.core import progress
from qnumcheck.exact.engine import Array

#: The work that may go into measuring every entry, and into looking for those that disagree.
_WORK_FOR_ALL, _WORK_FOR_FAULTS = 1e8, 3e8
DIRECTIONS = 2
# The share of its tolerance by which each entry may be off, in a direction that agrees.
_SLACK = 1 / 50

Column = tuple[int, ...]


class Survey:
    """Each entry of ``truth`` is ``measured``, a ``confirmed`` claim, or NaN. So is one that does
    not exist. ``slopes`` holds the measurements, by the coordinates that they go by.
    """

    def __init__(
        self, differences: Differences, claimed: Array, tolerances: Array, rtol: float, seed: int
    ) -> None:
        self._differences, self._claimed, self._tolerances = differences, claimed, tolerances
        self._rtol, self._random = rtol, np.random.default_rng([abs(seed), 1])
        self.truth, self.doubt = np.full(claimed.shape, np.nan), np.zeros(claimed.shape)
        self.measured, self.confirmed = np.zeros((2, *claimed.shape), bool)
        self.slopes: dict[Column, Slopes] = {}
        whole = [range(count) for count in claimed.shape[1:]]
        if self._cost(whole) <= _WORK_FOR_ALL:
            self._measure(whole)
        else:
            self._search(whole)

    def unit(self, coordinate: int) -> Array:
        return np.eye(1, self._claimed.shape[-1], coordinate).ravel()

    def _cost(self, group: Sequence[range]) -> float:
        return prod(map(len, group)) * self._differences.cost

    def _search(self, group: Sequence[range]) -> None:
        left = _WORK_FOR_FAULTS - self._differences.spent
        if left < 0 and self.slopes:
            return
        if all(self._agrees(group) for _ in range(DIRECTIONS)):
            entries = _entries(group)
            self.truth[entries], self.confirmed[entries] = self._claimed[entries], True
        elif self._cost(group) <= max(left, self._differences.cost):
            self._measure(group)
        else:
            axis, longest = max(enumerate(group), key=lambda pair: len(pair[1]))
            for half in longest[: len(longest) // 2], longest[len(longest) // 2 :]:
                self._search([*group[:axis], half, *group[axis + 1 :]])

    def _measure(self, group: Sequence[range]) -> None:
        for column in product(*group):
            progress.heading(f"derivative {len(self.slopes) + 1}: ")
            if (key := tuple(sorted(column))) not in self.slopes:
                self.slopes[key] = self._differences.along(list(map(self.unit, key)))
            slopes = self.slopes[key]
            entries: Any = (slice(None), *column)
            self.truth[entries], self.doubt[entries] = slopes.value(self._rtol), slopes.doubt
            self.measured[entries] = True

    def _agrees(self, group: Sequence[range]) -> bool:
        claimed, tolerances = self._claimed[_entries(group)], self._tolerances[_entries(group)]
        if not np.isfinite(claimed).all():
            return False
        directions, shares = [], []
        for axis, span in enumerate(group, 1):
            # Each array has its own tolerance, and a large one must not drown a small one.
            finest = np.moveaxis(tolerances, axis, 0).reshape(len(span), -1)
            finest = finest.min(1, where=finest > 0, initial=np.inf)
            sizes = np.where(np.isfinite(finest), finest.min() / finest, 1) ** (1 / len(group))
            drawn = self._random.uniform(0.5, 1, len(span))
            shares.append(sizes * (drawn * self._random.choice([-1, 1], len(span))))
            directions.append(np.zeros(self._claimed.shape[axis]))
            directions[-1][span.start : span.stop] = shares[-1]
        weights, rows = reduce(np.multiply.outer, shares).ravel(), (len(claimed), -1)
        slack = _SLACK * np.hypot.reduce(tolerances.reshape(rows) * weights, 1, initial=0)
        return self._differences.confirm(directions, claimed.reshape(rows) @ weights, slack)


def _entries(group: Sequence[range]) -> tuple[slice, ...]:
    return slice(None), *(slice(span.start, span.stop) for span in group)
