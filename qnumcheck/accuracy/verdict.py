"""Judges one call: its outputs against the exact ones, and then why they differ."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from qnumcheck import primitives
from qnumcheck.accuracy import notes
from qnumcheck.accuracy.assessment import Assessment
from qnumcheck.accuracy.blame import lines
from qnumcheck.accuracy.comparison import OutputComparison, Tolerance
from qnumcheck.accuracy.diagnosis import Blame, Output
from qnumcheck.accuracy.excuses import Excuses, Unresolved
from qnumcheck.accuracy.replay.adaptive_precision import Unsettled
from qnumcheck.accuracy.replay.call import CheckedCall
from qnumcheck.accuracy.replay.exact import Unreplayable
from qnumcheck.accuracy.replay.inputs import Input
from qnumcheck.core.formats import FLOAT64, format_of
from qnumcheck.program.types import is_float

# Of the single-precision constants in double code, so many are tried one by one.
_MOST_CONSTANTS = 5


class Judgement(Assessment):
    def __init__(self, call: CheckedCall, asked: Tolerance) -> None:
        super().__init__(call.capture.results)
        self.call = call
        self._asked = asked
        self._outputs: dict[int, Output] = {}
        self._coarse_constants: list[Input] = []
        # The reason and the blame are kept, and not the exception, whose frames hold the jaxpr.
        self._obstacle: tuple[str, list[Blame]] | None = None
        with self._noting_obstacles():
            self._judge()
            self._refuse_what_did_not_run()

    @contextmanager
    def _noting_obstacles(self) -> Iterator[None]:
        try:
            yield
        except Unreplayable as error:
            blame = [lines.at(step, f"{step.name} is not replayed") for step in error.steps]
            self._obstacle = str(error), blame
        except Unsettled as error:
            self._obstacle = str(error), []

    @property
    def outputs(self) -> list[Output]:
        return [] if self._obstacle else list(self._outputs.values())

    @property
    def only_underflows(self) -> bool:
        return bool(self._failing()) and all(
            is_float(output.value) and output.error <= format_of(output.value.dtype).tiny
            for output in self._failing().values()
        )

    def notes(self) -> Iterator[str]:
        if self._obstacle:
            yield f"No exact result: {self._obstacle[0]}."
            return
        if self.only_underflows:
            dtype = next(iter(self._failing().values())).value.dtype
            yield f"The result is too small for {dtype}: rescale it, or take logarithms."
        yield from notes.on_failing(self._comparison, self._excuses.sensitivity, self._failing())
        if self._coarse_constants:
            yield "The error counts what the rounding of those constants can have done."
            yield "A constant built before x64 was switched on stays single: switch it on first."
        yield from notes.on_coverage(self._comparison)

    def blame(self) -> list[Blame]:
        if self._obstacle:
            return self._obstacle[1]
        failing = {p: o for p, o in self._failing().items() if o.verdict == self.verdict}
        measured = {p: o for p, o in failing.items() if self._comparison.errors[p].max() > 0}
        constants = [
            lines.at(x.reader, f"the {x} has only {x.format} digits", "single-in-double")
            for x in self._coarse_constants
            if x.reader
        ]
        if self.verdict == "unstable" and constants:
            measured = {p: o for p, o in measured.items() if not self._comparison.output(p).ok}
            return constants + (self._excuses.attribution.blame(measured) if measured else [])
        return self._excuses.attribution.blame(failing) if failing else []

    def _failing(self) -> dict[int, Output]:
        outputs = {} if self._obstacle else self._outputs
        return {place: output for place, output in outputs.items() if not output.ok}

    def _judge(self, *, in_mpmath: bool = False) -> None:
        self._comparison = comparison = OutputComparison(
            self.call, self._asked, in_mpmath=in_mpmath
        )
        if comparison.exact.arbitrary and all(
            np.isfinite(self.call.values[place]).all() for place in comparison.formats
        ):
            step = comparison.exact.degenerate[0]
            raise Unsettled(
                f"{step.name}{step.place} meets repeated or zero levels, and the derivative "
                "depends on how they are told apart. There may be none here: check a nearby point"
            )
        self._excuses = Excuses(comparison)
        try:
            self._outputs = {place: self._excuses.judged(place) for place in comparison.formats}
        except Unresolved:
            return self._judge(in_mpmath=True)
        self._doubt_coarse_constants()
        if self.verdict == "accurate":
            self._refuse_an_empty_pass()
        return None

    def _doubt_coarse_constants(self) -> None:
        """A replay takes a single-precision constant as exact, which double code cannot afford."""
        comparison, sensitivity = self._comparison, self._excuses.sensitivity
        doubles = {
            place: output
            for place, output in self._outputs.items()
            if output.stable and is_float(output.value) and comparison.formats[place] is FLOAT64
        }
        coarse = [x for x in self.call.inputs.rounded_constants if x.format is not FLOAT64]
        changes = sensitivity.to(coarse, lambda each: each.format)
        limits = {}
        for place, output in doubles.items():
            # Rounding to nearest moves a number by at most half of what these changes do.
            if (error := changes.largest(place, 2 * output.tolerance) / 2) > output.tolerance:
                self._outputs[place] = replace(output, verdict="unstable", error=error)
                limits[place] = output.tolerance
        for constant in coarse[:_MOST_CONSTANTS] if limits and len(coarse) > 1 else ():
            alone = sensitivity.to([constant], lambda each: each.format)
            if any(alone.largest(place, limit) > limit for place, limit in limits.items()):
                self._coarse_constants.append(constant)
        if limits and not self._coarse_constants:
            self._coarse_constants = coarse[-1:]

    def _refuse_what_did_not_run(self) -> None:
        """Only the steps that a solver took are known, and only the way that Python went."""
        if not all(output.stable for output in self.outputs):
            return
        if step := self.call.abandoned_solve:
            reason = f"the solver{step.place} gave up before its end time. throw=True tells why"
            self._obstacle = reason, [lines.at(step, "this solve did not finish")]
        elif step := self.call.changed_decision(self._comparison.engine):
            cause = "a branch went the other way: rounding changed the value that is read here"
            reason = f"rounding changed a decision{step.place}, and the other way did not run"
            self._obstacle = reason, [lines.at(step, cause, "rounded-branch")]

    def _refuse_an_empty_pass(self) -> None:
        comparison = self._comparison
        if comparison.exact.truncation > max(each.eps for each in comparison.formats.values()):
            raise Unsettled(
                "expm is at its max_squarings, which leaves none to check it with. Raise that"
            )
        if self.call.arguments:
            is_given = not any(comparison.sources[place].arguments for place in comparison.formats)
        else:
            steps = self.call.capture.program.walk()
            is_given = all(primitives.move_of(s) or s.name == "convert_element_type" for s in steps)
        if is_given and self._asked.needs_arguments:
            raise Unsettled(
                "the result does not depend on the arguments, so its computation was not seen. "
                "Pass its inputs as arguments"
            )
