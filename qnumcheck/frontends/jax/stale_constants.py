"""Works around a fault of JAX's caches.

After x64 is switched, they may hand out a NumPy constant in its old width for as long as an old
jaxpr is alive. That loses digits, or fails while tracing, lowering or running. Clearing them cures
it, unless the user's own code keeps the jaxpr.
"""

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import jax
import numpy as np

from qnumcheck import jax_internals
from qnumcheck.core.errors import UsageError
from qnumcheck.frontends.variables import swap, variables

Result = TypeVar("Result")

_WIDE = (np.complex128, np.float64, np.int64)
_SYMPTOMS = re.compile(
    r"same dtypes, got \w+\d\d, \w+\d\d|verifier errors|RuntimeProgramInputMismatch"
    r"|buffer with incompatible size"
)


def despite_stale_constants(function: object, work: Callable[[], Result]) -> Result:
    """Do work that traces a function afresh, with clear caches if they are seen to be stale."""
    if not _has_stale_constant(function):
        try:
            return work()
        except Exception as error:
            if not _SYMPTOMS.search(str(error)):
                raise
    # Outside the handler, since the exception's frames keep the constant alive.
    jax.clear_caches()  # type: ignore[no-untyped-call]
    jax_internals.release_failed_traces()
    gc.collect()
    try:
        return work()
    except Exception as error:
        if not (_SYMPTOMS.search(str(error)) and _has_stale_constant(function)):
            raise
        raise UsageError(
            "JAX holds a NumPy array of this function in the width that it had before x64 was "
            "switched, as a jaxpr from then is still alive. Delete that, or copy the array."
        ) from error


@contextmanager
def with_fresh_constants(function: object) -> Iterator[None]:
    """Give a function copies of its stale arrays, for a call while its own jaxpr is alive."""
    reached = list(variables(function))
    pairs = [(array, array.copy(order="K")) for array in filter(_is_stale, reached)]
    try:
        swap({id(old): new for old, new in pairs}, reached)
        yield
    finally:
        swap({id(new): old for old, new in pairs}, reached)


def _has_stale_constant(function: object) -> bool:
    return any(map(_is_stale, variables(function)))


def _is_stale(x: Any) -> bool:
    is_wide = type(x) is np.ndarray and x.dtype in _WIDE
    return is_wide and jax_internals.held_dtype(x) != jax.dtypes.canonicalize_dtype(x.dtype)
