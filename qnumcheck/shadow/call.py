"""One call of a traced function: what JAX makes of it, and its replay on any engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jax.extend import core

from qnumcheck.exact.doubles import Doubles
from qnumcheck.exact.floating import Engine
from qnumcheck.shadow import limits, progress
from qnumcheck.shadow.native import Native, needs_watching
from qnumcheck.shadow.program import on_host
from qnumcheck.shadow.replay import Replay
from qnumcheck.shadow.tracing import Traced


@dataclass(frozen=True)
class Replayed:
    """A replay's outputs. ``truncation`` bounds a relative error that more bits would not cure."""

    engine: Engine
    outputs: list[Any]
    truncation: float


class Call:
    """Work past the limits, and a loop that does not end, are refused as it is made."""

    def __init__(self, traced: Traced, arguments: list[Any]) -> None:
        self.traced = traced
        self.arguments = arguments
        self.work = limits.measure(traced.program, {})
        self.work.allow(Doubles.bits)
        self._native = Native()
        self._watched = None
        if any(map(needs_watching, traced.program.walk())):
            progress.stage("running in JAX")
            self._watched = self._native.run(traced.program, arguments)
            self.work = limits.measure(traced.program, self._native.trips)

    @cached_property
    def values(self) -> list[Any]:
        """What JAX computes: equation by equation, as eager code runs, with each ``jit`` whole."""
        if self._watched is not None and self._native.choices:
            # Another run might choose other eigenvectors than those that the replay follows.
            return self._watched
        progress.stage("running in JAX")
        results = core.jaxpr_as_fun(self.traced.jaxpr)(*self.arguments)
        return list(map(on_host, results, self.traced.results))

    def replay(self, engine: Engine, arguments: Sequence[Any] | None = None) -> Replayed:
        """Replay on the call's own arguments, or on others that the engine holds already."""
        self.work.allow(engine.bits)
        progress.stage(f"replaying with {engine.bits} bits", self.work.equations)
        replay = Replay(engine, self._native.choices)
        if arguments is None:
            arguments = list(map(replay.constant, self.arguments))
        outputs = replay.run(self.traced.program, arguments)
        return Replayed(engine, outputs, replay.truncation)
