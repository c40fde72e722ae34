"""Keeps account of which step takes which digit, and why."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from qnumcheck.accuracy.blame import causes, provenance
from qnumcheck.accuracy.blame.causes import Incident
from qnumcheck.accuracy.sizes import as_doubles
from qnumcheck.core.hazards import Cause
from qnumcheck.exact.engine import Array
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float
from qnumcheck.targets import Target


@dataclass(frozen=True)
class Pair:
    """A value as JAX computed it and as it should be.

    ``source`` is the step that computed it, and ``maker`` names the function that it is a value of.
    """

    native: Any
    exact: Any
    origin: Array
    maker: str = ""
    source: Step | None = None


@dataclass(frozen=True)
class Site:
    """A step and one way in which it loses digits."""

    step: Step
    cause: Cause


class LossSites:
    """``sites`` are numbered from 1 in provenance. ``contributors`` feed a site's loss."""

    def __init__(self, target: Target) -> None:
        self.sites: list[Site] = []
        self.contributors: dict[Site, dict[Site, None]] = defaultdict(dict)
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
        """Bring a result's inherited provenance up to date, charging the step for each new level.

        Where the step's error ``is_own``, it outweighs the operands' and owns every level.
        """
        origin, native = result.origin, as_doubles(result.native)
        level = provenance.levels(native, error, size)
        is_finite, was_finite = level <= provenance.ALL_LOST, origin["level"] <= provenance.ALL_LOST
        is_own = is_own & (is_finite | was_finite)
        start = np.where(is_own, 0, origin["level"])
        climbs = level > start
        for group in (
            climbs & is_finite & is_own,
            climbs & is_finite & ~is_own,
            climbs & ~is_finite,
        ):
            if not group.any():
                continue
            at = np.unravel_index(np.where(group, 2 * level - start, 0).argmax(), group.shape)
            incident = Incident(
                step=step,
                target=self._target,
                is_own=bool(is_own[at]),
                was_finite=bool(was_finite[at]),
                native=native[at],
                ideal=ideal[at],
                operands=[_entry(x.native, at, group.shape) for x in operands],
                makers=[x.maker for x in operands],
                terms=origin["terms"][at],
                wraps=not is_float(result.native) and bool(result.native[at] != ideal[at]),
                gain=error[at] / size[at] * origin["size"][at] / origin["error"][at],
            )
            owners = group[..., None] & (np.arange(provenance.NAN) >= start[..., None])
            origin["owners"][owners] = self._charge(incident, operands)
        origin["size"], origin["error"], origin["level"] = size, error, level
        maker = causes.maker(step, [x.maker for x in operands])
        return Pair(result.native, result.exact, origin, maker, step)

    def begin(self, given: Pair, reader: Step, cause: Cause) -> Pair:
        """Charge what is wrong with an argument or a constant to the first step that reads it."""
        given.origin["owners"] = self._number(Site(reader, cause))
        return given

    def _charge(self, incident: Incident, operands: list[Pair]) -> int:
        site = Site(incident.step, causes.of(incident))
        self.contributors[site] |= dict.fromkeys(self._contributors(site, operands))
        return self._number(site)

    def _number(self, site: Site) -> int:
        if site not in self._numbers:
            self.sites.append(site)
            self._numbers[site] = len(self.sites)
        return self._numbers[site]

    def _contributors(self, site: Site, operands: list[Pair]) -> list[Site]:
        if site.cause == causes.ADDING_UP:
            worst = (x.origin.flat[x.origin["error"].argmax()] for x in operands if x.origin.size)
            origins = (entry["owners"][0] for entry in worst if entry["error"])
            return [self.sites[origin - 1] for origin in origins if origin]
        # JAX puts the sum of two derivatives on the line of only one of them.
        if site.step.name == "add_any" and site.cause.cause == causes.CANCELLATION:
            return [Site(x.source, causes.OPPOSED_SLOPES) for x in operands if x.source]
        return []


def _entry(operand: Any, at: tuple[Any, ...], shape: tuple[int, ...]) -> Any:
    """Return the entry of an operand that an elementwise step reads for one of its result."""
    if operand.ndim not in (0, len(shape)) or not (is_float(operand) and operand.size):
        return np.nan
    return as_doubles(
        operand[*(i % size for i, size in zip(at, operand.shape, strict=False)), ...]
    )[()]
