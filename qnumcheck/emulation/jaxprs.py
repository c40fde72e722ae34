"""Editing a jaxpr: the programs inside its equations, and equations that a model computes."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
from jax.extend import core
from jax.interpreters import mlir


def holds_programs(equation: Any) -> bool:
    """Tell whether an equation calls other programs, as ``jit``, ``scan`` and ``cond`` do."""
    return any(_is_program(value) for value in equation.params.values())


def map_programs(change: Callable[[Any], Any], equation: Any) -> Any:
    """Return the equation with ``change`` applied to each program among its parameters."""

    def visit(value: Any) -> Any:
        if not _is_program(value):
            return value
        if not isinstance(value, tuple | list):
            return change(value)
        return getattr(value, "_make", type(value))(map(visit, value))

    return equation.replace(params={key: visit(value) for key, value in equation.params.items()})


def _is_program(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(_is_program, value))
    return isinstance(value, core.Jaxpr | core.ClosedJaxpr)


def with_equations(jaxpr: Any, equations: list[Any]) -> Any:
    """Return a program, open or closed, with other equations."""
    replace = jaxpr.replace
    if isinstance(jaxpr, core.Jaxpr):
        return replace(eqns=equations)
    return replace(jaxpr=with_equations(jaxpr.jaxpr, equations))


def computed_by(
    equation: Any, model: Callable[..., Any], settings: tuple[Any, ...], with_params: bool = False
) -> Any:
    """Return an equation of the same type that is compiled as ``model(*settings, *operands)``.

    The model may use float64 whatever the user's setting.
    """
    params = {"replaces": equation.primitive, "model": (model, settings, with_params)}
    return equation.replace(primitive=_stand_in(), params=equation.params | params)


@cache
def _stand_in() -> Any:
    def abstract(*avals: Any, replaces: Any, model: Any, **params: Any) -> Any:
        return replaces.abstract_eval(*avals, **params)

    def lower(context: Any, *operands: Any, replaces: Any, model: Any, **params: Any) -> Any:
        function, settings, with_params = model
        compute = partial(function, *settings, **(params if with_params else {}))
        # Also while JAX expands the model's own operations, which may be in float64.
        with jax.enable_x64(True):
            return mlir.lower_fun(compute, multiple_results=False)(context, *operands)

    primitive: Any = core.Primitive("emulated")
    primitive.def_effectful_abstract_eval(abstract)
    mlir.register_lowering(primitive, lower)
    return primitive
