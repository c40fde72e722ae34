"""Works around a fault of JAX's caches.

After x64 is switched, they may hand out a NumPy constant in its old width for as long as an old
jaxpr is alive. That loses digits, or fails while tracing, lowering or running. Clearing them cures
it, unless the user's own code keeps the jaxpr.
"""

import gc
import re
from collections.abc import Callable
from typing import TypeVar

import jax
import numpy as np

from qnumcheck import jax_internals
from qnumcheck.core.errors import UsageError
from qnumcheck.frontends.variables import variables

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


def _has_stale_constant(function: object) -> bool:
    arrays = (x for x in variables(function) if type(x) is np.ndarray and x.dtype in _WIDE)
    return any(
        jax_internals.held_dtype(x) != jax.dtypes.canonicalize_dtype(x.dtype) for x in arrays
    )
