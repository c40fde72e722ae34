"""The hooks into JAX, by its private names.

Emulation hooks in where a whole program is about to be lowered, where it is called, where it
runs, and where JAX chooses the C++ path that would run a program unseen.
Outside a block of ``emulate`` each passes straight through.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from inspect import currentframe
from traceback import walk_stack
from typing import Any

from qnumcheck.jax_internals import private_module, private_names

#: Set once the hooks are in place. Until then no thread emulates, and JAX is untouched.
INSTALLED = threading.Event()


class ConfigValue:
    """A value for each thread, over one for the process. It starts as ``None``.

    With ``dispatch``, JAX keeps its C++ entry points apart for each value; with ``compilation``,
    its compiled programs too. Those caches search the values one by one, so use only a few.
    """

    def __init__(self, name: str, *, dispatch: bool = False, compilation: bool = False) -> None:
        with private_names():
            self._config = private_module("config").config_ext.Config(
                name, None, include_in_jit_key=dispatch, include_in_trace_context=compilation
            )

    @property
    def value(self) -> Any:
        return self._config.value

    @contextmanager
    def __call__(self, value: Any) -> Iterator[None]:
        previous = self._config.swap_local(value)
        try:
            yield
        finally:
            self._config.set_local(previous)

    def set_for_this_thread(self, value: Any) -> None:
        self._config.set_local(value)

    @contextmanager
    def for_the_process(self, value: Any) -> Iterator[None]:
        previous = self._config.get_global()
        self._config.set_global(value)
        try:
            yield
        finally:
            self._config.set_global(previous)


def install(
    *,
    before_lowering: Callable[[Any, Sequence[str], Any, bool], tuple[Any, object | None]],
    around_call: Callable[[Any], AbstractContextManager[object]],
    on_run: Callable[[Sequence[object]], None],
    may_run_unseen: Callable[[Sequence[object]], bool],
    is_logging: Callable[[], bool],
) -> None:
    """Hook into JAX for the rest of the process.

    ``before_lowering(jaxpr, platforms, client, for_export)`` returns the program to compile and a
    tag for it, or ``None``. ``around_call(jaxpr)`` is entered while a program that may not run
    unseen is looked up, compiled and run. ``on_run`` and ``may_run_unseen`` get a compiled
    program's attachments, the tag among them. While ``is_logging()``, no program compiled ahead of
    time runs unseen.
    """
    with private_names():
        lowering, pjit = private_module("interpreters.mlir"), private_module("pjit")
        executor = private_module("interpreters.pxla").ExecuteReplicated
        compiled = private_module("stages").Compiled
        lower, run = lowering.lower_jaxpr_to_module, executor.__call__
        fast_path, call, call_in_python = pjit._get_fastpath_data, compiled.__call__, compiled.call
        compile_and_run = pjit._pjit_call_impl_python

    @wraps(lower)
    def hooked_lower(name: str, jaxpr: Any, *args: Any, **kwargs: Any) -> Any:
        for_export = getattr(kwargs.get("lowering_parameters"), "for_export", False)
        platforms, client = kwargs.get("platforms", ()), kwargs.get("backend")
        jaxpr, tag = before_lowering(jaxpr, platforms, client, for_export)
        result = lower(name, jaxpr, *args, **kwargs)
        if tag is not None:
            result.keepalive.append(tag)
        return result

    @wraps(compile_and_run)
    def hooked_compile_and_run(*args: Any, **kwargs: Any) -> Any:
        with around_call(kwargs["jaxpr"]):
            return compile_and_run(*args, **kwargs)

    @wraps(run)
    def hooked_run(self: Any, *args: Any, **kwargs: Any) -> Any:
        on_run(getattr(self, "keepalive", None) or ())
        return run(self, *args, **kwargs)

    @wraps(fast_path)
    def hooked_fast_path(executable: Any, *args: Any, **kwargs: Any) -> Any:
        attachments = getattr(getattr(executable, "unsafe_call", None), "keepalive", None) or ()
        return fast_path(executable, *args, **kwargs) if may_run_unseen(attachments) else None

    @wraps(call)
    def hooked_call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not is_logging():
            return call(self, *args, **kwargs)
        shard = getattr(self._executable, "shard_const_args", list)  # JAX 0.10.0 has none.
        constants = list(shard(self._params.const_args))
        return call_in_python(self._params._replace(const_args=constants), *args, **kwargs)[0]

    lowering.lower_jaxpr_to_module = hooked_lower
    pjit._pjit_call_impl_python = hooked_compile_and_run
    executor.__call__ = hooked_run
    pjit._get_fastpath_data = hooked_fast_path
    compiled.__call__ = hooked_call
    INSTALLED.set()


def in_outermost_dispatch() -> bool:
    """Tell, within ``may_run_unseen``, whether no other call of a jitted function is under way."""
    file = private_module("pjit").__file__
    return sum(frame.f_code.co_filename == file for frame, _ in walk_stack(currentframe())) == 1
