"""When an estimate takes the place of a replay."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from qnumcheck import primitives
from qnumcheck.accuracy.assessment import Assessment
from qnumcheck.accuracy.comparison import Tolerance
from qnumcheck.accuracy.estimate import SECONDS, Estimate
from qnumcheck.accuracy.replay.call import CheckedCall
from qnumcheck.accuracy.verdict import Judgement
from qnumcheck.core.errors import Error, LimitError
from qnumcheck.frontends.front_end import FrontEnd, Uncaptured
from qnumcheck.primitives.spec import Trait
from qnumcheck.program.steps import Program, Step

# Roughly what a framework takes for a step of a loop, for an entry and for a multiply-add.
_STEP_SECONDS, _ENTRY_SECONDS, _PRODUCT_SECONDS = 2e-8, 2e-9, 5e-11
_MOST_ENTRIES = 200_000_000


def replayed_or_estimated(
    front_end: FrontEnd, arguments: Sequence[Any], asked: Tolerance
) -> Assessment:
    """A call past the limits of a replay is still refused, if no estimate can be had quickly."""
    program = None
    try:
        capture, arrays = front_end(arguments)
        program, narrowed = capture.program, front_end.narrowed(arguments, capture, arrays)
        judgement = Judgement(CheckedCall(capture, arrays, narrowed), asked)
    except (LimitError, Uncaptured) as error:
        if program is None or _seconds_for(program) <= SECONDS:
            with suppress(Error):
                reason = f"No exact result: {str(error).rstrip('.')}."
                return Estimate(front_end, arguments, asked, [reason], [], program)
        raise
    return estimated_if_unchecked(judgement, front_end, arguments, asked)


def estimated_if_unchecked(
    judgement: Judgement, front_end: FrontEnd, arguments: Sequence[Any], asked: Tolerance
) -> Assessment:
    if judgement.verdict == "unchecked" and not judgement.call.abandoned_solve:
        found = list(judgement.notes()), judgement.blame(), judgement.call.capture.program
        with suppress(Error):
            return Estimate(front_end, arguments, asked, *found)
    return judgement


def _seconds_for(program: Program) -> float:
    """Guess, from its shapes, how long the framework takes to run a program."""
    return sum(map(_seconds, program.steps))


def _seconds(step: Step) -> float:
    entries = max((result.size for result in step.results), default=0)
    if step.name == "while" or entries > _MOST_ENTRIES:
        return math.inf
    if step.bodies and not primitives.of(step).exact:
        return float(step.params.get("length", 1) * max(map(_seconds_for, step.bodies)))
    work = primitives.of(step).work(step, entries)
    each = _PRODUCT_SECONDS if primitives.has(step, Trait.FACTORISATION) else _ENTRY_SECONDS
    return _STEP_SECONDS + each * work.operations + _PRODUCT_SECONDS * work.products
