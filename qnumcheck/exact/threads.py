"""BLAS on one thread.

On products that fit the cache, threads gain little, and when the cores are busy (as under
pytest-xdist) they spin while waiting for each other: the oracle then runs 20 times slower.
"""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from qnumcheck.core.patching import SharedPatch

_LIMIT = SharedPatch()


def one_blas_thread() -> AbstractContextManager[None]:
    return _LIMIT.held(lambda undo: undo.enter_context(_libraries().limit(limits=1)))


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")
