"""Judges a saved result under the model of arithmetic that explains its error best."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qnumcheck import primitives
from qnumcheck.accuracy.comparison import Tolerance
from qnumcheck.accuracy.diagnosis import Blame, Diagnosis
from qnumcheck.accuracy.replay.call import CheckedCall
from qnumcheck.accuracy.saved.models import Fit, Model, fits
from qnumcheck.accuracy.saved.reading import saved_values
from qnumcheck.accuracy.verdict import Judgement
from qnumcheck.core.wording import device_label, listed
from qnumcheck.frontends.front_end import FrontEnd
from qnumcheck.targets import TARGETS, Target, device_target, is_emulated

UNKNOWN_DEVICE = "an unknown device"
# Models whose values come within this factor of the best are as good.
_AS_GOOD = 2


class SavedJudgement(Judgement):
    """The result may have come from any target, unless the asked one ``is_named``."""

    def __init__(
        self,
        front_end: FrontEnd,
        arguments: Sequence[Any],
        asked: Tolerance,
        result: Any,
        is_named: bool,
    ) -> None:
        can_emulate = front_end.framework == "jax" and device_target() == TARGETS["cpu"]
        is_open = can_emulate and not is_named
        self._targets = targets = list(TARGETS.values()) if is_open else [asked.target]
        self._device = asked.target.name if is_named else UNKNOWN_DEVICE
        self._fits: list[Fit] = []
        self._model: Model | None = None

        def judge(target: Target) -> None:
            call = CheckedCall.of(front_end, arguments)
            call.values, self._dtype_notes = saved_values(call.capture, result)
            Judgement.__init__(self, call, replace(asked, target=target))

        judge(asked.target)
        if self._obstacle:
            return
        entries = {
            place: np.ones(output.value.shape, bool) if output.lost is None else output.lost
            for place, output in (self._failing() or self._outputs).items()
        }
        self._fits = _ranked(list(fits(front_end, arguments, targets, self._comparison, entries)))
        if self._fits:
            self._model = self._fits[0].models[0]
            if self._failing() and self._model != Model(asked.target):
                with self._model.in_force():
                    judge(self._model.target)
        else:
            excused = {p: o for p, o in self._failing().items() if o.stable}
            self._outputs |= {p: replace(o, verdict="unstable") for p, o in excused.items()}

    def filled_in(self, blank: Diagnosis) -> Diagnosis:
        """Say also where the result is taken to come from."""
        found = super().filled_in(blank)
        if not self._model:
            return replace(found, target=self._device, emulated=False)
        target, precision = self._model.target, self._model.setting
        return replace(found, target=target.name, precision=precision, emulated=is_emulated(target))

    def blame(self) -> list[Blame]:
        if not self._model:
            return super().blame() if self._obstacle else []
        with self._model.in_force():
            return super().blame()

    def notes(self) -> Iterator[str]:
        yield from self._dtype_notes
        if self._model:
            yield from self._on_the_model()
        if self._model or self._obstacle or not self._failing():
            yield from super().notes()
            return
        tried = listed(target.name for target in self._targets)
        yield f"No rounding explains the saved result, at any precision on {tried}."
        yield "Check that it came from this function, these arguments and this dtype."
        if any(map(primitives.has_free_choice, self.call.capture.program.walk())):
            yield "A device may choose other signs or phases for eigenvectors and factors."

    def _on_the_model(self) -> Iterator[str]:
        best = self._fits[0]
        if best.left is None:
            how = f"by its size alone, which is {best.ratio:.2g} times the model's"
        else:
            how = f"value by value, to {best.left:.1g} of it" if best.left else "bit for bit"
        target = best.models[0].target
        own = [model for model in best.models if model.target == target]
        yield f"The saved result's error is best explained by {_named(own)}: {how}."
        if alike := [x for fit in self._fits for x in fit.models if x not in own]:
            yield f"Not ruled out: {_named(alike)}."
        if is_emulated(target) and self._failing():
            yield "The values and errors are the saved ones. The blame is emulated."


def _ranked(tried: list[Fit]) -> list[Fit]:
    """Return the fits that explain the error, the best first. Values count for more than size."""
    if by_values := [(fit.left, fit) for fit in tried if fit.left is not None]:
        least = min(left for left, _ in by_values)
        return [fit for left, fit in by_values if left <= _AS_GOOD * least]
    return sorted(
        (fit for fit in tried if fit.explains),
        key=lambda fit: (is_emulated(fit.models[0].target), abs(math.log(fit.ratio or 1e-300))),
    )


def _named(models: list[Model]) -> str:
    settings: dict[Target, list[str]] = {}
    for model in models:
        settings.setdefault(model.target, []).append(model.setting)
    groups: dict[str, list[str]] = {}
    for target, own in settings.items():
        matters = len(set(target.products)) > 1 and len(own) < len(target.products)
        where = f" at {listed(own, 'or')} precision" if matters else ""
        name = device_label(target, is_emulated(target)) if len(settings) == 1 else target.name
        groups.setdefault(where, []).append(name)
    return "; ".join(listed(names) + where for where, names in groups.items())
