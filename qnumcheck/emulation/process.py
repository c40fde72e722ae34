"""Emulation for a whole process, which begins when the process imports JAX.

Scripts often set ``JAX_ENABLE_X64`` or ``XLA_FLAGS`` first, and JAX reads them only once.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from wrapt import register_post_import_hook

from qnumcheck.core import context
from qnumcheck.emulation.log import Log
from qnumcheck.targets import is_emulated


@contextmanager
def emulate_process(log: Log, is_exempt: Callable[..., bool] | None = None) -> Iterator[None]:
    """Give every thread the arithmetic of the log's target, and fill the log.

    Work that is put on the CPU by name stays native, and so does what ``is_exempt`` chooses.
    """
    is_open = True

    def begin(jax: object) -> None:
        if is_open:  # An import hook cannot be withdrawn.
            from qnumcheck.emulation import state

            # The trial comes last because it starts JAX's backend, which fixes its settings.
            stack.callback(finish, state.self_test)
            stack.enter_context(state.whole_process(log, is_exempt))

    def finish(self_test: Callable[[], None]) -> None:
        log.emulated = is_emulated(log.target)
        if log.emulated:
            self_test()

    with context.using(target=log.target), ExitStack() as stack:
        register_post_import_hook(begin, "jax")
        try:
            yield
        finally:
            is_open = False


@contextmanager
def x64_in_every_thread(dtype: str) -> Iterator[None]:
    """Set x64 to suit a dtype. JAX's own context manager reaches one thread."""
    import jax

    config: Any = jax.config
    before = jax.enable_x64.get_global()
    config.update("jax_enable_x64", dtype == "complex128")
    try:
        yield
    finally:
        config.update("jax_enable_x64", before)
