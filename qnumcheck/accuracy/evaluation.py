"""``evaluate``: the exact result of a function."""

import math
from collections.abc import Callable
from typing import Any

from qnumcheck.accuracy.checking import showing_progress
from qnumcheck.accuracy.replay import adaptive_precision
from qnumcheck.accuracy.replay.call import CheckedCall
from qnumcheck.accuracy.worst_input import has_strategies
from qnumcheck.core.arguments import whole_number
from qnumcheck.core.errors import UnsupportedError, UsageError
from qnumcheck.core.formats import FLOAT64
from qnumcheck.exact import Exact
from qnumcheck.exact.multiprecision import MpmathEngine, Stored
from qnumcheck.exact.precision import bits_for
from qnumcheck.frontends.capture import Capture
from qnumcheck.frontends.jax.stale_constants import despite_stale_constants
from qnumcheck.frontends.refusals import refuse_bad_call
from qnumcheck.frontends.selection import front_end_for
from qnumcheck.program.types import is_float

MOST_DIGITS = 1000


def evaluate(
    fn: Callable[..., Any], /, *args: Any, digits: int = 25, framework: str | None = None
) -> Any:
    """Return what ``fn(*args)`` would be if its framework's arithmetic never rounded.

    The result has the function's own structure, with an ``Exact`` for each floating-point array.
    Arguments and stored constants are taken as it holds them, so after rounding to their dtype.
    """
    digits = whole_number("digits", digits, most=MOST_DIGITS)
    refuse_bad_call(fn, args)
    if has_strategies(args):
        raise UsageError("evaluate takes values; it is check that searches a strategy")
    with showing_progress():
        return despite_stale_constants(
            fn, lambda: _evaluated(*front_end_for(fn, args, framework)(args), digits)
        )


def _evaluated(capture: Capture, arrays: list[Any], digits: int) -> Any:
    depths = [FLOAT64.subnormal_bits] * len(capture.results)
    call = CheckedCall(capture, arrays)
    exact, engine = adaptive_precision.in_mpmath(call, bits_for(digits + 1), depths)
    if step := call.changed_decision(engine):
        raise UnsupportedError(
            f"exact arithmetic decides otherwise{step.place}, where only one way ran"
        )
    if exact.truncation:
        digits = max(min(digits, int(-math.log10(exact.truncation))), 1)
    assert isinstance(exact.engine, MpmathEngine)
    return capture.structure.unflatten(
        Exact(Stored(exact.engine, output), digits) if is_float(aval) else output
        for output, aval in zip(exact.outputs, capture.results, strict=True)
    )
