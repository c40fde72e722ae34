"""Judges one call: its outputs against the exact ones, and then why they differ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from qnumcheck.accuracy.blame import lines
from qnumcheck.accuracy.blame.attribution import Attribution
from qnumcheck.accuracy.diagnosis import Blame, Output, Verdict
from qnumcheck.accuracy.replay import adaptive_precision, sensitivity
from qnumcheck.accuracy.replay.adaptive_precision import Unsettled, distances, largest
from qnumcheck.accuracy.replay.call import CheckedCall, Replayed
from qnumcheck.accuracy.replay.exact import Unreplayable
from qnumcheck.core.formats import FLOAT64, format_of
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.exact.float64 import Float64Engine
from qnumcheck.program.types import is_float, is_opaque
from qnumcheck.targets import Target

#: An error up to this many times the change that rounding the arguments causes is the problem's.
CONDITION_FACTOR = 10

_WORST_FIRST: tuple[Verdict, ...] = ("non-finite", "unstable", "ill-conditioned", "accurate")
# Bits beyond the dtype's own to which the exact result is found.
_EXTRA_BITS = 12
# How far shaking a float64 replay may move an output. Its true error is 2**13 times smaller.
_STEADY = 2.0**-19
# Past this much work for mpmath, float64 need only give the verdict and not eight digits.
_COSTLY, _STEADY_ENOUGH = 3e8, 2.0**-4
# What is left of an exact zero, beside its terms, where a Padé approximant took part.
_RESIDUE = 1e-25
# Errors and changes below float64's range are all reported as this, and cannot be compared.
_TINY = FLOAT64.tiny


@dataclass(frozen=True)
class Tolerance:
    """What a function is held to. ``rtol`` may be left to the dtypes."""

    target: Target
    rtol: float | None
    atol: float
    seed: int


class Judgement:
    """The verdict is reached at once. The blame costs more, and waits until it is asked for."""

    def __init__(self, call: CheckedCall, asked: Tolerance) -> None:
        self._call = call
        self._asked = asked
        floats = filter(is_float, (*call.capture.operands, *call.capture.results))
        self._format = max((format_of(aval.dtype) for aval in floats), key=lambda each: each.eps)
        self._rtol = self._format.tolerance if asked.rtol is None else asked.rtol
        self._changes = [0.0] * len(call.capture.results)
        self._outputs: dict[int, Output] = {}
        # The reason and the blame are kept, and not the exception, whose frames hold the jaxpr.
        self._obstacle: tuple[str, list[Blame]] | None = None
        try:
            self._judge()
        except Unreplayable as error:
            self._obstacle = (
                str(error),
                [lines.at(error.step, f"{error.step.name} is not replayed")],
            )
        except Unsettled as error:
            self._obstacle = str(error), []

    @property
    def outputs(self) -> list[Output]:
        return [] if self._obstacle else list(self._outputs.values())

    @property
    def verdict(self) -> Verdict:
        verdicts = {output.verdict for output in self.outputs}
        return next((verdict for verdict in _WORST_FIRST if verdict in verdicts), "unchecked")

    @property
    def only_underflows(self) -> bool:
        """Whether all that is wrong is too small for the dtype to hold."""
        return bool(self._failing()) and all(
            is_float(output.value) and output.error <= format_of(output.value.dtype).tiny
            for output in self._failing().values()
        )

    def notes(self) -> Iterator[str]:
        if self._obstacle:
            yield f"No exact result: {self._obstacle[0]}."
        elif self.only_underflows:
            yield f"The result is too small for {self._format}: rescale it, or take logarithms."
        is_users_tolerance = self._asked.rtol is not None
        for place, output in self._failing().items():
            unavoidable = max(self._changes[place], self._format.eps * output.scale / 2)
            if not np.isfinite(output.exact).all():
                yield f"Exact arithmetic gives no finite double for {output.name}."
            elif output.tolerance < unavoidable and (
                is_users_tolerance or output.verdict == "ill-conditioned"
            ):
                yield (
                    f"Rounding to {self._format} alone moves {output.name} by {unavoidable:.1e}: "
                    f"no {self._format} device can be expected to meet a tolerance of "
                    f"{output.tolerance:.1e}."
                )

    def blame(self) -> list[Blame]:
        if self._obstacle:
            return self._obstacle[1]
        failing = {p: o for p, o in self._failing().items() if o.verdict == self.verdict}
        return self._attribution.blame(failing) if failing else []

    def _failing(self) -> dict[int, Output]:
        outputs = {} if self._obstacle else self._outputs
        return {place: output for place, output in outputs.items() if output.verdict != "accurate"}

    def _judge(self) -> None:
        call = self._call
        self._exact, engine = self._settle()
        self._attribution = Attribution(
            call, self._exact, engine, self._asked.target, self._format.eps
        )
        for place, aval in enumerate(call.capture.results):
            if not is_opaque(aval) and aval.size and (is_float(aval) or aval.dtype.kind in "biu"):
                self._outputs[place] = self._compare(place)
        if any(map(_is_undefined, self.outputs)) and call.split_degenerate_levels():
            self._judge()
        elif self.verdict == "unstable":
            self._excuse_the_ill_conditioned(engine)
        elif self.verdict == "accurate" and self._exact.truncation > self._format.eps:
            raise Unsettled("expm is at its max_squarings, which leaves none to check it with")
        elif self.verdict == "accurate" and call.computes_nothing:
            raise Unsettled("the result was computed before tracing; pass its inputs as arguments")

    def _settle(self) -> tuple[Replayed, Engine]:
        """Return the exact result, and a cheaper engine that is good enough to study it with."""
        call, results = self._call, self._call.capture.results
        finest = min(format_of(aval.dtype).eps for aval in results if is_float(aval))
        if finest > FLOAT64.eps and (
            plain := adaptive_precision.in_float64(call, self._allowed_change)
        ):
            return plain, Float64Engine()
        depths = [format_of(aval.dtype).subnormal_bits if is_float(aval) else 0 for aval in results]
        return adaptive_precision.in_mpmath(call, _EXTRA_BITS - int(np.log2(finest)), depths)

    def _allowed_change(self, place: int, exact: Array) -> float:
        engine, size = Float64Engine(), largest(np.abs(exact))
        value = engine.lift(self._call.values[place])
        if (np.isfinite(value) & ~np.isfinite(exact)).any():
            return -np.inf
        allowed = min(_STEADY * size, self._tolerance(size))
        if self._call.cost(2 * engine.bits) > _COSTLY:
            error = distances(engine, value, exact).max(initial=0)
            allowed = max(allowed, _STEADY_ENOUGH * min(error, size))
        return allowed

    def _tolerance(self, scale: float) -> float:
        return self._asked.atol + self._rtol * scale

    def _compare(self, place: int) -> Output:
        engine = self._exact.engine
        value, exact = self._call.values[place], self._exact.outputs[place]
        if is_float(value):
            errors = np.where(
                np.isfinite(value), distances(engine, engine.lift(value), exact), np.inf
            )
            scale, exact = largest(engine.sizes(exact)), engine.to_numpy(exact)
        else:
            errors, scale = np.abs(value.astype(float) - exact), 0.0
        error = float(errors.max())
        if is_float(value) and self._tolerance(scale) < error < np.inf:
            scale = self._terms_of_a_zero(place, scale, error) or scale
        verdict: Verdict = "accurate" if error <= self._tolerance(scale) else "unstable"
        return Output(
            name=self._call.capture.names[place],
            verdict=verdict if np.isfinite(value).all() else "non-finite",
            value=value,
            exact=exact,
            error=error,
            index=tuple(map(int, np.unravel_index(errors.argmax(), errors.shape))),
            scale=scale,
            tolerance=self._tolerance(scale),
        )

    def _terms_of_a_zero(self, place: int, size: float, error: float) -> float:
        """Return the largest term summed into an output, if that is exactly zero, or else 0."""
        residue = _RESIDUE if self._exact.truncation else 0.0
        if size > residue * error / FLOAT64.eps:
            return 0.0
        terms = self._attribution.terms(place)
        return terms if size <= residue * terms else 0.0

    def _excuse_the_ill_conditioned(self, engine: Engine) -> None:
        for changes in sensitivity.changes(self._call, self._exact, engine, self._asked.seed):
            self._changes = list(map(max, self._changes, changes))
            for place, output in self._failing().items():
                if _TINY < output.error <= CONDITION_FACTOR * self._changes[place]:
                    self._outputs[place] = replace(output, verdict="ill-conditioned")
            if self.verdict != "unstable":
                return


def _is_undefined(output: Output) -> bool:
    return output.verdict == "unstable" and not np.isfinite(output.exact).all()
