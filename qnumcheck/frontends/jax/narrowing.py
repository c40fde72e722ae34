"""Finds the doubles that JAX rounded to single precision while it traced a function.

A Python number shows in a second trace with x64 on. A NumPy array that outlives the call does not,
as JAX remembers the width that it first gave it. It is looked for in the function's variables.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import jax
import numpy as np

from qnumcheck.core.formats import FLOAT32, FLOAT64, format_of
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.jax.conversion import Conversion
from qnumcheck.frontends.variables import variables
from qnumcheck.program.steps import Program
from qnumcheck.program.types import is_float

# Keeps the second trace out of the caches that the user's own calls with x64 will read.
_SECOND_TRACE: Any = jax.make_user_context(False)  # type: ignore[no-untyped-call, unused-ignore]

_Groups = dict[object, list[Array]]


def narrowed_constants(
    program: Program, function: object, traced: Callable[..., Any], arrays: Sequence[Any]
) -> dict[int, Array]:
    """``program`` came from ``traced(*arrays)``, which calls the user's ``function``."""
    held = _grouped(program)
    if not held or jax.config.values["jax_enable_x64"]:
        return {}
    found: dict[int, Array] = {}
    for key, doubles in _second_trace(traced, arrays).items():
        singles = held.get(key, [])
        # Several numbers on one line may round alike, so they are matched in their order.
        if len(singles) == len(doubles):
            found |= dict(zip(map(id, singles), doubles, strict=True))
        elif all(np.array_equal(each, doubles[0]) for each in doubles):
            found |= dict.fromkeys(map(id, singles), doubles[0])
    found = {key: double for key, double in found.items() if is_double(double)}
    missing = [x for singles in held.values() for x in singles if x.ndim and id(x) not in found]
    shapes = {single.shape for single in missing}
    named = variables(function) if missing else ()
    by_content = {_content(x): x for x in named if is_double(x) and x.shape in shapes}
    return found | {id(x): by_content[key] for x in missing if (key := _content(x)) in by_content}


def is_double(value: object) -> bool:
    """Tell whether this is a NumPy array or scalar in double precision."""
    is_numpy = isinstance(value, np.ndarray | np.generic) and is_float(value)
    return is_numpy and format_of(getattr(value, "dtype", None)) is FLOAT64


@contextmanager
def with_x64(purpose: str) -> Iterator[None]:
    """Each purpose has caches of its own."""
    with _SECOND_TRACE(purpose), jax.enable_x64(True):
        yield


def _second_trace(traced: Callable[..., Any], arrays: Sequence[Any]) -> _Groups:
    # A function with dtypes of its own may not trace so. Its constants then count as given.
    with (
        suppress(Exception),
        warnings.catch_warnings(action="ignore"),
        with_x64("constants"),
        jax.disable_jit(False),
    ):
        return _grouped(Conversion().program(jax.make_jaxpr(traced)(*map(_widened, arrays))))
    return {}


def _widened(array: Any) -> Any:
    if not is_float(array) or format_of(array.dtype) is not FLOAT32:
        return array
    dtype = np.promote_types(array.dtype, np.float64)
    described: Any = jax.ShapeDtypeStruct
    return described(array.shape, dtype, weak_type=array.weak_type)


def _grouped(program: Program) -> _Groups:
    """Group a program's constants by their place in the source, and by their value as singles."""
    groups: _Groups = defaultdict(list)
    for array, step in program.read_constants():
        if is_float(array) and format_of(array.dtype).width >= 32 and not step.is_internal:
            groups[step.frames[:1], _content(array)].append(array)
    return groups


def _content(array: Array) -> tuple[tuple[int, ...], bytes]:
    return array.shape, array.astype(np.complex64).tobytes()
