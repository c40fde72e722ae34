"""The calls that cannot be checked, in any framework."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np

from qnumcheck import jax_internals
from qnumcheck.core.errors import UsageError
from qnumcheck.program.types import is_float, is_inexact


def refuse_bad_call(function: Any, arguments: Sequence[Any]) -> None:
    if not callable(function):
        raise UsageError(
            f"the first argument must be a function, not {type(function).__name__}. Write "
            "check(f, x), or for an array that f gave elsewhere, check(f, x, result=array)."
        )
    if jax_internals.is_tracing():
        raise UsageError(
            "a function cannot be checked from inside jax.jit, jax.grad or jax.vmap. "
            "Pass the transformed function, as in check(jax.grad(f), x)."
        )
    for place, argument in enumerate(arguments, 1):
        for path, leaf in jax.tree.leaves_with_path(argument):
            if is_inexact(leaf):
                refuse_nan(f"argument {place}{jax.tree_util.keystr(path)}", leaf)


def refuse_nan(name: str, argument: Any) -> None:
    if np.isnan(argument).any():
        raise UsageError(
            f"{name} holds NaN, so there is no exact result. Check the code that made it."
        )


def refuse_without_floats(outputs: Iterable[Any], types: Sequence[str]) -> None:
    if not any(is_float(x) and x.size for x in outputs):
        returned = ", ".join(types) or "no array"
        raise UsageError(f"the function has no floating-point output: it returns {returned}")
