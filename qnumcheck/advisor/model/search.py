"""A model in float64, float32 and autocast, and the fewest modules to keep out of autocast.

The reference is not exact, so float64's own error is taken as at least 2⁻²⁹ of float32's. A kept
module takes all those inside it along, and they count. The search keeps all, lets go of each that
it can, and then tries up to 64 smaller choices. A choice that leaves autocast nothing to do is not
offered.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import combinations, islice
from typing import Any

import numpy as np
import torch

from qnumcheck.advisor.model.runs import ModelCall, ModelRun
from qnumcheck.advisor.result import Advice, ModelOption, verdict_of
from qnumcheck.core.errors import UsageError
from qnumcheck.core.formats import FLOAT32, FLOAT64, FORMATS
from qnumcheck.core.loading import described_exception
from qnumcheck.core.progress import report
from qnumcheck.core.wording import counted

Kept = tuple[str, ...]

_HALVES = ("bfloat16", "float16")
# How many smaller choices of modules are tried, once one is found from which none can be dropped.
_SMALLER_CHOICES = 64
_REFERENCE = (
    "Errors are those of real runs on this CPU, against the model in float64 and not an exact "
    "answer. float64's own error is estimated from float32's."
)


def advise_model(
    model: Any, inputs: tuple[Any, ...], keywords: dict[str, Any], atol: float, trainable: bool
) -> Advice:
    call = ModelCall(model, inputs, keywords, backward=trainable or torch.is_grad_enabled())
    reference, modules = _reference(call)
    largest = reference.largest

    def attempt(dtype: str, kept: Kept = ()) -> ModelRun | str:
        report(_name(dtype, kept))
        try:
            # torch warns of complex32, and the user has not asked for that yet.
            with warnings.catch_warnings(action="ignore"):
                return call.run(dtype, kept)
        except Exception as error:
            return f"it raised {described_exception(error)}"

    single = attempt("float32")
    single_errors = (0.0, 0.0) if isinstance(single, str) else single.errors(reference)

    @cache
    def option(dtype: str, kept: Kept = ()) -> ModelOption:
        run = single if dtype == "float32" else attempt(dtype, kept)
        errors = (math.inf, math.inf) if isinstance(run, str) else run.errors(reference)
        floor = max(FLOAT32.roundoff * largest, *single_errors)
        if dtype == "float64":
            # Overflow in float32 says nothing about rounding in float64.
            scaled = [e * FLOAT64.eps / FLOAT32.eps if e < math.inf else 0 for e in single_errors]
            errors = max(errors[0], scaled[0]), max(errors[1], scaled[1])
            floor = FLOAT64.roundoff * largest
        is_idle = dtype in _HALVES and _are_equal(run, single)
        if is_idle and not kept:
            floor = max(floor, FORMATS[dtype].roundoff * largest)
        return ModelOption(
            *(_name(dtype, kept), dtype, "cpu", "highest", False),
            error=errors[0],
            gradient_error=errors[1] if reference.gradient.size else None,
            verdict=verdict_of(max(errors), floor, atol),
            limit=atol,
            problem=run if isinstance(run, str) else None,
            kept=kept,
            code=call.code(dtype, kept),
            same_as_float32=is_idle,
        )

    plain, mixed, notes = [option(half) for half in _HALVES], [], [_REFERENCE]
    for each in plain:
        if each.same_as_float32:
            notes.append(f"{each.name} gives the very numbers of float32, so it gains nothing.")
        elif not each.ok and option("float32").ok:
            found, note = _fewest(modules, partial(option, each.dtype))
            mixed += [found] if found else []
            notes += [f"{each.name}: {note}."] if note else []
    mixed.sort(key=lambda each: _count(modules, each.kept))
    options = *plain, *mixed, option("float32"), option("float64")
    return Advice(options, atol, "output", None, 1, notes=tuple(notes))


def _reference(call: ModelCall) -> tuple[ModelRun, list[str]]:
    """Return the run in float64, and the paths of the modules that it calls."""
    report("float64")
    called: set[int] = set()
    hook = torch.nn.modules.module.register_module_forward_pre_hook
    try:
        with hook(lambda module, _: called.add(id(module))):
            call.run("float64", is_reference=True)
        first, second = (call.run("float64", is_reference=True) for _ in range(2))
    except Exception as error:
        raise UsageError(f"in float64, the model raised {described_exception(error)}") from error
    if not first.outputs.size:
        raise UsageError("the model returned no tensor, so there is nothing to judge")
    for what, entries in (("output", first.outputs), ("gradient", first.gradient)):
        if np.isnan(entries).any():
            raise UsageError(f"the model's {what} holds NaN even in float64; qn.check finds where")
    if max(second.errors(first)) > FLOAT64.tolerance * first.largest:
        raise UsageError(
            "the model gives other numbers each time, as a device with shots does, so its errors "
            "cannot be measured: turn that noise off first"
        )
    return first, [name for name, m in call.model.named_modules() if name and id(m) in called]


def _are_equal(run: ModelRun | str, other: ModelRun | str) -> bool:
    return isinstance(run, ModelRun) and isinstance(other, ModelRun) and not any(run.errors(other))


def _name(dtype: str, kept: Kept) -> str:
    if dtype not in _HALVES:
        return dtype
    return f"{dtype} autocast" + f" but for {counted(len(kept), 'module')}" * bool(kept)


def _fewest(
    modules: list[str], option: Callable[[Kept], ModelOption]
) -> tuple[ModelOption | None, str | None]:
    """Find modules to keep in float32 that leave autocast some work, and say what was not tried.

    All are kept at first, and each in turn is let go, or replaced by those in it, if that suffices.
    """
    kept, before = _outermost(modules), None
    if not kept:
        return None, None
    if not option(kept).ok:
        return None, "the model's own forward loses too much, even with all its modules in float32"
    while kept != before:
        before = kept
        for name in modules:
            if name in kept:
                inside = _outermost([each for each in modules if each.startswith(f"{name}.")])
                rest = (*kept[: kept.index(name)], *inside, *kept[kept.index(name) + 1 :])
                kept = rest if option(rest).ok else kept
    smaller = _smaller(modules, _count(modules, kept))
    choices = sorted(islice(smaller, _SMALLER_CHOICES), key=lambda each: _count(modules, each))
    choices = [each for each in choices if _count(modules, each) < _count(modules, kept)]
    is_complete = next(smaller, None) is None
    for found in map(option, (*choices, kept)):
        if found.ok and not found.same_as_float32:
            is_fewest = is_complete or _count(modules, found.kept) == 1
            return found, None if is_fewest else "not every smaller choice of modules was tried"
    return None, "no choice of modules was found that suffices and leaves autocast any work"


def _smaller(modules: list[str], count: int) -> Iterator[Kept]:
    choices = (each for size in range(1, count) for each in combinations(modules, size))
    return (each for each in choices if _outermost(each) == each)


def _outermost(names: Sequence[str]) -> Kept:
    return tuple(name for name in names if not any(name.startswith(f"{n}.") for n in names))


def _count(modules: list[str], kept: Kept) -> int:
    """Count the modules that are kept, or are inside one that is."""
    return sum(f"{name}.".startswith(tuple(f"{each}." for each in kept)) for name in modules)
