"""``check`` and its kin: one call of a function, or a search for its worst input."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qnumcheck.accuracy.comparison import Tolerance
from qnumcheck.accuracy.diagnosis import Diagnosis
from qnumcheck.accuracy.gradient.derivative import argument_numbers
from qnumcheck.accuracy.gradient.verdict import judged_gradient
from qnumcheck.accuracy.replay.call import CheckedCall
from qnumcheck.accuracy.saved.verdict import SavedJudgement
from qnumcheck.accuracy.verdict import Judgement
from qnumcheck.accuracy.worst_input import Arguments, WorstInput, has_strategies, worst_input
from qnumcheck.core import progress
from qnumcheck.core.arguments import optional_tolerance, tolerance, whole_number
from qnumcheck.core.errors import UsageError
from qnumcheck.core.wording import listed
from qnumcheck.emulation import arithmetic
from qnumcheck.frontends.front_end import FrontEnd
from qnumcheck.frontends.jax.stale_constants import despite_stale_constants
from qnumcheck.frontends.jax.tracing import Tracer, name_of, refuse_bad_call
from qnumcheck.meter import PATIENCE, meter
from qnumcheck.program.types import is_float
from qnumcheck.search import chosen_seed, effort
from qnumcheck.targets import is_emulated, resolve_target

Judge = Callable[[FrontEnd, Arguments, Tolerance], Judgement]


def check(
    fn: Callable[..., Any],
    /,
    *args: Any,
    target: str | None = None,
    rtol: float | None = None,
    atol: float = 0.0,
    examples: int | None = None,
    seed: int | None = None,
    result: Any = None,
) -> Diagnosis:
    """Compare what JAX computes for ``fn(*args)`` with the exact result, and explain any gap.

    An output is accurate if ``max|error| <= atol + rtol * max|exact|``. ``rtol`` defaults to
    eps^(2/3) of the narrowest float among that output and the arguments that flow into it.
    Arguments that are Hypothesis strategies are searched for the worst input, with up to
    ``examples`` of them. A ``result`` that was saved on a device is judged in place of the call's.
    """
    judge: Judge = _judged
    if result is not None:
        if has_strategies(args):
            raise UsageError("result= belongs to one call, so no argument can be a strategy")
        judge = partial(SavedJudgement, result=result, named=target)
    return _run("check", judge, fn, args, target, rtol, atol, examples, seed)


def check_gradient(
    fn: Callable[..., Any],
    /,
    *args: Any,
    order: int = 1,
    argnums: int | Sequence[int] = 0,
    target: str | None = None,
    rtol: float | None = None,
    atol: float = 0.0,
    examples: int | None = None,
    seed: int | None = None,
) -> Diagnosis:
    """Compare autodiff's first or second derivative of ``fn`` with the true one.

    It goes by the arguments at ``argnums``. The other options are those of ``check``.
    """
    order = whole_number("order", order, most=2)
    judge = partial(judged_gradient, argnums=argument_numbers(argnums, len(args)), order=order)
    return _run("check_gradient", judge, fn, args, target, rtol, atol, examples, seed)


def assert_accurate(
    fn: Callable[..., Any],
    /,
    *args: Any,
    target: str | None = None,
    rtol: float | None = None,
    atol: float = 0.0,
    examples: int | None = None,
    seed: int | None = None,
    result: Any = None,
) -> Diagnosis:
    """Run ``check``, and raise an ``AssertionError`` with its report unless all is accurate."""
    __tracebackhide__ = True
    diagnosis = check(
        fn, *args, target=target, rtol=rtol, atol=atol, examples=examples, seed=seed, result=result
    )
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
    result: Any = None,
) -> Diagnosis:
    """Run ``check``, and raise an ``AssertionError`` with its report unless no line is at fault."""
    __tracebackhide__ = True
    diagnosis = check(
        fn, *args, target=target, rtol=rtol, atol=atol, examples=examples, seed=seed, result=result
    )
    if not diagnosis.stable:
        raise AssertionError(str(diagnosis))
    return diagnosis


def _run(
    name: str,
    judge: Judge,
    fn: Callable[..., Any],
    args: Arguments,
    target: str | None,
    rtol: float | None,
    atol: float,
    examples: int | None,
    seed: int | None,
) -> Diagnosis:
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
        diagnosis = despite_stale_constants(lambda: _checked(judge, fn, asked, blank, examples))
    dtype = str(diagnosis.worst.value.dtype) if diagnosis.worst else ""
    diagnosis.announce(
        name, blank.function, diagnosis.verdict, dtype, diagnosis.target, diagnosis.emulated
    )
    return diagnosis


def _checked(
    judge: Judge, fn: Callable[..., Any], asked: Tolerance, blank: Diagnosis, examples: int
) -> Diagnosis:
    """Fill in a blank diagnosis, by a search if it has a seed."""
    tracer = Tracer(fn)

    def examine(arguments: Arguments) -> Judgement:
        return judge(tracer, arguments, asked)

    if blank.seed is None:
        return _diagnosed(examine(blank.arguments), blank)
    return _summarised(worst_input(examine, blank.arguments, examples, blank.seed), blank)


def _judged(front_end: FrontEnd, arguments: Arguments, asked: Tolerance) -> Judgement:
    return Judgement(CheckedCall.of(front_end, arguments), asked)


def _diagnosed(judgement: Judgement, blank: Diagnosis) -> Diagnosis:
    return replace(
        judgement.placed(blank) if isinstance(judgement, SavedJudgement) else blank,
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
