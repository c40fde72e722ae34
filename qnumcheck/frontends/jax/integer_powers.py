"""Finds ``x ** n`` of integers, which JAX unrolls for only the six lowest bits of ``n``.

Replayed as it stands, 2 ** 70 would be 64. So its last equation is replaced by one for the whole.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp

_SQUARINGS = 5


@jax.jit
def integer_power(base: Any, exponent: Any) -> Any:
    return jnp.power(base, exponent)


def rolled_up(equations: Sequence[Any]) -> Iterator[Any]:
    makers = {id(variable): each for each in equations for variable in each.outvars}
    for equation in equations:
        if equation.params.get("name") == "_where":
            with suppress(LookupError):
                equation = _as_power(equation, makers)
        yield equation


def _as_power(where: Any, makers: dict[int, Any]) -> Any:
    def operands(atom: Any, name: str) -> Any:
        if makers[id(atom)].primitive.name != name:
            raise LookupError
        return makers[id(atom)].invars

    exponent, base = operands(where.invars[0], "and")[0], operands(where.invars[1], "mul")[1]
    for _ in range(_SQUARINGS):
        exponent, base = operands(exponent, "shift_right_logical")[0], operands(base, "mul")[0]
    [whole] = jax.make_jaxpr(lambda *xs: integer_power(*xs))(base.aval, exponent.aval).eqns
    if whole.outvars[0].aval.shape != where.outvars[0].aval.shape:
        raise LookupError
    places = {"invars": [base, exponent], "outvars": where.outvars}
    return whole.replace(**places, source_info=where.source_info)
