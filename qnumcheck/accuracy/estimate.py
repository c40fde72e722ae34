"""The error of a call that cannot be replayed, estimated from how reruns of it differ.

There are two witnesses: the other rounding modes, and a wider dtype. Either can be blind, as the
first is to most of libm and the second to a fixed dtype. So an estimate may accuse, and never
acquits.

The rounding modes are also blind to other threads, and to all that JAX compiles or calls back. An
error past the tolerance stays ``unchecked``, with a note, where the code may not be to blame:

- the result changes as much when the arguments move by eps, or they cannot be moved;
- it is a zero, and stays so when they move far;
- the program's roundings and 2,000 unseen ones could add up to it, and it is under 1%.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from qnumcheck.accuracy import rounding_modes
from qnumcheck.accuracy.assessment import Assessment
from qnumcheck.accuracy.comparison import Tolerance
from qnumcheck.accuracy.diagnosis import Blame, Diagnosis, Output
from qnumcheck.accuracy.excuses import CONDITION_FACTOR, ZERO_GROWTH
from qnumcheck.accuracy.replay.roundings import longest_chain
from qnumcheck.accuracy.replay.sensitivity import FAR_SIZE
from qnumcheck.accuracy.sizes import gaps, largest, position_of_largest
from qnumcheck.core import progress
from qnumcheck.core.errors import LimitError
from qnumcheck.core.formats import FLOAT32, FLOAT64, Format, format_of, narrowest
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.front_end import Change, FrontEnd
from qnumcheck.program.steps import Program
from qnumcheck.program.types import is_float

#: An estimate makes some twenty calls, so one may take no more than this many seconds.
SECONDS = 5.0
# Directed rounding drifts as n where rounding to nearest errs as √n, so it may overstate this much.
_DRIFT = 100
# Without a wider dtype, the arguments move by this many eps, for the change to stand out of noise.
_LEVER, _LONGEST_MOVE = 256, 2.0**-5
_DRAWS = 6
# So many roundings may add up in code that is not seen. That excuses no relative error past 1%.
_UNSEEN_ROUNDINGS, _MOST_ACCUMULATED = 2000, 0.01

Outputs = dict[str, Array]


@dataclass(frozen=True)
class EstimatedOutput(Output):
    """``exact`` is all NaN. ``scale`` is the largest entry of the best witness."""

    @property
    def digits(self) -> float:
        most = format_of(self.value.dtype).digits
        if self.scale <= self.error:
            return 0.0 if self.error else most
        return min(math.log10(self.scale / self.error), most) if self.error else most

    def cells(self) -> tuple[str, ...]:
        name, value, _, digits, error, *rest = super().cells()
        digits = "not known" if self.verdict == "unchecked" else f"~{digits}"
        return name, value, "not known", digits, f"~{error}" if self.error else "none seen", *rest


@dataclass(frozen=True)
class _Witnessed:
    """How far each entry of an output moved, and how much error that is ``evidence`` of."""

    errors: Array
    evidence: float
    wide: Array | None


class Estimate(Assessment):
    """``reasons`` and ``blame`` say why there is no replay.

    A ``program`` tells how many roundings add up. A call that is too slow raises ``LimitError``.
    """

    def __init__(
        self,
        front_end: FrontEnd,
        arguments: Sequence[Any],
        asked: Tolerance,
        reasons: Sequence[str],
        blame: Sequence[Blame],
        program: Program | None,
    ) -> None:
        self._call = partial(front_end.results, arguments)
        self._asked = asked
        self._roundings = math.inf  # It stays so for a loop that is too long to be counted.
        with suppress(LimitError):
            self._roundings = _UNSEEN_ROUNDINGS + (longest_chain(program, {}) if program else 0)
        self._notes, self._blame = list(reasons), list(blame)
        self._formats: list[Format] = []
        progress.report("estimating")
        self._values = _floats(self._call(self._noted))
        super().__init__(list(self._values.values()))
        start = time.monotonic()
        is_steady = self._repeats()
        self._seconds = time.monotonic() - start
        if self._seconds > SECONDS:
            raise LimitError(f"one call takes over {SECONDS:g} seconds, too long for an estimate")
        self._outputs = list(map(self._judged, self._values)) if is_steady else []
        if not is_steady or (self.verdict == "unstable" and not self._is_confirmed()):
            self._outputs = []
            self._notes = [*reasons, "No estimate either: the result differs from call to call."]
        else:
            self._notes.append(
                "The error is an estimate, from reruns in other rounding modes and a wider dtype. "
                "It can show a fault, and cannot rule one out."
            )

    @property
    def outputs(self) -> list[Output]:
        return self._outputs

    def filled_in(self, blank: Diagnosis) -> Diagnosis:
        return super().filled_in(replace(blank, estimated=True))

    def notes(self) -> Iterator[str]:
        return iter(self._notes)

    def blame(self) -> list[Blame]:
        return self._blame

    def _noted(self, array: Array) -> Array:
        self._formats.append(format_of(array.dtype))
        return array

    def _rerun(self, change: Change | None = None, mode: int | None = None) -> Outputs:
        """Return the outputs that can be compared: none, if the function refuses the change."""
        call: Callable[[], Outputs] = partial(self._call, change)
        if mode is not None:
            call = partial(rounding_modes.rounding, mode, call, 2 + 20 * self._seconds)
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            shapes = {name: value.shape for name, value in self._values.items()}
            return {name: x for name, x in call().items() if x.shape == shapes.get(name)}
        return {}

    def _repeats(self) -> bool:
        again = self._rerun()
        return all(not gaps(x, again.get(name, np.nan)).any() for name, x in self._values.items())

    def _is_confirmed(self) -> bool:
        """Tell whether a second look shows the same, as it would not for a random function."""
        first, second = self._witnessed, self._witnesses()
        is_same = all(np.array_equal(first[name].errors, second[name].errors) for name in first)
        return is_same and self._repeats() and self._repeats()

    @cached_property
    def _witnessed(self) -> dict[str, _Witnessed]:
        return self._witnesses()

    def _witnesses(self) -> dict[str, _Witnessed]:
        modes = rounding_modes.DIRECTED
        directed = [self._rerun(mode=mode) for mode in modes]
        wide = self._rerun(_widened) if self._formats else {}
        shaken = self._rerun(_widened, modes[0]) if wide and modes else wide
        found = {}
        for name, value in self._values.items():
            errors = gaps(value, wide.get(name, value))
            # Where the wider run is itself much steadier, it is the better witness.
            if gaps(wide.get(name, 0), shaken.get(name, 0)).max() < errors.max() / 10 < np.inf:
                found[name] = _Witnessed(errors, float(errors.max()), wide[name])
                continue
            others = [run.get(name, value) for run in directed] or [value]
            errors = np.max([gaps(value, other) for other in others], axis=0)
            errors = np.where(np.isfinite(errors), errors, 0)
            # The drifts of rounding up and of rounding down cancel in their mean.
            undrifted = largest(gaps(value, np.mean(others[:2], axis=0)))
            found[name] = _Witnessed(errors, max(undrifted, largest(errors) / _DRIFT), None)
        return found

    def _judged(self, name: str) -> Output:
        value, seen = self._values[name], self._witnessed[name]
        held_in = narrowest([format_of(value.dtype), *self._formats])
        errors = np.where(np.isfinite(value), seen.errors, np.inf)
        scale = largest(gaps(value if seen.wide is None else seen.wide, 0))
        rtol = held_in.tolerance if self._asked.rtol is None else self._asked.rtol
        output = EstimatedOutput(
            name=name,
            verdict="unchecked",
            value=value,
            exact=np.full(value.shape, np.nan),
            error=float(errors.max()),
            index=position_of_largest(errors),
            scale=scale,
            tolerance=self._asked.atol + rtol * scale,
        )
        if not np.isfinite(value).all():
            return replace(output, verdict="non-finite")
        if output.error <= output.tolerance:
            return output
        if excuse := self._excuse(output, seen, held_in):
            self._notes.append(f"{name} is past its tolerance, but {excuse}.")
            return output
        return replace(output, verdict="unstable")

    def _excuse(self, output: Output, seen: _Witnessed, held_in: Format) -> str | None:
        accumulated = min(self._roundings * held_in.eps, _MOST_ACCUMULATED)
        ordinary = max(accumulated, CONDITION_FACTOR * held_in.eps) * output.scale
        if seen.evidence <= max(output.tolerance, ordinary):
            return "ordinary rounding may have added up to that"
        is_wide = seen.wide is not None
        base, finish = (seen.wide, _widened) if is_wide else (output.value, np.asarray)
        share = held_in.eps if is_wide else min(_LEVER * held_in.eps, _LONGEST_MOVE)
        runs = (self._moved(share, draw, finish).get(output.name) for draw in range(_DRAWS))
        changes = [largest(gaps(base, run)) for run in runs if run is not None]
        if not (self._formats and changes):
            return "the arguments could not be moved, to see whether the problem is to blame"
        # Rounded constants may leave more of a zero than the error, but it is then small beside 1.
        residue = min(ZERO_GROWTH * output.error, held_in.tolerance)
        is_zero = output.scale <= max(output.error / 2, residue)
        if is_zero and self._far_size(output.name) <= ZERO_GROWTH * output.error:
            return "it seems to be a zero, which has no digits to lose"
        # A change as large as the result has stopped growing with the move.
        is_saturated = not is_wide and max(changes) > output.scale / 10 > 0
        if is_saturated or CONDITION_FACTOR * max(changes) * held_in.eps / share >= seen.evidence:
            return "the problem itself seems to be this sensitive"
        return None

    def _moved(self, share: float, draw: int, finish: Change) -> Outputs:
        """Move each part of each argument by a share. First all grow, then every other entry."""
        random, start = np.random.default_rng([abs(self._asked.seed), draw]), 1

        def change(array: Array) -> Array:
            nonlocal start
            array, signs = finish(array), random.choice([-1.0, 1.0], (2, *array.shape))
            if draw < 2:
                signs[:] = (-1) ** (draw * (start + np.arange(array.size).reshape(array.shape)))
            start += array.size
            shift = array.real * signs[0] + 1j * array.imag * signs[1]
            shift = shift if array.dtype.kind == "c" else shift.real
            return np.asarray(array + share * shift).astype(array.dtype)

        return self._rerun(change)

    def _far_size(self, name: str) -> float:
        """Return the size of an output once the arguments are neither small nor alike."""
        random = np.random.default_rng(abs(self._asked.seed))

        def change(array: Array) -> Array:
            grown = np.sign(array) * np.maximum(abs(array), FAR_SIZE)
            return np.array(grown * random.uniform(0.9, 1, array.shape), array.dtype)

        return largest(gaps(self._rerun(change).get(name, 0), 0))


def _floats(outputs: Outputs) -> Outputs:
    return {name: value for name, value in outputs.items() if is_float(value) and value.size}


def _widened(array: Array) -> Array:
    wider = {FLOAT64: np.longdouble, FLOAT32: np.float64}.get(format_of(array.dtype), np.float32)
    return array.astype(np.promote_types(wider, np.complex64) if array.dtype.kind == "c" else wider)
