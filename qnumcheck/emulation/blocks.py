"""``emulate``: run JAX code with a device's arithmetic."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar, overload

from qnumcheck.core import context
from qnumcheck.core.errors import UsageError
from qnumcheck.emulation.log import Log
from qnumcheck.targets.device import is_emulated
from qnumcheck.targets.table import Target, get_target

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_RETURNS_BEFORE_RUNNING = (
    inspect.isgeneratorfunction,
    inspect.iscoroutinefunction,
    inspect.isasyncgenfunction,
    inspect.isclass,
)


def emulate(target: str | Target) -> "Emulation":
    """Give the JAX code of a ``with`` block, or of a decorated function, a target's arithmetic.

    ``with emulate("tpu") as log`` also gives the log of what ran. Blocks nest and belong to their
    thread. For the device that JAX is really on, the arithmetic is native.
    """
    return Emulation(get_target(target))


class Emulation(threading.local):
    """A context manager and decorator, which any thread may enter any number of times."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._open: list[AbstractContextManager[Log]] = []

    def __repr__(self) -> str:
        return f"<emulation of {self._target}: it holds only in a with block, or as a decorator>"

    def __enter__(self) -> Log:
        block = _block(self._target, lists=True, logs_native=True)
        log = block.__enter__()
        self._open.append(block)
        return log

    def __exit__(self, *exception: Any) -> None:
        self._open.pop().__exit__(None, None, None)

    def __call__(self, function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        if any(test(function) for test in _RETURNS_BEFORE_RUNNING):
            raise UsageError(
                "emulate cannot decorate a class, a generator or an async function, whose code "
                "runs after the call has returned. Use `with emulate(...)` around the JAX code."
            )

        @wraps(function)
        def emulated(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
            with _block(self._target, lists=False):
                return function(*args, **kwargs)

        return emulated


@overload
@contextmanager
def arithmetic(
    dtype: str | None,
    target: str | Target,
    precision: str | None = None,
    *,
    lists: bool = False,
    beside_host: bool = False,
) -> Iterator[Log]: ...
@overload
@contextmanager
def arithmetic(
    dtype: str | None,
    target: None = None,
    precision: str | None = None,
    *,
    lists: bool = False,
    beside_host: bool = False,
) -> Iterator[None]: ...
@contextmanager
def arithmetic(
    dtype: str | None,
    target: str | Target | None = None,
    precision: str | None = None,
    *,
    lists: bool = False,
    beside_host: bool = False,
) -> Iterator[Log | None]:
    """Compute in a dtype, on a target and at a precision of products, in this thread.

    What is ``None`` stays as it is. With a target this yields a log, which has no products
    or functions unless it ``lists``: that keeps small calls fast. For the real device the log stays
    empty, and JAX is not hooked into. ``beside_host``, work put on the CPU by name is native.
    """
    import jax

    with ExitStack() as stack:
        if dtype:
            stack.enter_context(jax.enable_x64(dtype == "complex128"))
            stack.enter_context(context.using(dtype=dtype))
        if precision:
            stack.enter_context(jax.default_matmul_precision(precision))
        if target is None:
            yield None
        else:
            yield stack.enter_context(
                _block(get_target(target), lists=lists, beside_host=beside_host)
            )


@contextmanager
def _block(
    target: Target, *, lists: bool, logs_native: bool = False, beside_host: bool = False
) -> Iterator[Log]:
    """The real device needs the hooks only to suspend an emulation, or if its runs are logged."""
    log = Log(target, is_emulated(target), lists)
    from qnumcheck.emulation.hooks import INSTALLED

    with context.using(target=target), ExitStack() as stack:
        is_needed = log.emulated or logs_native
        if is_needed or INSTALLED.is_set():
            from qnumcheck.emulation import state

            if is_needed or state.is_emulating():
                stack.enter_context(state.block(log, beside_host))
        yield log
