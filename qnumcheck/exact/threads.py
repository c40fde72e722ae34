"""BLAS on one thread.

On products that fit the cache, threads gain little, and when the cores are busy (as under
pytest-xdist) they spin while waiting for each other: the oracle then runs 20 times slower.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# The setting belongs to the process, so the first thread in sets it and the last one out undoes it.
_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_libraries().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")
