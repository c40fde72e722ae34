"""Trying a cure on the circuits that failed, before it is advised."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import FrameType
from typing import Any

from qnumcheck.core.frames import is_installed, is_user_file
from qnumcheck.core.hazards import HAZARDS, Cause
from qnumcheck.core.wording import listed
from qnumcheck.targets.function_errors import FAITHFUL_ULPS
from qnumcheck.verification.causes import product_places
from qnumcheck.verification.comparison import Outcome
from qnumcheck.verification.harness import Harness
from qnumcheck.verification.result import worst_of

_MOST_NAMED = 3


def tried(cause: Cause, witnesses: Sequence[Outcome], harness: Harness) -> Cause:
    """Return the cause with a cure that is known to work, or with what stands in its way."""
    if cause.hazard == "matmul-precision-default":
        return _at_highest(cause, witnesses, harness.at_precision("highest"))
    if cause.hazard == "single-in-double" and (names := _early_constants(witnesses[0], harness)):
        seen = f"{cause.cause}: these were built before x64 was switched on: {listed(names)}"
        cure = "Switch x64 on before they are imported, as with JAX_ENABLE_X64=1."
        return Cause(seen, cure, cause.hazard)
    return cause


def _at_highest(cause: Cause, witnesses: Sequence[Outcome], harness: Harness) -> Cause:
    worst = worst_of(harness.run(witness.circuit) for witness in witnesses)
    if worst.ok:
        return replace(cause, cure=f"{cause.cure}\n    (tried: with --precision highest it passes)")
    trial = f"\n    (tried: with --precision highest, {worst})"
    log = harness.log_of(worst.circuit)
    if log.products:
        first = log.products[0]
        return Cause(product_places(log.target, log.products), first.advice + trial, first.hazard)
    if approximate := [each for each in log.functions if each.ulps > FAITHFUL_ULPS]:
        seen = f"{log.target} approximates {listed(map(str, approximate[:_MOST_NAMED]))}"
        hazard = HAZARDS["approximate-function"]
        return Cause(f"{cause.cause}; and {seen}", hazard.cure + trial, hazard.name)
    hazard = HAZARDS["half-precision-circuit"]
    return Cause(cause.cause, hazard.cure + trial, hazard.name)


def _early_constants(witness: Outcome, harness: Harness) -> list[str]:
    """Name the single-precision JAX arrays among the globals that the simulator's code reads."""
    if not (jax := sys.modules.get("jax")):
        return []
    read: dict[str, Any] = {}

    def look(frame: FrameType, event: str, _: object) -> None:
        file, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
        is_library = is_installed(file) and module.partition(".")[0] not in ("jax", "qnumcheck")
        if event == "call" and (is_library or is_user_file(file)):
            read.update(_globals_read(frame, module))

    jax.clear_caches()  # A function that is compiled runs no Python.
    previous = sys.getprofile()
    sys.setprofile(look)
    try:
        harness.log_of(witness.circuit)
    finally:
        sys.setprofile(previous)

    def is_single(value: Any) -> bool:
        parts = value.values() if isinstance(value, dict) else value
        leaves = parts if isinstance(value, dict | list | tuple) else [value]
        return any(isinstance(x, jax.Array) and x.dtype in ("float32", "complex64") for x in leaves)

    return [name for name, value in read.items() if is_single(value)][:_MOST_NAMED]


def _globals_read(frame: FrameType, module: str) -> Iterator[tuple[str, Any]]:
    names = frame.f_code.co_names
    for name in filter(frame.f_globals.__contains__, names):
        yield f"{module}.{name}", (value := frame.f_globals[name])
        if isinstance(value, type(sys)):
            yield from (
                (f"{value.__name__}.{x}", vars(value)[x]) for x in names if x in vars(value)
            )
