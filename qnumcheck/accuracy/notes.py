"""The closing remarks of a report: what to do about a verdict, and what it does not cover."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from qnumcheck.accuracy.comparison import OutputComparison
from qnumcheck.accuracy.diagnosis import Output
from qnumcheck.accuracy.replay.sensitivity import Sensitivity
from qnumcheck.core.formats import FLOAT32, FLOAT64, Format, narrowest
from qnumcheck.core.frames import is_user_file
from qnumcheck.core.wording import counted, listed

_MOST_NAMED = 3
# A tolerance that is advised leaves this much room, since another input or device errs otherwise.
_ROOM = 2


def on_failing(
    comparison: OutputComparison, sensitivity: Sensitivity, failing: Mapping[int, Output]
) -> Iterator[str]:
    ranked = sorted(failing.items(), key=lambda item: (item[1].stable, -item[1].ratio))
    for place, output in ranked[:_MOST_NAMED]:
        held_in = comparison.formats[place]
        changes = (x.largest(place) for x in (sensitivity.to_arguments, sensitivity.to_constants))
        unavoidable = max(*changes, held_in.roundoff * output.scale)
        if not np.isfinite(output.exact).all():
            yield f"Exact arithmetic gives no finite double for {output.name}."
        elif output.lost is not None:
            yield (
                f"{output.name} has {output.lost.sum():,} of {output.lost.size:,} entries with "
                "fewer than two correct digits. Pass atol if entries so small do not matter."
            )
        elif output.tolerance < unavoidable and (
            comparison.asked.rtol is not None or output.verdict == "ill-conditioned"
        ):
            yield (
                f"Rounding to {held_in} alone moves {output.name} by {unavoidable:.1e}: no "
                f"{held_in} device can be expected to meet a tolerance of {output.tolerance:.1e}."
            )
    if any(output.verdict == "accumulated" for output in failing.values()):
        yield f"Up to {counted(comparison.call.roundings, 'rounding')} add up on the way."
    if sound := {place: output for place, output in failing.items() if output.stable}:
        yield _way_out(
            narrowest(comparison.formats[place] for place in sound), list(sound.values())
        )


def on_coverage(comparison: OutputComparison) -> Iterator[str]:
    """Name what is taken as it is: custom rules, early stops, and work that was out of sight."""
    call = comparison.call
    if rules := call.capture.trusted_rules:
        yield (
            f"A custom derivative rule is trusted at {listed(map(str, rules[:_MOST_NAMED]))}: only "
            "its rounding is checked. check_gradient tests the rule itself."
        )
    if call.abandoned_solve:
        yield f"The solver{call.abandoned_solve.place} gave up before its end time."
    unmoved = [
        call.capture.names[p] for p in comparison.formats if not comparison.sources[p].arguments
    ]
    if unmoved and call.arguments and comparison.asked.needs_arguments:
        yield f"Taken as given, since no argument reaches it: {listed(unmoved[:_MOST_NAMED])}."
    places = [
        str(frame)
        for each in call.inputs.rounded_constants
        if each.held.ndim and each.reader
        for frame in each.reader.frames[:1]
        if is_user_file(frame.file)
    ]
    if places:
        named = listed(list(dict.fromkeys(places))[:_MOST_NAMED])
        yield f"Taken as given, since its computation was not seen: the array used at {named}."


def _way_out(held_in: Format, outputs: list[Output]) -> str:
    relative = max(output.error / output.scale if output.scale else math.inf for output in outputs)
    name, size = ("rtol", relative) if relative < 0.1 else ("atol", max(o.error for o in outputs))
    step = 10.0 ** math.floor(math.log10(_ROOM * size))
    accept = (
        f"accept what {held_in} can give, with {name}={math.ceil(_ROOM * size / step) * step:.0e}"
    )
    if held_in is FLOAT64:
        return f"No line is at fault: {accept}."
    wider = FLOAT64 if held_in is FLOAT32 else FLOAT32
    return f"No line is at fault: compute in {wider}, or {accept}."
