"""Works around a fault of JAX's caches.

After x64 is switched, they may hand out a NumPy constant in its old width for as long as an old
jaxpr is alive. That fails while tracing, lowering or running, and clearing them cures it.
"""

import gc
import re
from collections.abc import Callable
from typing import TypeVar

import jax

Result = TypeVar("Result")

_SYMPTOMS = re.compile(
    r"same dtypes, got \w+\d\d, \w+\d\d|verifier errors|RuntimeProgramInputMismatch"
    r"|buffer with incompatible size"
)


def despite_stale_constants(work: Callable[[], Result]) -> Result:
    """Do work that traces afresh, and do it again with clear caches if it fails in that way."""
    try:
        return work()
    except Exception as error:
        if not _SYMPTOMS.search(str(error)):
            raise
    # Outside the handler, since the exception's frames keep the constant alive.
    jax.clear_caches()  # type: ignore[no-untyped-call]
    gc.collect()
    return work()
