"""Calls a function while this thread's processor rounds another way than to nearest."""

import ctypes
import os
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from qnumcheck.exact.threads import one_blas_thread

Returned = TypeVar("Returned")

# Where the two bits of the mode lie in the values of C's fenv.h.
_SHIFTS = {"x86_64": 10, "aarch64": 22, "arm64": 22, "AMD64": 8, "ARM64": 8}
_SHIFT = _SHIFTS.get(platform.machine())
#: Upward and downward, in either order, and then toward zero. An unknown processor has none.
DIRECTED = () if _SHIFT is None else tuple(mode << _SHIFT for mode in (1, 2, 3))


def rounding(mode: int, call: Callable[[], Returned], seconds: float) -> Returned:
    """Make a call in a mode, and raise ``TimeoutError`` if it is still going after some seconds.

    A loop such as ``while total + term != total`` never ends when sums round upward.
    """
    before = _libm().fegetround()
    try:
        with one_blas_thread(), _deadline(seconds):
            _libm().fesetround(mode)
            return call()
    finally:
        _libm().fesetround(before)


@cache
def _libm() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if os.name == "nt" else None)


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    # Unlike a signal, this reaches any thread, and leaves the user's handlers alone.
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    thread = ctypes.c_ulong(threading.get_ident())
    timer = threading.Timer(seconds, interrupt, (thread, ctypes.py_object(TimeoutError)))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
