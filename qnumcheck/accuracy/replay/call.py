"""One call of a traced function: what JAX makes of it, and its replay on any engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qnumcheck import primitives
from qnumcheck.accuracy.replay import limits, roundings
from qnumcheck.accuracy.replay.exact import ExactInterpreter
from qnumcheck.accuracy.replay.inputs import Input, inputs_of
from qnumcheck.accuracy.replay.native import NativeInterpreter
from qnumcheck.core import progress
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.exact.float64 import Float64Engine
from qnumcheck.frontends.capture import Capture
from qnumcheck.frontends.front_end import FrontEnd
from qnumcheck.frontends.jax import solvers
from qnumcheck.primitives import integers
from qnumcheck.primitives.degeneracy import Splitting
from qnumcheck.program.steps import Step


@dataclass(frozen=True)
class Replayed:
    """A replay's outputs, and what it noted on the way."""

    engine: Engine
    outputs: list[Any]
    truncation: float
    undersquared_expm: list[Step]
    degenerate: list[Step]
    #: For each output, about how far the engine's own rounding may have moved each entry.
    noise: list[Any] | None = None
    #: The outputs that have no exact value, as they depend on how equal levels are told apart.
    arbitrary: Sequence[int] = ()


class CheckedCall:
    """Work past the limits, and a loop that does not end, are refused as it is made."""

    def __init__(
        self, capture: Capture, arguments: list[Any], narrowed: Mapping[int, Array] | None = None
    ) -> None:
        self.capture = capture
        self.inputs = inputs_of(capture.program, arguments, narrowed or {})
        self.arguments = arguments
        self._narrowed = narrowed
        self.work = limits.measure(capture.program, {})
        limits.allow(self.work, Float64Engine.bits)
        self._native = NativeInterpreter(capture, {})
        #: What replays do with equal levels, unless they are told otherwise.
        self.splitting = Splitting()
        self._watched = None
        if primitives.holds_watched(capture.program):
            progress.report("running the function")
            self._watched = self._native.run(capture.program, arguments)
            self.work = limits.measure(capture.program, self._native.runs)

    @classmethod
    def of(cls, front_end: FrontEnd, arguments: Sequence[Any]) -> "CheckedCall":
        capture, arrays = front_end(arguments)
        return cls(capture, arrays, front_end.narrowed(arguments, capture, arrays))

    @cached_property
    def values(self) -> list[Any]:
        """What the framework computes."""
        if self._watched is not None and self._native.choices:
            # Another run might choose other eigenvectors or steps than the replay follows.
            return self._watched
        progress.report("running the function")
        return self.capture.run(self.arguments)

    @cached_property
    def roundings(self) -> int:
        return roundings.longest_chain(self.capture.program, self._native.runs)

    @cached_property
    def abandoned_solve(self) -> Step | None:
        """The outcome of the first solver that gave up without raising."""
        return next(
            (x for x, seen in self._native.choices.items() if solvers.gave_up(x, seen)), None
        )

    def changed_decision(
        self, engine: Engine, moved: Mapping[Input, Array] | None = None
    ) -> Step | None:
        """Return the first step at which Python would have read another value in a replay."""
        if (decisions := self.capture.decisions) is None:
            return None
        call = CheckedCall(decisions, self.arguments, self._narrowed)
        twins = {each: call.inputs.arguments[i] for i, each in self.inputs.arguments.items()}
        replayed = call.replay(engine, {twins[x]: array for x, array in (moved or {}).items()})
        outputs = zip(decisions.program.outputs, call.values, replayed.outputs, strict=True)
        changed = {
            slot for slot, own, exact in outputs if slot is not None and (own != exact).any()
        }
        return next((x for x in decisions.program.steps if changed.intersection(x.outputs)), None)

    def cost(self, bits: int) -> float:
        return limits.cost(self.work, bits)

    def new_replay(
        self, engine: Engine, *, extra_squarings: bool = True, splitting: Splitting | None = None
    ) -> ExactInterpreter:
        """Return a replay with its own copy of the record of JAX's choices."""
        choices = dict(self._native.choices)
        replay = ExactInterpreter(
            self.capture,
            engine,
            choices,
            splitting=splitting or self.splitting,
            extra_squarings=extra_squarings,
        )
        constants = self.inputs.constants.items()
        replay.substitutes = {key: engine.lift(x.written) for key, x in constants if x.is_narrowed}
        return replay

    def replay(
        self,
        engine: Engine,
        moved: Mapping[Input, Array] | None = None,
        splitting: Splitting | None = None,
    ) -> Replayed:
        """Replay on the inputs as they were written, except for those that are ``moved``."""
        limits.allow(self.work, engine.bits)
        progress.report(f"replaying with {engine.bits} bits", 0, self.work.steps)
        replay, moved = self.new_replay(engine, splitting=splitting), moved or {}
        constants = self.inputs.constants.items()
        replay.substitutes |= {key: moved[each] for key, each in constants if each in moved}
        arguments = list(self.arguments)
        for place, each in self.inputs.arguments.items():
            arguments[place] = moved[each] if each in moved else engine.lift(each.written)
        outputs = replay.run(self.capture.program, arguments)
        outputs = list(map(integers.shown, outputs, self.capture.results))
        return Replayed(
            engine,
            outputs,
            replay.truncation,
            list(replay.undersquared_expm),
            list(replay.degenerate),
        )
