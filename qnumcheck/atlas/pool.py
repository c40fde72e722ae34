"""Shares cells among worker processes, and carries on when one of them dies or hangs.

The workers are plain subprocesses. One spawned by ``multiprocessing``, or by a pool built on it,
starts with the working folder on its path, where a user's ``struct.py`` hides Python's.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib import metadata
from queue import SimpleQueue
from typing import IO, TypeAlias

from qnumcheck.atlas.worker import CellValues, NoResult, Task
from qnumcheck.core.files import cores

Reply: TypeAlias = tuple[Task, CellValues | NoResult]

# Seconds of silence after which a worker is taken to hang.
TIME_LIMIT = 300
# After this many deaths the rest of a job is given up: each new start costs seconds.
_MAX_CRASHES = 3
_COMMAND = (sys.executable, "-P", "-c", "from qnumcheck.atlas.worker import main; main()")


def computed(jobs: Sequence[Sequence[Task]], quick: bool = False) -> Generator[Reply, None, None]:
    """Yield a reply to every task, as they come. Each job has a process to itself."""
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(cores()) as threads:
        workers = _Workers(_environment(cache, quick))
        try:
            for job in jobs:
                threads.submit(workers.finish, job).add_done_callback(workers.inbox.put)
            for _ in range(len(jobs) + sum(map(len, jobs))):
                message = workers.inbox.get()
                if isinstance(message, Future):
                    message.result()
                else:
                    yield message
        finally:
            workers.stop()


def _environment(cache: str, quick: bool) -> dict[str, str]:
    environment = os.environ | {
        "JAX_PLATFORMS": "cpu",
        # Many programs are the same in several columns, and are then compiled once.
        "JAX_COMPILATION_CACHE_DIR": cache,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        # The cores are busy with other workers, and spinning threads would only slow those.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    if quick:
        # A quick run is nearly all compilation. These halve it, and can change a last bit, since
        # multiplies and adds are fused elsewhere. Later versions abort on the flag.
        environment["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
        if metadata.version("jaxlib").startswith("0.10."):
            flags = environment.get("XLA_FLAGS", "")
            environment["XLA_FLAGS"] = f"--xla_cpu_use_fusion_emitters=false {flags}"
    return environment


class _Workers:
    """The worker processes of one run."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.inbox: SimpleQueue[Reply | Future[None]] = SimpleQueue()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._lock = threading.Lock()
        self._stopped = False
        self._environment = environment

    def finish(self, job: Sequence[Task]) -> None:
        """Put a reply to each task of a job in the inbox."""
        tasks, cause = list(job), ""
        for _ in range(_MAX_CRASHES):
            if tasks and (cause := self._work(tasks)):
                self.inbox.put((tasks.pop(0), NoResult("crashed", cause)))
        untried = NoResult("crashed", f"not tried after {_MAX_CRASHES} crashes; last, {cause}")
        for task in tasks:
            self.inbox.put((task, untried))

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for process in self._processes:
                process.kill()

    def _work(self, tasks: list[Task]) -> str:
        """Take tasks off the list as one process answers them. Return why it stopped early."""
        if self._stopped:
            return "interrupted"
        with tempfile.TemporaryFile() as request, tempfile.TemporaryFile() as errors:
            try:
                pickle.dump(([column.spec for _, column in tasks], tasks), request)
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                return f"the simulator cannot be passed to another process: {error}"
            request.seek(0)
            with self._started(request, errors) as process:
                with suppress(EOFError, pickle.UnpicklingError):
                    while tasks:
                        asked = time.monotonic()
                        reply = _next_reply(process)
                        self.inbox.put((tasks.pop(0), reply))
                if not tasks:
                    process.kill()
                    return ""
            if time.monotonic() - asked >= TIME_LIMIT:
                return f"no answer in {TIME_LIMIT} seconds"
            return _death(process, errors)

    def _started(self, request: IO[bytes], errors: IO[bytes]) -> subprocess.Popen[bytes]:
        with self._lock:
            process = subprocess.Popen(
                _COMMAND,
                stdin=request,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=self._environment,
            )
            self._processes.append(process)
            if self._stopped:
                process.kill()
            return process


def _next_reply(process: subprocess.Popen[bytes]) -> CellValues | NoResult:
    assert process.stdout
    timer = threading.Timer(TIME_LIMIT, process.kill)
    timer.start()
    try:
        reply: CellValues | NoResult = pickle.load(process.stdout)
    finally:
        timer.cancel()
    return reply


def _death(process: subprocess.Popen[bytes], errors: IO[bytes]) -> str:
    status = process.returncode
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    errors.seek(max(errors.seek(0, os.SEEK_END) - 300, 0))
    last_words = errors.read().decode(errors="replace").strip().splitlines()[-1:]
    return ": ".join([f"the process died ({how})", *last_words])
