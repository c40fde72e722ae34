"""``check`` and its assertions: one call of a function, or a search for its worst input."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from qnumcheck.accuracy.comparison import Tolerance
from qnumcheck.accuracy.diagnosis import Diagnosis
from qnumcheck.accuracy.replay.call import CheckedCall
from qnumcheck.accuracy.verdict import Judgement
from qnumcheck.accuracy.worst_input import Arguments, WorstInput, has_strategies, worst_input
from qnumcheck.core import progress
from qnumcheck.core.arguments import optional_tolerance, tolerance
from qnumcheck.core.wording import listed
from qnumcheck.emulation import arithmetic
from qnumcheck.frontends.jax.stale_constants import despite_stale_constants
from qnumcheck.frontends.jax.tracing import Tracer, name_of, refuse_bad_call
from qnumcheck.meter import PATIENCE, meter
from qnumcheck.program.types import is_float
from qnumcheck.search import chosen_seed, effort
from qnumcheck.targets import is_emulated, resolve_target


def check(
    fn: Callable[..., Any],
    /,
    *args: Any,
    target: str | None = None,
    rtol: float | None = None,
    atol: float = 0.0,
    examples: int | None = None,
    seed: int | None = None,
) -> Diagnosis:
    """Compare what JAX computes for ``fn(*args)`` with the exact result, and explain any gap.

    An output is accurate if ``max|error| <= atol + rtol * max|exact|``. ``rtol`` defaults to
    eps^(2/3) of the narrowest float among that output and the arguments that flow into it.
    Arguments that are Hypothesis
    strategies are searched for the worst input, with up to ``examples`` of them.
    """
    refuse_bad_call(fn, args)
    device, examples, drawn_seed = resolve_target(target), effort(examples), chosen_seed(seed)
    rtol, atol = optional_tolerance("rtol", rtol), tolerance("atol", atol)
    asked = Tolerance(device, rtol, atol, 0 if seed is None else drawn_seed)
    blank = Diagnosis("unchecked", name_of(fn), args, device.name, is_emulated(device))
    if has_strategies(args):
        blank = replace(blank, seed=drawn_seed)
    with (
        arithmetic(None, device),
        meter(PATIENCE) as shown,
        progress.listening(shown),
        np.errstate(all="ignore"),
    ):
        diagnosis = despite_stale_constants(lambda: _checked(fn, asked, blank, examples))
    dtype = str(diagnosis.worst.value.dtype) if diagnosis.worst else ""
    diagnosis.announce(
        "check", blank.function, diagnosis.verdict, dtype, device.name, blank.emulated
    )
    return diagnosis


def assert_accurate(
    fn: Callable[..., Any],
    /,
    *args: Any,
    target: str | None = None,
    rtol: float | None = None,
    atol: float = 0.0,
    examples: int | None = None,
    seed: int | None = None,
) -> Diagnosis:
    """Run ``check``, and raise an ``AssertionError`` with its report unless all is accurate."""
    __tracebackhide__ = True
    diagnosis = check(fn, *args, target=target, rtol=rtol, atol=atol, examples=examples, seed=seed)
    if not diagnosis.ok:
        raise AssertionError(str(diagnosis))
    return diagnosis


def assert_stable(
    fn: Callable[..., Any],
    /,
    *args: Any,
    target: str | None = None,
    rtol: float | None = None,
    atol: float = 0.0,
    examples: int | None = None,
    seed: int | None = None,
) -> Diagnosis:
    """Run ``check``, and raise an ``AssertionError`` with its report unless no line is at fault."""
    __tracebackhide__ = True
    diagnosis = check(fn, *args, target=target, rtol=rtol, atol=atol, examples=examples, seed=seed)
    if not diagnosis.stable:
        raise AssertionError(str(diagnosis))
    return diagnosis


def _checked(
    fn: Callable[..., Any], asked: Tolerance, blank: Diagnosis, examples: int
) -> Diagnosis:
    """Fill in a blank diagnosis, by a search if it has a seed."""
    tracer = Tracer(fn)

    def examine(arguments: Arguments) -> Judgement:
        capture, arrays = tracer(arguments)
        narrowed = tracer.narrowed(arguments, capture, arrays)
        return Judgement(CheckedCall(capture, arrays, narrowed), asked)

    if blank.seed is None:
        return _diagnosed(examine(blank.arguments), blank)
    return _summarised(worst_input(examine, blank.arguments, examples, blank.seed), blank)


def _diagnosed(judgement: Judgement, blank: Diagnosis) -> Diagnosis:
    return replace(
        blank,
        verdict=judgement.verdict,
        outputs=judgement.outputs,
        blame=judgement.blame(),
        notes=list(judgement.notes()),
        dtype=listed(str(x.dtype) for x in judgement.call.capture.results if is_float(x)),
    )


def _summarised(found: WorstInput, blank: Diagnosis) -> Diagnosis:
    diagnosis = replace(blank, arguments=(), examples=0, notes=["The search ran no example."])
    if found.worst:
        blank = replace(blank, arguments=found.worst.arguments, examples=found.tried)
        diagnosis = _diagnosed(found.worst.judgement, blank)
    if found.set_aside:
        diagnosis.notes.append(
            f"Inputs set aside, as they or their results do not fit the dtype: {found.set_aside}."
        )
    return diagnosis
