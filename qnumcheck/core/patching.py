"""Changes to the whole process, which several threads may want at once."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


class SharedPatch:
    """The first thread in makes the change, and the last one out undoes it."""

    def __init__(self) -> None:
        self._lock, self._undo, self._users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def held(self, patch: Callable[[ExitStack], object], *, always: bool = False) -> Iterator[None]:
        """``patch`` leaves its undoing on the stack. With ``always``, each user adds its own."""
        try:
            with self._lock:
                self._users += 1
                if always or self._users == 1:
                    patch(self._undo)
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()


def wrap_attribute(undo: ExitStack, owner: object, name: str, wrap: Callable[[Any], Any]) -> None:
    """Replace a function that a class or a module itself defines, until the stack is closed."""
    original = vars(owner)[name]
    undo.callback(setattr, owner, name, original)
    setattr(owner, name, wrap(original))


@contextmanager
def collector_paused() -> Iterator[None]:
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
