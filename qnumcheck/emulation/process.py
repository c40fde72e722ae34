"""Emulation for a whole process, which begins when the process imports JAX.

Scripts often set ``JAX_ENABLE_X64`` or ``XLA_FLAGS`` first, and JAX reads them only once.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from qnumcheck.core import context
from qnumcheck.emulation.log import Log
from qnumcheck.targets.device import is_emulated


@contextmanager
def emulate_process(log: Log) -> Iterator[None]:
    """Give every thread the arithmetic of the log's target, and fill the log."""
    with context.using(target=log.target.name), ExitStack() as stack:

        def begin() -> None:
            from qnumcheck.emulation import state

            # The trial comes last because it starts JAX's backend, which fixes its settings.
            stack.callback(finish, state.self_test)
            stack.enter_context(state.whole_process(log))

        def finish(self_test: Callable[[], None]) -> None:
            log.emulated = is_emulated(log.target)
            if log.emulated:
                self_test()

        if "jax" in sys.modules:
            begin()
        else:
            finder = _AfterJaxImport(begin)
            sys.meta_path.insert(0, finder)
            stack.callback(sys.meta_path.remove, finder)
        yield


class _AfterJaxImport:
    """A finder that lets the others find JAX, and calls a function once JAX has loaded."""

    def __init__(self, then: Callable[[], None]) -> None:
        self._then = then

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != "jax":
            return None
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        if (spec := next(filter(None, specs), None)) is None:
            return None
        loader: Any = spec.loader
        load = loader.exec_module

        def load_and_call(module: ModuleType) -> None:
            load(module)
            if module.__name__ == name:
                self._then()

        loader.exec_module = load_and_call
        return spec
