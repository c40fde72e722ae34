"""``check`` and ``assert_accurate``: one call of a function, or a search for its worst input."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st

from qnumcheck import context
from qnumcheck.errors import UsageError
from qnumcheck.search import chosen_seed, effort, search
from qnumcheck.shadow import progress
from qnumcheck.shadow.call import Call
from qnumcheck.shadow.diagnosis import Diagnosis
from qnumcheck.shadow.examination import Examination, Standard
from qnumcheck.shadow.program import is_float
from qnumcheck.shadow.tracing import Tracer, refuse_nan
from qnumcheck.targets import emulate, is_emulated, resolve_target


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
    eps^(2/3) of the narrowest float among the arguments and outputs. Arguments that are Hypothesis
    strategies are searched for the worst input, with up to ``examples`` of them.
    """
    tracer = Tracer(fn)
    refuse_nan(args)
    device, examples, drawn_seed = resolve_target(target), effort(examples), chosen_seed(seed)
    rtol = None if rtol is None else _tolerance("rtol", rtol)
    standard = Standard(device, rtol, _tolerance("atol", atol), seed or 0)
    blank = Diagnosis("unchecked", _name(fn), args, device.name, is_emulated(device))
    with emulate(device), progress.reported():
        if any(isinstance(leaf, st.SearchStrategy) for leaf in jax.tree.leaves(args)):
            blank = replace(blank, seed=drawn_seed)
            diagnosis = _searched(tracer, standard, blank, examples, drawn_seed)
        else:
            diagnosis = _diagnosed(_examined(Call(*tracer(args)), standard), blank)
    context.announce(_measurement(diagnosis))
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


@np.errstate(all="ignore")
def _examined(call: Call, standard: Standard) -> Examination:
    return Examination(call, standard)


@np.errstate(all="ignore")
def _diagnosed(examination: Examination, blank: Diagnosis) -> Diagnosis:
    return replace(
        blank,
        verdict=examination.verdict,
        outputs=examination.outputs,
        blame=examination.blame(),
        notes=examination.notes(),
    )


@dataclass(frozen=True)
class _Example:
    arguments: tuple[Any, ...]
    examination: Examination

    @property
    def excess(self) -> float:
        return max((output.excess for output in self.examination.outputs), default=math.inf)


def _searched(
    tracer: Tracer, standard: Standard, blank: Diagnosis, examples: int, seed: int
) -> Diagnosis:
    leaves, structure = jax.tree.flatten(blank.arguments)
    parts = (leaf if isinstance(leaf, st.SearchStrategy) else st.just(leaf) for leaf in leaves)
    worst: _Example | None = None
    tried = set_aside = 0

    def attempt(drawn: tuple[Any, ...]) -> tuple[bool, float]:
        nonlocal worst, tried, set_aside
        progress.example(tried + set_aside + 1, examples)
        arguments = structure.unflatten(drawn)
        traced, arrays = tracer(arguments)
        is_usable = all(map(_is_ordinary, arrays))
        example = is_usable and _Example(arguments, _examined(Call(traced, arrays), standard))
        if not example or example.examination.only_underflows:
            set_aside += 1
            return False, -math.inf
        tried += 1
        # An ill-conditioned input is no fault of the code, so the hunt goes on past it.
        fails = example.examination.verdict not in ("accurate", "ill-conditioned")
        if fails or worst is None or (not _fails(worst) and example.excess > worst.excess):
            worst = example
        return fails, math.log10(example.excess + 1e-30)

    search(
        st.tuples(*parts),
        attempt,
        failed=lambda result: result[0],
        score=lambda result: result[1],
        examples=examples,
        seed=seed,
    )
    notes = []
    if set_aside:
        notes.append(
            f"{set_aside} inputs were set aside: they or their results do not fit the dtype."
        )
    if worst is None:
        return replace(
            blank, arguments=(), examples=0, notes=["The search ran no example.", *notes]
        )
    found = _diagnosed(worst.examination, replace(blank, arguments=worst.arguments, examples=tried))
    return replace(found, notes=found.notes + notes)


def _fails(example: _Example) -> bool:
    return example.examination.verdict not in ("accurate", "ill-conditioned")


def _is_ordinary(array: Any) -> bool:
    """Tell whether an array is free of NaN, infinities and subnormal numbers."""
    if not is_float(array):
        return True
    sizes = np.abs([array.real, array.imag])
    return bool(
        (np.isfinite(sizes) & ((sizes == 0) | (sizes >= jnp.finfo(array.dtype).tiny))).all()
    )


def _tolerance(name: str, value: Any) -> float:
    if isinstance(value, np.ndarray | jax.Array) and not value.ndim:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise UsageError(f"{name} must be a finite number from 0 up, not {value!r}")
    return float(value)


def _name(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def _measurement(diagnosis: Diagnosis) -> context.Measurement:
    return context.Measurement(
        check="check",
        subject=diagnosis.function,
        status=diagnosis.verdict,
        error=diagnosis.error,
        budget=diagnosis.tolerance,
        dtype=str(diagnosis.worst.value.dtype) if diagnosis.worst else "",
        target=diagnosis.target,
        emulated=diagnosis.emulated,
    )
