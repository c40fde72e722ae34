"""What is read from JAX through its private names, for emulation and for the front end."""

import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from inspect import currentframe, getclosurevars, isfunction
from itertools import takewhile
from pathlib import Path
from traceback import walk_stack
from types import CodeType
from typing import Any, NamedTuple

import jax

from qnumcheck.core.errors import UnsupportedError
from qnumcheck.core.frames import Frame, frame_at

_JAX_FOLDER = f"{Path(jax.__file__).parent}{os.sep}"
_HOOKS = (__file__, f"{Path(__file__).with_name('emulation')}{os.sep}")
#: The jitted helpers of JAX's matrix functions, with the names that a program knows them by.
HELPERS = {"_calc_P_Q": "expm approximant", "_squaring": "expm squaring", "_sqrtm": "sqrtm"}


def moved(detail: object) -> UnsupportedError:
    """Return the error for a JAX whose private parts are not as this file expects."""
    return UnsupportedError(
        f"qnumcheck does not work with JAX {jax.__version__}, whose internals have changed "
        f"({detail}). Upgrade qnumcheck, or install a JAX from 0.10 to 0.12."
    )


@contextmanager
def private_names() -> Iterator[None]:
    try:
        yield
    except (AttributeError, ImportError, KeyError, TypeError) as error:
        raise moved(error) from error


def private_module(name: str) -> Any:
    return import_module(f"jax._src.{name}")


def frames(source_info: Any) -> tuple[Frame, ...]:
    """Return the frames outside JAX of an equation's ``source_info``, innermost first.

    They end at the function that was traced: the rest belong to the equation that calls it.
    """
    return tuple(_outside_jax(_stack(source_info)))


def calling_frames() -> Iterator[Frame]:
    """Yield this thread's frames outside JAX and the hooks into it, innermost first."""
    for frame, line in walk_stack(currentframe()):
        if not frame.f_code.co_filename.startswith((_JAX_FOLDER, *_HOOKS)):
            yield Frame(frame.f_code.co_filename, line, frame.f_code.co_qualname)


def _stack(source_info: Any) -> list[tuple[CodeType, int]]:
    """Return the code and the offset of each call that led to an equation, innermost first."""
    with private_names():
        traceback = source_info.traceback
        return [] if traceback is None else list(zip(*traceback.raw_frames(), strict=True))


def _outside_jax(stack: Sequence[tuple[CodeType, int]]) -> list[Frame]:
    return [frame_at(code, offset) for code, offset in stack if not is_jax_file(code.co_filename)]


def called(source_info: Any) -> tuple[str, ...]:
    """Return the names of the functions of JAX's that ran below the innermost line outside JAX."""
    inside = takewhile(lambda call: is_jax_file(call[0].co_filename), _stack(source_info))
    return tuple(code.co_name for code, _ in inside)


def held_dtype(array: Any) -> Any:
    """Return the dtype in which a trace would get a NumPy array, which JAX may have cached."""
    with private_names():
        return private_module("dtypes").canonicalize_value(array).dtype


def written_in(source_info: Any) -> str:
    """Return ``file:function`` for the innermost frame outside the core of JAX."""
    for code, _ in _stack(source_info):
        if not code.co_filename.startswith(f"{_JAX_FOLDER}_src"):
            return f"{code.co_filename.replace(os.sep, '/')}:{code.co_qualname}"
    return ""


def lowered_as(primitive: Any) -> Any:
    """Return the JAX function that a primitive is compiled as by default, or ``None``."""
    with private_names():
        entry = private_module("interpreters.mlir")._lowerings.get(primitive)
        rule = entry.rule if entry else None
    return getclosurevars(rule).nonlocals.get("fun") if isfunction(rule) else None


class CustomCall(NamedTuple):
    """A call of a function with a custom rule: the frames that led to it, and whose the rule is.

    ``is_outside_jax`` is ``None`` where the traceback does not show that.
    """

    frames: list[Frame]
    is_outside_jax: bool | None


def custom_calls(source_info: Any) -> list[CustomCall]:
    """Return those that were running when an equation was made, innermost first."""
    calls, stack, is_outside = [], _stack(source_info), None
    for depth, (code, _) in enumerate(stack):
        if code.co_name == "_flatten_jvp":
            is_outside = not is_jax_file(stack[depth - 1][0].co_filename)
        elif code.co_qualname in ("custom_jvp.__call__", "custom_vjp.__call__"):
            callers = stack[depth + 2 :]
            if is_outside is None and callers and is_jax_file(callers[0][0].co_filename):
                is_outside = False
            calls.append(CustomCall(_outside_jax(callers), "vjp" in code.co_qualname or is_outside))
            is_outside = None
    return calls


def definition(rule: Any) -> str:
    """Return ``name at file:line`` for a function among an equation's parameters."""
    with private_names():
        return str(rule.debug_info.func_src_info)


def is_jax_file(file: str) -> bool:
    return file.startswith(_JAX_FOLDER)


def is_derivative(source_info: Any) -> bool:
    """Tell whether an equation was made under ``jvp``, on which all differentiation rests."""
    with private_names():
        return any(scope.name == "jvp" for scope in source_info.name_stack.stack)


def without_mutation(jaxpr: Any) -> Any:
    """Return a closed jaxpr with plain arrays in place of the mutable ones that it makes."""
    with private_names():
        return private_module("state.discharge").discharge_state(jaxpr, should_discharge=False)


def is_tracing() -> bool:
    """Tell whether this thread is inside ``jit``, ``grad`` or another transformation."""
    with private_names():
        return not private_module("core").trace_state_clean()


def scan_sizes(params: Mapping[str, Any]) -> tuple[int, int]:
    """Return how many of a scan's operands are constants, and how many are carried."""
    if "ft_in" in params:
        constants, carried, _ = params["ft_in"].unpack()
        return len(constants), len(carried)
    return params["num_consts"], params["num_carry"]


def expanded(equation: Any) -> Any:
    """Return the jaxpr that a ``call_hi_primitive`` stands for."""
    expand = partial(equation.primitive.to_lojax, **equation.params)
    return jax.make_jaxpr(expand)(*(atom.aval for atom in equation.invars))


def global_precision() -> Any:
    """Return the ``precision`` parameter that a product gets when its call gives none."""
    with private_names():
        return private_module("lax.lax").canonicalize_precision(None)


def new_cpu_client() -> Any:
    with private_names():
        return private_module("xla_bridge").make_cpu_client()


def release_failed_traces() -> None:
    """Let go of the traces that ended in an exception, with their constants.

    Each is kept for ever by the finalizers that would only have dropped its unused constants.
    """
    registry = getattr(weakref.finalize, "_registry", {})
    for finalizer in list(registry):
        _, callback, *_ = finalizer.peek() or (None, None)
        if getattr(callback, "__qualname__", "") == "DynamicJaxprTrace.finalize_const":
            finalizer.detach()
