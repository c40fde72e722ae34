"""The exact result of a call, and each output beside it under a tolerance of its own."""

from dataclasses import dataclass, replace

import numpy as np

from qnumcheck.accuracy.diagnosis import Output
from qnumcheck.accuracy.replay import adaptive_precision
from qnumcheck.accuracy.replay.call import CheckedCall, Replayed
from qnumcheck.accuracy.sizes import distances, largest, position_of_largest
from qnumcheck.core.formats import FLOAT64, Format, format_of, narrowest
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.exact.float64 import Float64Engine
from qnumcheck.program import flow
from qnumcheck.program.types import is_float, is_opaque
from qnumcheck.targets import Target

# Bits beyond the dtype's own to which the exact result is found.
_EXTRA_BITS = 12
# How far perturbing a float64 replay may move an output. Its true error is 2**13 times smaller.
_STEADY = 2.0**-19
# Past this much work for mpmath, float64 need only give the verdict and not eight digits.
_COSTLY, _STEADY_ENOUGH = 3e8, 2.0**-4


@dataclass(frozen=True)
class Tolerance:
    """What a function is held to. ``rtol`` may be left to the dtypes."""

    target: Target
    rtol: float | None
    atol: float
    seed: int
    #: Whether a result that ignores the arguments is refused. A derivative may well be constant.
    needs_arguments: bool = True
    #: The loosest ``rtol`` that a dtype may give.
    loosest: float = 1.0


class OutputComparison:
    """``exact`` is the true result, and ``engine`` a cheaper one that is good enough to study it.

    ``formats`` holds, for each output that can be compared, the narrowest format among its own and
    those of the arguments that flow into it.
    """

    def __init__(self, call: CheckedCall, asked: Tolerance, *, in_mpmath: bool = False) -> None:
        self.call, self.asked = call, asked
        self.sources = flow.sources(call.capture.program)
        self.formats = {
            place: self._format(place)
            for place, kind in enumerate(call.capture.results)
            if not is_opaque(kind) and kind.size and (is_float(kind) or kind.dtype.kind in "biu")
        }
        self.exact, self.engine = self._settle(in_mpmath)
        self.errors = {place: self._errors(place) for place in self.formats}

    @property
    def is_costly(self) -> bool:
        """Whether mpmath would take seconds."""
        return self.call.cost(2 * Float64Engine.bits) > _COSTLY

    def rtol(self, place: int) -> float:
        by_dtype = min(self.formats[place].tolerance, self.asked.loosest)
        return by_dtype if self.asked.rtol is None else self.asked.rtol

    def sizes(self, place: int) -> Array:
        return self.exact.engine.sizes(self.exact.outputs[place])

    def output(self, place: int) -> Output:
        """Judge an output by its largest error, against its largest entry."""
        value, exact = self.call.values[place], self.exact.outputs[place]
        errors = self.errors[place]
        if not is_float(value) and exact.dtype == object:  # It has overflowed its dtype.
            exact = exact.astype(float)
        output = Output(
            name=self.call.capture.names[place],
            verdict="unstable",
            value=value,
            exact=self.exact.engine.to_numpy(exact) if is_float(value) else exact,
            error=float(errors.max()),
            index=position_of_largest(errors),
            scale=0.0,
            tolerance=0.0,
        )
        if not np.isfinite(value).all():
            output = replace(output, verdict="non-finite")
        return self.at_scale(place, output, largest(self.sizes(place)) if is_float(value) else 0.0)

    def at_scale(self, place: int, output: Output, scale: float) -> Output:
        tolerance = self.asked.atol + self.rtol(place) * scale
        verdict = "accurate" if output.error <= tolerance else output.verdict
        return replace(output, verdict=verdict, scale=scale, tolerance=tolerance)

    def _format(self, place: int) -> Format:
        capture, sources = self.call.capture, self.sources[place]
        own = capture.results[place]
        places = sources.floats if is_float(own) else sources.arguments
        kinds = filter(is_float, (own, *(capture.operands[each] for each in places)))
        return narrowest(format_of(x.dtype) for x in kinds)

    def _settle(self, in_mpmath: bool) -> tuple[Replayed, Engine]:
        call, results = self.call, self.call.capture.results
        bits = max(format_of(kind.dtype).bits for kind in results if is_float(kind))
        may_be_plain = bits < FLOAT64.bits and not in_mpmath
        if may_be_plain and (plain := adaptive_precision.in_float64(call, self._allowed_change)):
            return plain, Float64Engine()
        depths = [format_of(x.dtype).subnormal_bits if is_float(x) else 0 for x in results]
        return adaptive_precision.in_mpmath(call, _EXTRA_BITS + bits - 1, depths)

    def _allowed_change(self, place: int, exact: Array) -> float:
        if place not in self.formats:
            return np.inf
        engine, size = Float64Engine(), largest(np.abs(exact))
        value = engine.lift(self.call.values[place])
        if (np.isfinite(value) & ~np.isfinite(exact)).any():
            return -np.inf
        allowed = min(_STEADY * size, self.asked.atol + self.rtol(place) * size)
        if self.is_costly:
            error = distances(engine, value, exact).max(initial=0)
            allowed = max(allowed, _STEADY_ENOUGH * min(error, size))
        return allowed

    def _errors(self, place: int) -> Array:
        engine, value, exact = self.exact.engine, self.call.values[place], self.exact.outputs[place]
        if not is_float(value):
            return np.asarray(np.abs(value.astype(float) - exact.astype(float)))
        return np.where(np.isfinite(value), distances(engine, engine.lift(value), exact), np.inf)
