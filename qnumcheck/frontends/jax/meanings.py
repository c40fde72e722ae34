"""Primitives without an exact rule, whose meaning is a JAX function."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from qnumcheck import jax_internals, primitives
from qnumcheck.core.errors import UsageError
from qnumcheck.core.wording import counted
from qnumcheck.program.steps import Step

# These implement their primitives as JAX functions. lineax's go through Equinox.
_LIBRARIES = ("equinox.", "jax.experimental.sparse.")
_REGISTERED: dict[Any, Callable[..., Any]] = {}


def register_primitive(primitive: Any, *, like: Callable[..., Any]) -> None:
    """Say what a JAX primitive computes, so that ``check`` and ``evaluate`` can replay it.

    ``like`` is a JAX function of the primitive's operands, which takes its parameters as keywords.
    It gives the exact result. The value under test is still the primitive's own.
    """
    if not isinstance(primitive, core.Primitive):
        raise UsageError(
            f"the first argument must be a jax.extend.core.Primitive, not {primitive!r:.80}"
        )
    if not callable(like):
        raise UsageError(f"like must be a function, not {like!r:.80}")
    row = primitives.named(primitive.name)
    if (row.exact or row.move) and any(primitive is each for each in vars(lax).values()):
        raise UsageError(f"the primitive {primitive.name} is JAX's own, and has an exact rule")
    _REGISTERED[primitive] = like


def is_registered(equation: Any) -> bool:
    return equation.primitive in _REGISTERED


def registered(step: Step, equation: Any) -> Any:
    """Return the jaxpr of a registered primitive's ``like``."""
    primitive = equation.primitive
    whose = f"the like function of the primitive {primitive.name}{step.place}"
    try:
        jaxpr = _traced(partial(_REGISTERED[primitive], **equation.params), equation)
    except Exception as error:
        keywords = "".join(f", {name}=" for name in equation.params)
        raise UsageError(
            f"JAX cannot trace {whose}, which is given {counted(len(step.inputs), 'operand')}"
            f"{keywords}. {type(error).__name__}: {error}"
        ) from error
    found, wanted = _described(jaxpr.out_avals), _described([v.aval for v in equation.outvars])
    if found != wanted:
        raise UsageError(
            f"{whose} has the wrong shape or dtype: it returns {found}, and the primitive {wanted}"
        )
    return jaxpr


def known(step: Step, equation: Any) -> Any:
    """Return the jaxpr that one of JAX's or a library's primitives stands for, or ``None``."""
    if primitives.of(step).exact or primitives.of(step).move:
        return None
    function = _OF_JAX.get(step.name) or jax_internals.lowered_as(equation.primitive)
    if step.name in _OF_JAX or str(getattr(function, "__module__", "")).startswith(_LIBRARIES):
        # Someone's primitive that Equinox has wrapped may be written in anything.
        with suppress(Exception):
            return _traced(partial(function, **equation.params), equation)
    return None


def _traced(function: Callable[..., Any], equation: Any) -> Any:
    with jax.disable_jit(False):
        return jax.make_jaxpr(function)(*(atom.aval for atom in equation.invars))


def _described(avals: Sequence[Any]) -> str:
    return ", ".join(f"{aval.dtype}{list(aval.shape)}" for aval in avals) or "no array"


def _scatter_apply(x: Any, indices: Any, updates: Any, *, update_jaxpr: Any, **params: Any) -> Any:
    """An entry that is named several times has the function applied as often."""
    body = core.jaxpr_as_fun(core.ClosedJaxpr(update_jaxpr, params["update_consts"]))
    function = jnp.vectorize(lambda entry: body(entry, entry)[0])
    zeros, ones = jnp.zeros(x.shape, "int32"), jnp.ones(updates.shape, "int32")
    counts = lax.scatter_add(zeros, indices, ones, params["dimension_numbers"], mode=params["mode"])
    return lax.fori_loop(0, counts.max(), lambda i, y: jnp.where(i < counts, function(y), y), x)


def _sparse_solve(data: Any, columns: Any, starts: Any, b: Any, **_: Any) -> Any:
    rows = jnp.searchsorted(starts, jnp.arange(len(data)), side="right") - 1
    matrix = jnp.zeros((len(b), len(b)), data.dtype).at[rows, columns].add(data)
    return jnp.linalg.solve(matrix, b)


_OF_JAX: dict[str, Callable[..., Any]] = {
    # A shard_map is only opened on one device, which has nothing to exchange.
    **dict.fromkeys(("pmax", "pmin", "psum", "psum_invariant"), lambda *xs, **_: xs),
    "scatter-apply": _scatter_apply,
    "spsolve": _sparse_solve,
}
