"""Judges one call: its outputs against the exact ones, and then why they differ."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np

from qnumcheck.exact.doubles import Doubles
from qnumcheck.exact.floating import Array, Engine
from qnumcheck.shadow import blame, progress, sensitivity, settling
from qnumcheck.shadow.audit import Audit
from qnumcheck.shadow.blame import Blame
from qnumcheck.shadow.call import Call, Replayed
from qnumcheck.shadow.diagnosis import Output, Verdict
from qnumcheck.shadow.program import is_float, is_opaque
from qnumcheck.shadow.replay import Unreplayable
from qnumcheck.shadow.settling import Unsettled, distances, largest
from qnumcheck.targets import Target

#: An error up to this many times the change that rounding the arguments causes is the problem's.
CONDITION_FACTOR = 10

_WORST_FIRST: tuple[Verdict, ...] = ("non-finite", "unstable", "ill-conditioned", "accurate")
# Bits beyond the dtype's own to which the exact result is found.
_EXTRA_BITS = 12
# How far shaking a float64 replay may move an output. Its true error is 2**13 times smaller.
_STEADY = 2.0**-19
_STEADY_ENOUGH = 2.0**-4
# Work from which mpmath is avoided, if float64 can give the verdict though not eight digits.
_COSTLY = 3e8


@dataclass(frozen=True)
class Standard:
    """What a function is held to. ``rtol`` may be left to the dtypes."""

    target: Target
    rtol: float | None
    atol: float
    seed: int


class Examination:
    """The verdict is reached at once. The blame costs more, and waits until it is asked for."""

    def __init__(self, call: Call, standard: Standard) -> None:
        self._call = call
        self._standard = standard
        floats = [a.dtype for a in (*call.traced.operands, *call.traced.results) if is_float(a)]
        self.dtype = jnp.finfo(max(floats, key=_eps)).dtype
        self._rtol = _eps(self.dtype) ** (2 / 3) if standard.rtol is None else standard.rtol
        self._changes = [0.0] * len(call.traced.results)
        self._obstacle: Unreplayable | Unsettled | None = None
        self._outputs: dict[int, Output] = {}
        try:
            self._exact, self._engine = self._settle()
        except (Unreplayable, Unsettled) as obstacle:
            self._obstacle = obstacle
            return
        for place, aval in enumerate(call.traced.results):
            if not is_opaque(aval) and aval.size and (is_float(aval) or aval.dtype.kind in "biu"):
                self._outputs[place] = self._compare(place)
        self._excuse_the_ill_conditioned()

    @property
    def outputs(self) -> list[Output]:
        return list(self._outputs.values())

    @property
    def verdict(self) -> Verdict:
        if self._obstacle is None:
            verdicts = {output.verdict for output in self.outputs}
            return next(verdict for verdict in _WORST_FIRST if verdict in verdicts)
        values = filter(is_float, self._call.values)
        return "unchecked" if all(np.isfinite(value).all() for value in values) else "non-finite"

    @property
    def only_underflows(self) -> bool:
        """Whether every output that fails is too small for its dtype to hold."""
        failing = self._failing().values()
        return bool(failing) and all(
            o.verdict != "non-finite"
            and is_float(o.value)
            and o.error <= jnp.finfo(o.value.dtype).tiny
            for o in failing
        )

    def notes(self) -> list[str]:
        if self._obstacle is not None:
            return [f"Not replayed: {str(self._obstacle).removesuffix('.')}."]
        notes = []
        for place, output in self._failing().items():
            unavoidable = max(self._changes[place], _eps(self.dtype) * output.scale / 2)
            if output.verdict != "non-finite" and output.tolerance < unavoidable:
                notes.append(
                    f"Rounding to {self.dtype} alone moves {output.name} by {unavoidable:.1e}: no "
                    f"{self.dtype} device can be expected to meet a tolerance of "
                    f"{output.tolerance:.1e}."
                )
            if not np.isfinite(output.exact).all():
                notes.append(f"In exact arithmetic {output.name} is not finite, or not a double.")
        if self.only_underflows:
            notes.append(
                f"The result is too small for {self.dtype}: rescale it, or take logarithms."
            )
        return notes[:3]

    def blame(self) -> list[Blame]:
        if isinstance(self._obstacle, Unreplayable):
            return [blame.at(self._obstacle.step, f"{self._obstacle.step.name} cannot be replayed")]
        failing = {p: o for p, o in self._failing().items() if o.verdict == self.verdict}
        if not failing:
            return []
        audit, trails = self._audited
        wrong = []
        for place, output in failing.items():
            trail = trails[place].reshape(-1).copy()
            is_wrong = trail["height"] > blame.trails.ALL_LOST
            if self.verdict != "non-finite":
                is_wrong = trail["error"] > min(output.tolerance, output.error / CONDITION_FACTOR)
                is_wrong &= trail["error"] > output.error / 100
            trail["error"] /= output.tolerance or 1
            wrong.append(trail[is_wrong])
        entries = np.concatenate(wrong)
        found = blame.assign(entries, audit.sites, _eps(self.dtype)) if entries.size else []
        return found or self._blame_without_trail(next(iter(failing)))

    def _failing(self) -> dict[int, Output]:
        return {place: o for place, o in self._outputs.items() if o.verdict != "accurate"}

    def _settle(self) -> tuple[Replayed, Engine]:
        """Return the exact result, and a cheaper engine that is good enough to study it with."""
        call = self._call
        dtypes = [aval.dtype for aval in call.traced.results if is_float(aval)]
        eps = min(map(_eps, dtypes))
        if eps > _eps(np.float64) and (replayed := settling.in_doubles(call, self._allowed_shake)):
            return replayed, Doubles()
        depths = [settling.depth(a.dtype) if is_float(a) else 0 for a in call.traced.results]
        return settling.in_multi(call, _EXTRA_BITS - int(np.log2(eps)), depths)

    def _allowed_shake(self, place: int, exact: Array) -> float:
        engine, size = Doubles(), largest(np.abs(exact))
        value = engine.lift(self._call.values[place])
        if (np.isfinite(value) & ~np.isfinite(exact)).any():
            return -1.0
        allowed = min(_STEADY * size, self._tolerance(size))
        if self._call.work.cost(2 * engine.bits) > _COSTLY:
            error = distances(engine, value, exact).max(initial=0)
            allowed = max(allowed, _STEADY_ENOUGH * min(error, size))
        return allowed

    def _tolerance(self, scale: float) -> float:
        return self._standard.atol + self._rtol * scale

    def _compare(self, place: int) -> Output:
        engine, value, exact = (
            self._exact.engine,
            self._call.values[place],
            self._exact.outputs[place],
        )
        if is_float(value):
            errors, exact = distances(engine, engine.lift(value), exact), engine.to_numpy(exact)
            errors = np.where(np.isfinite(value), errors, np.inf)
        else:
            errors = np.abs(value.astype(float) - exact)
        error, scale = float(errors.max()), largest(np.abs(exact.astype(complex)))
        floor = 1e3 * self._exact.truncation
        if self._tolerance(scale) < error < np.inf and is_float(value) and scale <= floor * 1e6:
            terms = largest(self._audited[1][place]["terms"])
            scale = terms if scale <= floor * terms else scale
        verdict: Verdict = "accurate" if error <= self._tolerance(scale) else "unstable"
        return Output(
            name=self._call.traced.names[place],
            verdict=verdict if np.isfinite(value).all() else "non-finite",
            value=value,
            exact=exact,
            error=error,
            index=tuple(map(int, np.unravel_index(errors.argmax(), errors.shape))),
            scale=scale,
            tolerance=self._tolerance(scale),
        )

    def _excuse_the_ill_conditioned(self) -> None:
        draws = sensitivity.changes(self._call, self._exact, self._engine, self._standard.seed)
        while self.verdict == "unstable" and (changes := next(draws, None)):
            self._changes = list(map(max, self._changes, changes))
            for place, output in self._failing().items():
                if output.error <= CONDITION_FACTOR * self._changes[place]:
                    self._outputs[place] = replace(output, verdict="ill-conditioned")

    @cached_property
    def _audited(self) -> tuple[Audit, list[Array]]:
        progress.stage("finding the lines to blame", self._call.work.equations)
        audit = Audit(self._engine, self._standard.target)
        pairs = audit.run(
            self._call.traced.program, list(map(audit.constant, self._call.arguments))
        )
        return audit, [pair.trail for pair in pairs]

    def _blame_without_trail(self, place: int) -> list[Blame]:
        """Name the step behind an output whose error does not show step by step."""
        program = self._call.traced.program
        step = next(
            (step for step in program.steps if program.outputs[place] in step.outputs), None
        )
        if step is None:
            return []
        if self._audited[1][place]["height"].max() > blame.trails.ALL_LOST:
            return [blame.at(step, "an infinity or NaN among the arguments or constants")]
        return [
            blame.at(step, "the compiler rearranged or fused arithmetic that is right as written")
        ]


def _eps(dtype: Any) -> float:
    return float(jnp.finfo(dtype).eps)
