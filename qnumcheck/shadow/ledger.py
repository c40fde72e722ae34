"""Keeps account of which step takes which digit, and why."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from qnumcheck.exact.floating import Array
from qnumcheck.shadow import causes, trails
from qnumcheck.shadow.causes import Cause, Incident
from qnumcheck.shadow.dtypes import is_float
from qnumcheck.shadow.program import Step
from qnumcheck.targets import Target


@dataclass(frozen=True)
class Pair:
    """A value as JAX computed it and as it should be.

    ``source`` is the step that computed it, and ``maker`` names the function that it is a value of.
    """

    native: Any
    exact: Any
    trail: Array
    maker: str = ""
    source: Step | None = None


@dataclass(frozen=True)
class Site:
    """A step and one way in which it loses digits."""

    step: Step
    cause: Cause


class Ledger:
    """``sites`` are numbered from 1, as trails know them. ``accomplices`` feed a site's loss."""

    def __init__(self, target: Target) -> None:
        self.sites: list[Site] = []
        self.accomplices: dict[Site, dict[Site, None]] = defaultdict(dict)
        self._numbers: dict[Site, int] = {}
        self._target = target

    def record(
        self,
        step: Step,
        operands: list[Pair],
        result: Pair,
        *,
        size: Array,
        error: Array,
        is_own: Array,
        ideal: Array,
    ) -> Pair:
        """Bring a result's inherited trail up to date, charging the step for each rung climbed.

        Where the step's error ``is_own``, it outweighs the operands' and takes every rung.
        """
        trail, native = result.trail, as_doubles(result.native)
        height = trails.heights(native, error, size)
        is_finite, was_finite = height <= trails.ALL_LOST, trail["height"] <= trails.ALL_LOST
        is_own = is_own & (is_finite | was_finite)
        start = np.where(is_own, 0, trail["height"])
        climbs = height > start
        for group in (
            climbs & is_finite & is_own,
            climbs & is_finite & ~is_own,
            climbs & ~is_finite,
        ):
            if not group.any():
                continue
            at = np.unravel_index(np.where(group, 2 * height - start, 0).argmax(), group.shape)
            incident = Incident(
                step=step,
                target=self._target,
                is_own=bool(is_own[at]),
                was_finite=bool(was_finite[at]),
                native=native[at],
                ideal=ideal[at],
                operands=[_entry(x.native, at, group.shape) for x in operands],
                makers=[x.maker for x in operands],
                terms=trail["terms"][at],
                gain=error[at] / size[at] * trail["size"][at] / trail["error"][at],
            )
            rungs = group[..., None] & (np.arange(trails.NAN) >= start[..., None])
            trail["rungs"][rungs] = self._charge(incident, operands)
        trail["size"], trail["error"], trail["height"] = size, error, height
        maker = causes.maker(step, [x.maker for x in operands])
        return Pair(result.native, result.exact, trail, maker, step)

    def _charge(self, incident: Incident, operands: list[Pair]) -> int:
        site = Site(incident.step, causes.of(incident))
        if site not in self._numbers:
            self.sites.append(site)
            self._numbers[site] = len(self.sites)
        self.accomplices[site] |= dict.fromkeys(self._accomplices(site, operands))
        return self._numbers[site]

    def _accomplices(self, site: Site, operands: list[Pair]) -> list[Site]:
        if site.cause == causes.ADDING_UP:
            worst = (x.trail.flat[x.trail["error"].argmax()] for x in operands if x.trail.size)
            origins = (entry["rungs"][0] for entry in worst if entry["error"])
            return [self.sites[origin - 1] for origin in origins if origin]
        # JAX puts the sum of two derivatives on the line of only one of them.
        if site.step.name == "add_any" and site.cause == causes.CANCELLATION:
            return [Site(x.source, causes.OPPOSED_SLOPES) for x in operands if x.source]
        return []


def as_doubles(array: Any) -> Array:
    """Return floating-point entries as float64 or complex128, and a 0 for each of any other."""
    if is_float(array):
        return np.asarray(array, complex if array.dtype.kind == "c" else float)
    return np.zeros(array.shape)


def _entry(operand: Any, at: tuple[Any, ...], shape: tuple[int, ...]) -> Any:
    """Return the entry of an operand that an elementwise step reads for one of its result."""
    if operand.ndim not in (0, len(shape)) or not (is_float(operand) and operand.size):
        return np.nan
    return as_doubles(
        operand[*(i % size for i, size in zip(at, operand.shape, strict=False)), ...]
    )[()]
