"""Spreading files over the cores, when there is enough work to pay for the processes."""

import gc
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, TypeVar

from qnumcheck.core.errors import LimitError
from qnumcheck.core.files import cores
from qnumcheck.core.patching import collector_paused
from qnumcheck.lint.reading.parsing import on_deep_stack

Job = TypeVar("Job")
Result = TypeVar("Result")

# About a third of a second of work, which is what starting a process can cost.
_BYTES_FOR_A_PROCESS = 500_000
_SAMPLE = 40
# In a worker: what it does, which keeps its state from one job to the next.
_work: list[Callable[[Any], Any]] = []


def spread(work: Callable[[Job], Result], jobs: Sequence[Job], size: int) -> list[Result]:
    """Return the result of each job, in order. ``size`` is their source in bytes."""
    processes = min(cores(), len(jobs), size // _BYTES_FOR_A_PROCESS)
    # An analysis frees its own cycles, and the collector would only visit what is kept.
    with collector_paused():
        if processes < 2 or import_module("multiprocessing").current_process().daemon:
            return list(map(work, jobs))
        # A few are done first, so that forked workers start with what most jobs need.
        sample = range(_SAMPLE, len(jobs), _SAMPLE)
        first = {index: work(jobs[index]) for index in sample}
        rest = [job for index, job in enumerate(jobs) if index not in first]
        results = iter(_in_workers(work, rest, processes))
        return [first[index] if index in first else next(results) for index in range(len(jobs))]


def _in_workers(work: Callable[[Job], Result], jobs: Sequence[Job], processes: int) -> list[Result]:
    # Imported here, as a run from the cache would spend a tenth of its time on that.
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    # A fork is the quickest start, but it would copy the locks of other threads, JAX's included.
    forks = sys.platform == "linux" and threading.active_count() == 1 and "jax" not in sys.modules
    context = multiprocessing.get_context("fork" if forks else "spawn")
    pool = ProcessPoolExecutor(processes, context, _start_worker, (work,))
    try:
        size = min(32, 1 + len(jobs) // (8 * processes))
        batches = (jobs[start : start + size] for start in range(0, len(jobs), size))
        return [result for results in pool.map(_do, batches) for result in results]
    except BrokenExecutor:
        raise LimitError("a worker process was killed, perhaps for lack of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _do(batch: Sequence[object]) -> list[Any]:
    """One thread serves the whole batch, since each new one must fault its stack in."""
    return on_deep_stack(lambda: list(map(_work[0], batch)))


def _start_worker(work: Callable[[Any], Any]) -> None:
    _work.append(work)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C, for all.
    gc.freeze()  # A collection would otherwise copy the pages that a fork shares.
    gc.disable()
