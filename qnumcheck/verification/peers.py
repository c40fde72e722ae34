"""The other processes that ``jax.distributed`` has joined to this one."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Thread
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qnumcheck.core.errors import UnsupportedError
from qnumcheck.core.loading import described_exception

#: How long a process waits for the others, beyond ten times what its own share of the work took.
PATIENCE_SECONDS = 60.0


def are_joined() -> bool:
    jax = sys.modules.get("jax")
    return bool(jax and jax.distributed.is_initialized() and jax.process_count() > 1)


def raise_if_lost(error: BaseException) -> None:
    """A failure of JAX's runtime among several processes is no fault of the simulator's."""
    if are_joined() and (
        isinstance(error, sys.modules["jax"].errors.JaxRuntimeError) or "Gloo" in str(error)
    ):
        raise _lost(described_exception(error)) from error


@contextmanager
def watched() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise_if_lost(error)
        raise


def summed(table: NDArray[np.float64], own_seconds: float) -> NDArray[np.float64]:
    """Add up a table over all the processes."""
    # Sent as integers, since JAX narrows a float64 unless x64 is on.
    tables = gathered(table[None].view(np.uint32), own_seconds)
    return np.asarray(tables.view(np.float64).sum(0))


def gathered(array: Any, own_seconds: float = 0.0) -> NDArray[Any]:
    """Return every process's part of a small array."""
    from jax.experimental.multihost_utils import process_allgather

    seconds = PATIENCE_SECONDS + 10 * own_seconds
    return _within(seconds, lambda: np.asarray(process_allgather(array, tiled=True)))


def _within(seconds: float, work: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """A collective cannot be interrupted, so it runs on a thread that may be left behind."""
    future: Future[NDArray[Any]] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    try:
        with watched():
            return future.result(seconds)
    except TimeoutError:
        raise _lost(f"no answer in {seconds:.0f} s") from None


def _lost(cause: str) -> UnsupportedError:
    return UnsupportedError(
        f"a peer process was lost, or has left the run ({cause[:300]}). Look at its log, and start "
        "all the processes again"
    )
