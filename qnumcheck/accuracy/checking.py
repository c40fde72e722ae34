"""``check`` and its kin: one call of a function, or a search for its worst input."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from qnumcheck.accuracy.assessment import Assessment
from qnumcheck.accuracy.comparison import Tolerance
from qnumcheck.accuracy.diagnosis import Diagnosis
from qnumcheck.accuracy.fallback import replayed_or_estimated
from qnumcheck.accuracy.gradient.derivative import argument_numbers
from qnumcheck.accuracy.gradient.verdict import judged_gradient
from qnumcheck.accuracy.options import CheckOptions, OptionsWithResult, spelled_out
from qnumcheck.accuracy.saved.verdict import SavedJudgement
from qnumcheck.accuracy.worst_input import Arguments, WorstInput, has_strategies, worst_input
from qnumcheck.core import context, progress
from qnumcheck.core.arguments import optional_tolerance, tolerance, whole_number
from qnumcheck.core.errors import UsageError
from qnumcheck.core.formats import format_of
from qnumcheck.core.frames import place
from qnumcheck.emulation import arithmetic
from qnumcheck.frontends.front_end import FrontEnd
from qnumcheck.frontends.jax.stale_constants import despite_stale_constants
from qnumcheck.frontends.refusals import refuse_bad_call
from qnumcheck.frontends.selection import front_end_for
from qnumcheck.frontends.variables import name_of
from qnumcheck.meter import PATIENCE, meter
from qnumcheck.search import chosen_seed, effort
from qnumcheck.targets import get_target, is_emulated, resolve_target

Judge = Callable[[FrontEnd, Arguments, Tolerance], Assessment]

_CPU = get_target("cpu")


@spelled_out
def check(fn: Callable[..., Any], /, *args: Any, **options: Unpack[OptionsWithResult]) -> Diagnosis:
    """Compare ``fn(*args)`` with the exact result, and explain any gap.

    The ``framework`` is by default the one that the call computes in.
    An output is accurate if ``max|error| <= atol + rtol * max|exact|``. ``rtol`` defaults to
    eps^(2/3) of the narrowest float among that output and the arguments that flow into it.
    Arguments that are Hypothesis strategies are searched for the worst input, with up to
    ``examples`` of them. A ``result`` that was saved on a device is judged in place of the call's.
    """
    judge: Judge = replayed_or_estimated
    if (result := options["result"]) is not None:
        if has_strategies(args):
            raise UsageError("result= belongs to one call, so no argument can be a strategy")
        judge = partial(SavedJudgement, result=result, is_named=options["target"] is not None)
    return _run("check", judge, fn, args, options)


@spelled_out
def check_gradient(
    fn: Callable[..., Any],
    /,
    *args: Any,
    order: int = 1,
    argnums: int | Sequence[int] = 0,
    **options: Unpack[CheckOptions],
) -> Diagnosis:
    """Compare autodiff's first or second derivative of ``fn`` with the true one.

    It goes by the arguments at ``argnums``. The other options are those of ``check``.
    """
    order = whole_number("order", order, most=2)
    judge = partial(judged_gradient, argnums=argument_numbers(argnums, len(args)), order=order)
    return _run("check_gradient", judge, fn, args, options)


@spelled_out
def assert_accurate(
    fn: Callable[..., Any], /, *args: Any, **options: Unpack[OptionsWithResult]
) -> Diagnosis:
    """Run ``check``, and raise an ``AssertionError`` with its report unless all is accurate.

    In a test marked ``qnum``, a narrower result is held to the tolerance of the marker's dtype.
    """
    __tracebackhide__ = True
    return _asserted(lambda diagnosis: diagnosis.ok, fn, args, options)


@spelled_out
def assert_stable(
    fn: Callable[..., Any], /, *args: Any, **options: Unpack[OptionsWithResult]
) -> Diagnosis:
    """Run ``check``, and raise an ``AssertionError`` with its report unless no line is at fault."""
    __tracebackhide__ = True
    return _asserted(lambda diagnosis: diagnosis.stable, fn, args, options)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress of long work, and none of NumPy's warnings about its numbers."""
    with meter(PATIENCE) as shown, progress.listening(shown), np.errstate(all="ignore"):
        yield


def _asserted(
    passes: Callable[[Diagnosis], bool],
    fn: Callable[..., Any],
    args: Arguments,
    options: OptionsWithResult,
) -> Diagnosis:
    __tracebackhide__ = True
    with context.using(held_to=context.current().dtype):
        diagnosis = check(fn, *args, **options)
    if not passes(diagnosis):
        raise AssertionError(str(diagnosis))
    return diagnosis


def _run(
    name: str, judge: Judge, fn: Callable[..., Any], args: Arguments, options: CheckOptions
) -> Diagnosis:
    refuse_bad_call(fn, args)
    target, seed, is_saved = options["target"], options["seed"], options.get("result") is not None
    device, examples = resolve_target(target), effort(options["examples"])
    drawn_seed = chosen_seed(seed)
    rtol, atol = optional_tolerance("rtol", options["rtol"]), tolerance("atol", options["atol"])
    asked = Tolerance(device, rtol, atol, 0 if seed is None else drawn_seed)
    if held_to := context.current().held_to:
        asked = replace(asked, loosest=format_of(held_to).tolerance)
    blank = Diagnosis("unchecked", name_of(fn), args, device.name, is_emulated(device))
    if has_strategies(args):
        blank = replace(blank, seed=drawn_seed)
    framework, has_target = options["framework"], target is not None
    choose = partial(
        front_end_for, fn, framework=framework, has_target=has_target, is_saved=is_saved
    )
    with arithmetic(None, device) as log, showing_progress():
        diagnosis = despite_stale_constants(
            fn, lambda: _checked(judge, choose, asked, blank, examples, is_saved)
        )
    diagnosis.notes.extend(log.caveats)
    dtype = str(diagnosis.worst.value.dtype) if diagnosis.worst else ""
    diagnosis.announce(
        name, blank.function, diagnosis.verdict, dtype, diagnosis.target, diagnosis.emulated
    )
    return diagnosis


def _checked(
    judge: Judge,
    choose: Callable[[Arguments], FrontEnd],
    asked: Tolerance,
    blank: Diagnosis,
    examples: int,
    is_saved: bool,
) -> Diagnosis:
    """Fill in a blank diagnosis, by a search if it has a seed."""
    chosen: list[FrontEnd] = []

    def front_end(arguments: Arguments) -> FrontEnd:
        nonlocal asked, blank
        if not chosen:
            chosen.append(choose(arguments))
            blank = replace(blank, framework=chosen[0].framework, notes=list(chosen[0].notes))
            if blank.framework != "jax":
                asked = replace(asked, target=_CPU)
                blank = replace(blank, target=_CPU.name, emulated=False)
        return chosen[0]

    def examine(arguments: Arguments) -> Assessment:
        return judge(front_end(arguments), arguments, asked)

    if blank.seed is None:
        assessment = examine(blank.arguments)
        found = assessment.filled_in(blank)
    else:
        worst = worst_input(
            examine, lambda x: front_end(x).framework, blank.arguments, examples, blank.seed
        )
        found = _summarised(worst, blank)
    if not is_saved and any(each.hazard == "matmul-precision-default" for each in found.blame):
        with arithmetic(None, None, "highest"):
            found.notes.append(_trial(judge(choose(found.arguments), found.arguments, asked)))
    return found


def _trial(rerun: Assessment) -> str:
    """Say what came of a rerun with the products at highest."""
    tried = f'Tried: with the precision set to "highest" it is {rerun.verdict}'
    if rerun.verdict == "accurate":
        return f"{tried}."
    left = [f": {x.cause}, at {x.inside or place(x.file, x.line)}" for x in rerun.blame()[:1]]
    return f"{tried}, so that cure is not enough{''.join(left)}."


def _summarised(found: WorstInput, blank: Diagnosis) -> Diagnosis:
    diagnosis = replace(blank, arguments=(), examples=0, notes=["The search ran no example."])
    if found.worst:
        blank = replace(blank, arguments=found.worst.arguments, examples=found.tried)
        diagnosis = found.worst.assessment.filled_in(blank)
    if found.set_aside:
        diagnosis.notes.append(
            f"Inputs set aside, as they or their results do not fit the dtype: {found.set_aside}."
        )
    return diagnosis
