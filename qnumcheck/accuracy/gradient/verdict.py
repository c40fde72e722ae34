"""Judges a derivative: its rounding as for any call, and then its formula against the truth."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from qnumcheck.accuracy import notes
from qnumcheck.accuracy.assessment import Assessment
from qnumcheck.accuracy.blame import lines
from qnumcheck.accuracy.comparison import Tolerance
from qnumcheck.accuracy.diagnosis import STABLE, Blame, Output, Verdict
from qnumcheck.accuracy.excuses import ENTRY_FACTOR, LOST
from qnumcheck.accuracy.fallback import estimated_if_unchecked
from qnumcheck.accuracy.gradient.derivative import CheckedDerivative, derivative_of
from qnumcheck.accuracy.gradient.differences import Differences
from qnumcheck.accuracy.gradient.survey import DIRECTIONS, Survey
from qnumcheck.accuracy.gradient.suspects import Suspects
from qnumcheck.accuracy.sizes import largest, position_of_largest
from qnumcheck.accuracy.verdict import Judgement
from qnumcheck.core.errors import Error
from qnumcheck.core.formats import format_of, narrowest
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.front_end import FrontEnd
from qnumcheck.program.types import is_float

# Beside the largest entry, less than this power of eps may be only the replay's own noise.
_NOISE_POWER = 1.5


def judged_gradient(
    front_end: FrontEnd, arguments: Sequence[Any], asked: Tolerance, argnums: list[int], order: int
) -> Assessment:
    """A right second derivative does not hide a faulty first one."""

    def judged(order: int) -> GradientJudgement:
        derivative = derivative_of(front_end, arguments, argnums, order, asked.seed)
        return GradientJudgement(derivative, asked)

    last = judged(order)
    if order == 2 and last.verdict in STABLE and (first := judged(1)).verdict not in STABLE:
        last = first
    for _ in range(order):
        front_end = front_end.derivative(argnums)
    return estimated_if_unchecked(last, front_end, arguments, asked)


class GradientJudgement(Judgement):
    """The exact replay of the derivative's program says what its formula *claims*."""

    def __init__(self, derivative: CheckedDerivative, asked: Tolerance) -> None:
        super().__init__(derivative.call, replace(asked, needs_arguments=False))
        self._derivative = derivative
        self._claims = {} if self._obstacle else dict(self._outputs)
        self._unreplayed = self._obstacle and self._obstacle[0]
        if self._obstacle and self.call.abandoned_solve:
            return
        self._obstacle = None
        kinds = [*self.call.capture.results, *derivative.function.capture.results]
        self._format = narrowest(format_of(x.dtype) for x in kinds if is_float(x))
        self._rtol = self._format.tolerance if asked.rtol is None else asked.rtol
        self._differences = Differences(derivative)
        with self._noting_obstacles():
            self._survey = self._surveyed()
            self._revise()

    @property
    def is_wrong(self) -> bool:
        """Whether there is a derivative, and the framework's formula gives another."""
        return self.verdict == "wrong-derivative" and not self._kinks.any()

    def notes(self) -> Iterator[str]:
        if self._obstacle:
            yield from super().notes()
            return
        yield from self._on_faults()
        if self._unreplayed:
            yield f"Rounding cannot be told from a wrong rule: {self._unreplayed}."
        elif self.verdict in ("non-finite", "wrong-derivative"):
            yield from notes.on_coverage(self._comparison)
        else:
            yield from super().notes()
        yield from self._on_coverage()

    def blame(self) -> list[Blame]:
        if self.verdict != "wrong-derivative":
            return [] if self._unreplayed and not self._obstacle else super().blame()
        if self._worst_entry_is_a_kink:
            return self._suspects.of_a_kink()
        return self._suspects.of_a_wrong_value(self._is_wrong_alone)

    def _revise(self) -> None:
        results = enumerate(self.call.capture.results)
        self._outputs = {place: self._revised(place) for place, kind in results if kind.size}
        if self.verdict == "wrong-derivative" and (step := self._suspects.unresolved):
            reason = f"{step.name}{step.place} works on bits, where no small step shows"
            self._obstacle = reason, []
        elif self._unknown and all(output.stable for output in self.outputs):
            reason = f"{self._unknown:,} entries are neither confirmed nor cheap enough to measure"
            self._obstacle = self._unreplayed or reason, []
        elif all(x.stable for x in self.outputs) and (step := self._differences.changed_decision()):
            reason = f"Python decides otherwise{step.place} next to this point, which did not run"
            self._obstacle = reason, [lines.at(step, "this test is at its threshold", "kink")]

    def _surveyed(self) -> Survey:
        shape = self._derivative.shape
        claimed, tolerances = np.full(shape, np.nan), np.zeros(shape)
        for place, claim in self._claims.items():
            block = self._derivative.blocks[place]
            block.write(claimed, claim.exact)
            for part in block.parts:
                tolerances.flat[part.indices] = self._tolerance(claim, claim.exact)
        return Survey(self._differences, claimed, tolerances, self._rtol, self._asked.seed)

    def _tolerance(self, claim: Output | None, exact: Array) -> float:
        of_a_zero = claim.tolerance if claim and claim.is_zero else 0.0
        return max(self._asked.atol + self._rtol * largest(abs(exact)), of_a_zero)

    def _revised(self, place: int) -> Output:
        """Put the truth in place of the claim, wherever it was measured and differs."""
        block, survey, claim = self._derivative.blocks[place], self._survey, self._claims.get(place)
        value, truth = self.call.values[place], block.read(survey.truth)
        doubt = block.largest(survey.doubt)
        claimed = claim.exact if claim else np.full_like(truth, np.nan)
        exact = np.where(abs(claimed - truth) <= doubt, claimed, truth)
        if claim and np.isfinite(exact).all() and np.array_equal(exact, claimed):
            return claim
        errors = np.nan_to_num(abs(value - exact), nan=0.0, posinf=np.inf)
        tolerance, kinks = self._tolerance(claim, exact), block.largest(self._kinks)
        index = position_of_largest(np.asarray(errors))
        verdict: Verdict = "accurate" if errors[index] <= tolerance else "unstable"
        if not np.isfinite(value).all():
            verdict, errors = "non-finite", np.where(np.isfinite(value), 0, np.inf)
            index = position_of_largest(~np.isfinite(value) * (1 + block.largest(survey.measured)))
        elif kinks.any():
            verdict, errors = "wrong-derivative", np.where(kinks, np.inf, 0)
            index = position_of_largest(errors)
        elif claim is None:
            verdict = verdict if verdict == "accurate" else "wrong-derivative"
        elif (wrong := errors > (limits := self._limits(place, claim, exact, doubt))).any():
            verdict, index = "wrong-derivative", position_of_largest(np.where(wrong, errors, 0))
            tolerance = min(tolerance, float(limits[index]))
        elif np.isfinite(claimed).all():
            if not claim.ok:
                return replace(claim, exact=exact, error=float(errors[claim.index]))
            verdict = verdict if verdict == "accurate" else "ill-conditioned"
        error, scale = float(errors[index]), largest(abs(exact))
        is_zero = verdict == "accurate" and bool(claim and claim.is_zero)
        return Output(block.name, verdict, value, exact, error, index, scale, tolerance, is_zero)

    def _limits(self, place: int, claim: Output, exact: Array, doubt: Array) -> Array:
        """Return the error past which each entry shows a wrong formula; infinite if it cannot.

        A formula is right if it is off by less than its rounding, or that of its constants.
        """
        gaps, sizes = abs(claim.exact - exact), np.maximum(abs(claim.exact), abs(exact))
        noise = self._format.eps**_NOISE_POWER * largest(sizes)
        least = max(self._asked.atol, noise, self._format.tiny, claim.is_zero * claim.tolerance)
        alone = least + max(LOST, self._rtol) * sizes
        limits = np.minimum(self._tolerance(claim, exact), alone) + doubt
        wrong = gaps > np.maximum(limits, abs(claim.value - claim.exact))
        wrong &= np.isfinite(gaps)
        wanted = np.where(wrong, gaps, 0) / ENTRY_FACTOR
        wrong &= self._excuses.sensitivity.to_constants.entries(place, wanted) < wanted
        return np.where(wrong, limits, np.inf)

    @cached_property
    def _kinks(self) -> Array:
        return np.asarray(self._survey.measured & np.isnan(self._survey.truth))

    @property
    def _unknown(self) -> int:
        return int((~self._survey.measured & ~self._survey.confirmed).sum())

    @cached_property
    def _worst_entry(self) -> tuple[int, ...]:
        """The place in the tensor of the entry that earns the verdict."""
        failing = ((p, o) for p, o in self._outputs.items() if o.verdict == self.verdict)
        place, output = max(failing, key=lambda pair: pair[1].ratio)
        gap = output.value[output.index] - output.exact[output.index]
        parts = self._derivative.blocks[place].parts
        indices = [part.indices[output.index] for part in parts]
        gaps = dict(zip(indices, (abs(gap.real), abs(gap.imag)), strict=False))
        flat = max(indices, key=lambda i: (self._kinks.flat[i], gaps[i]))
        return tuple(map(int, np.unravel_index(flat, self._derivative.shape)))

    @property
    def _worst_entry_is_a_kink(self) -> bool:
        return bool(self._kinks[self._worst_entry])

    @cached_property
    def _suspects(self) -> Suspects:
        first, *others = map(self._survey.unit, self._worst_entry[1:])
        return Suspects(self._derivative, self._differences, first + 0.75 * sum(others))

    def _is_wrong_alone(self, rule: FrontEnd, operands: Sequence[Any], by: Sequence[int]) -> bool:
        asked = replace(self._asked, rtol=None, atol=0.0)
        for order in range(1, self._differences.order + 1):
            with suppress(Error):
                derivative = derivative_of(rule, operands, by, order, asked.seed)
                if GradientJudgement(derivative, asked).is_wrong:
                    return True
        return False

    def _on_faults(self) -> Iterator[str]:
        if self.verdict not in ("non-finite", "wrong-derivative"):
            return
        if self._worst_entry_is_a_kink:
            row, *column = self._worst_entry
            noun = "second derivative" if self._differences.order == 2 else "derivative"
            sides = self._survey.slopes[tuple(sorted(column))].sides[:, row]
            yield f"There is no {noun} at this point: {_why_none(sides)}."
        elif self.verdict == "non-finite":
            yield "The function has a derivative at this point, which stands under exact."
        elif not self._unreplayed:
            yield "This is not rounding: in exact arithmetic, autodiff is as far from the truth."

    def _on_coverage(self) -> Iterator[str]:
        derivative, survey = self._derivative, self._survey
        if derivative.weights is not None:
            yield f"The {derivative.weights.size:,} real results were summed with seeded weights."
        if derivative.lead is not None:
            yield f"The {derivative.lead.size:,} first derivatives were summed with seeded weights."
        if survey.confirmed.any():
            yield (
                f"{survey.confirmed.sum():,} of {survey.confirmed.size:,} entries were tested "
                f"together, along {DIRECTIONS} seeded directions, and not one by one."
            )
        if self._unknown:
            yield f"{self._unknown:,} entries were not measured, and are NaN under exact."
        outside = (np.isnan(slopes.sides) for slopes in survey.slopes.values())
        if any((each.any(0) & ~each.all(0)).any() for each in outside):
            yield "This point is on the edge of the function's domain: only the inside counts."


def _why_none(sides: Array) -> str:
    right, left, *across = sides
    if np.isnan(sides).all():
        return "the function has no finite value on either side"
    if np.isinf([right, left]).any():
        return "the function jumps, or its slope grows without bound"
    if across and np.isinf(across[0]):
        return "the first derivative jumps"
    if across and np.isclose(right, left):
        return "it depends on the side from which the point is approached"
    return (
        f"the two sides disagree, with {left + 0:.6g} on the left and {right + 0:.6g} on the right"
    )
