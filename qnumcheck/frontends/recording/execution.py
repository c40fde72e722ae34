"""What a recorded framework computed, as a whole and step by step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from qnumcheck import primitives
from qnumcheck.exact.engine import Array
from qnumcheck.exact.float64 import Float64Engine
from qnumcheck.frontends.capture import Capture
from qnumcheck.frontends.jax.conversion import bind
from qnumcheck.primitives.integers import is_wide, wrapped
from qnumcheck.primitives.spec import as_list
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float


@dataclass(frozen=True, eq=False)
class RecordedCapture(Capture):
    """One run, and so good for its own arguments only. ``held`` has the framework's results."""

    values: list[Array]
    held: Mapping[int | None, tuple[Array, Array | None]]
    redo: Mapping[Step, Callable[..., Sequence[Any]]]
    narrowed: Mapping[int, Array]

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        return self.values

    def compute(self, step: Step, operands: Sequence[Any]) -> list[Any]:
        """What a framework does inside one operation is not seen, and is taken to round well."""
        if primitives.runs_natively(step) and "reason" not in step.params:
            return self._natively(step, operands)
        kept = [self._kept(slot) for slot in step.outputs]
        if all(x is not None for x in kept):
            return kept
        rule = primitives.rule_for(step)
        if rule is None:
            return kept
        engine = Float64Engine()
        made = rule(engine, step, *(engine.lift(x) if is_float(x) else x for x in operands))
        rounded = _cast(made, step)
        return [own if own is not None else x for own, x in zip(kept, rounded, strict=True)]

    def _natively(self, step: Step, operands: Sequence[Any]) -> list[Any]:
        if rule := primitives.rule_for(step):
            return _cast(rule(Float64Engine(), step, *operands), step)
        return _cast(self.redo[step](*operands), step)

    def _kept(self, slot: int | None) -> Array | None:
        array, order = self.held.get(slot, (None, None))
        return array if array is None or order is None else np.asarray(array.reshape(-1)[order])


def _cast(made: Any, step: Step) -> list[Array]:
    pairs = zip(map(np.asarray, as_list(made)), step.results, strict=True)
    return [wrapped(x, kind) if is_wide(x) else x.astype(kind.dtype) for x, kind in pairs]


def in_jax(equation: Any, *operands: Any) -> Any:
    """Compute an equation of a twin, in the dtypes that it was traced with."""
    wide = (
        np.asarray(x, atom.aval.dtype) for x, atom in zip(operands, equation.invars, strict=True)
    )
    with jax.enable_x64(True):
        return bind(equation, list(wide))
