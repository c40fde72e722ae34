"""Finds the lines to blame for a call's wrong outputs, and tests each accusation.

A large error can drop out later, as one in a global phase does, and it can hide a smaller one.
So the lockstep is run again with the chief suspect's results taken as right. What then leaves the
output's error was that line's doing, and what remains has another cause.

The second run is left out for a non-finite result, and past 2e8 units of work.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qnumcheck.accuracy.blame import lines, provenance
from qnumcheck.accuracy.blame.lines import Line
from qnumcheck.accuracy.blame.lockstep import Lockstep
from qnumcheck.accuracy.blame.loss_sites import LossSites, Pair, Site
from qnumcheck.accuracy.diagnosis import Blame, Output
from qnumcheck.accuracy.replay.call import CheckedCall, Replayed
from qnumcheck.accuracy.sizes import distances, largest
from qnumcheck.core import progress
from qnumcheck.core.formats import format_of
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives import move_of
from qnumcheck.program.types import is_float
from qnumcheck.targets import Target

_MOST_ROUNDS = 3
# A line is cleared if it accounts for less than this share of an error, and less than a tolerance.
_SHARE = 0.1
# Past this much work, the first lockstep's word is taken.
_MOST_WORK = 2e8

Failing = Mapping[int, Output]


@dataclass(frozen=True)
class _LockstepRun:
    losses: LossSites
    outputs: list[Pair]


class Attribution:
    """``engine`` serves the lockstep runs, and ``eps`` is the error that costs no digit."""

    def __init__(
        self, call: CheckedCall, exact: Replayed, engine: Engine, target: Target, eps: float
    ) -> None:
        self._call = call
        self._exact = exact
        self._engine = engine
        self._target = target
        self._eps = eps

    def terms(self, place: int) -> float:
        """Return the largest term that was summed into an output."""
        return largest(self._first.outputs[place].origin["terms"])

    def worst_entry(self, place: int) -> Array:
        """Mark the entry of an output that errs most when it is computed step by step."""
        errors = self._first.outputs[place].origin["error"]
        return np.asarray(np.arange(errors.size).reshape(errors.shape) == errors.argmax())

    def digits(self, place: int, entries: Array, counts: Callable[[Site], bool]) -> Array:
        """Return the digits that the marked entries of an output have lost at some sites."""
        origin, sites = self._first.outputs[place].origin[entries], self._first.losses.sites
        eps = format_of(self._call.capture.results[place].dtype).eps
        levels = np.arange(provenance.level_of(max(eps, self._eps)), provenance.ALL_LOST)
        is_counted = np.array([False, *map(counts, sites)])[origin["owners"][:, levels]]
        return np.asarray((is_counted & (levels < origin["level"][:, None])).sum(1))

    def blame(self, failing: Failing) -> list[Blame]:
        """Return the lines behind some outputs, given by their places, the worst first."""
        rounds = [self.undersquared_expm(failing), *self._confirmed(failing)]
        # Each round's chief suspect comes before the lesser ones of the round before.
        ranked = {
            (rank + 1.5 * turn, turn): suspect
            for turn, suspects in enumerate(filter(None, rounds))
            for rank, suspect in enumerate(suspects)
        }
        found = [ranked[key] for key in sorted(ranked)]
        found = found or self._suspects(self._first, failing, lenient=True)
        return lines.distinct(found) or self._unexplained(next(iter(failing)))

    @cached_property
    def _first(self) -> _LockstepRun:
        return self._lockstep(set())

    def _lockstep(self, excused: set[Line]) -> _LockstepRun:
        call, losses = self._call, LossSites(self._target)
        progress.report("finding the lines to blame", 0, call.work.steps)
        steps = call.capture.program.walk() if excused else ()
        lockstep = Lockstep(
            call.capture,
            call.new_replay(self._engine, extra_squarings=False),
            losses,
            call.inputs.constants,
            excused={step for step in steps if lines.line_of(step) in excused},
        )
        arguments = [
            lockstep.given(x, call.inputs.arguments.get(i)) for i, x in enumerate(call.arguments)
        ]
        return _LockstepRun(losses, lockstep.run(call.capture.program, arguments))

    def _confirmed(self, failing: Failing) -> Iterator[list[Blame]]:
        is_finite = all(np.isfinite(output.error) for output in failing.values())
        can_test = is_finite and self._call.cost(self._engine.bits) <= _MOST_WORK
        before, excused = self._first, set[Line]()
        for turn in range(_MOST_ROUNDS):
            suspects = self._suspects(before, failing, lenient=not turn)
            if not suspects:
                return
            excused.add(lines.blamed(suspects[0]))
            if not can_test or excused >= self._computing_lines:
                yield suspects
                return
            after = self._lockstep(excused)
            if any(
                self._gap(output, before.outputs[place].exact, after.outputs[place].exact)
                >= min(_SHARE * output.error, max(output.tolerance, _SHARE**2 * output.error))
                for place, output in failing.items()
            ):
                yield suspects
            before = after

    @cached_property
    def _computing_lines(self) -> set[Line]:
        steps = self._call.capture.program.walk()
        return {lines.line_of(step) for step in steps if not (step.bodies or move_of(step))}

    def _suspects(self, run: _LockstepRun, failing: Failing, *, lenient: bool) -> list[Blame]:
        """Read the provenance of the wrong entries.

        Step by step, JAX does not round exactly as it did in the run that was judged, so a
        ``lenient`` reading also takes entries that come somewhat short of that error.
        """
        wrong = []
        for place, output in failing.items():
            origin, least = run.outputs[place].origin, output.tolerance
            if lenient and is_float(output.value):
                least = np.clip(least, _SHARE**2 * output.error, _SHARE * output.error)
            is_fatal = origin["level"] > provenance.ALL_LOST
            is_wrong = (origin["error"] >= least) & (True if output.lost is None else output.lost)
            wrong.append(origin[is_fatal if is_fatal.any() else is_wrong])
            wrong[-1]["error"] /= output.tolerance or 1
        return lines.assign(np.concatenate(wrong), run.losses, self._eps)

    def undersquared_expm(self, failing: Failing) -> list[Blame]:
        """Blame a differentiated ``expm``, which the lockstep leaves with its approximation."""
        for place, output in failing.items() if self._exact.undersquared_expm else ():
            gap = self._gap(output, self._exact.outputs[place], self._first.outputs[place].exact)
            if gap >= _SHARE * output.error:
                digits = np.log10(np.clip(gap / (output.scale or 1) / self._eps, 1, 1 / self._eps))
                return [
                    lines.for_expm(step, float(digits)) for step in self._exact.undersquared_expm
                ]
        return []

    def _gap(self, output: Output, a: Any, b: Any) -> float:
        if not is_float(output.value):
            return 0.0 if np.array_equal(a, b) else np.inf
        gaps = distances(self._exact.engine, a, b)
        return float(gaps.max(initial=0, where=True if output.lost is None else output.lost))

    def _unexplained(self, place: int) -> list[Blame]:
        """Name the step behind an output that no step is seen to have harmed."""
        program = self._call.capture.program
        hazard = "fused-arithmetic"
        cause = "the compiler rearranged arithmetic that is accurate as written"
        if (self._first.outputs[place].origin["level"] > provenance.ALL_LOST).any():
            hazard, cause = "out-of-range", "an infinity or NaN among the arguments or constants"
        makers = (step for step in program.steps if program.outputs[place] in step.outputs)
        return [lines.at(step, cause, hazard) for step in makers]
