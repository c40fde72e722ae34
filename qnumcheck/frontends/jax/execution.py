"""What JAX itself computes for a traced function, as a whole or step by step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import jax
from jax import lax
from jax.extend import core

from qnumcheck.frontends.capture import Capture
from qnumcheck.frontends.jax.conversion import array_type, on_host
from qnumcheck.primitives.movement import keep_going
from qnumcheck.program.steps import Step


@dataclass(frozen=True, eq=False)
class JaxCapture(Capture):
    jaxpr: Any
    equations: dict[Step, Any]
    _compiled: dict[tuple[Step, str], Callable[..., Any]] = field(default_factory=dict)

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        """Go equation by equation, as eager code runs, with each ``jit`` whole."""
        return list(map(on_host, core.jaxpr_as_fun(self.jaxpr)(*arguments), self.results))

    def compute(self, step: Step, operands: Sequence[Any]) -> list[Any]:
        primitive, params = self.equations[step].primitive, self.equations[step].params
        if step.name.startswith("random_"):
            # Unless they are jitted, some samplers compile their loops again at each call.
            results = _jitted(primitive, *params.items())(*operands)
        else:
            results = primitive.bind(*operands, **primitive.get_bind_params(params))
        results = results if primitive.multiple_results else [results]
        return list(map(on_host, results, step.results))

    def iterate(self, loop: Step, operands: Sequence[Any]) -> list[Any]:
        if (loop, "pass") not in self._compiled:
            body = self.equations[loop].params["jaxpr" if loop.name == "scan" else "body_jaxpr"]
            self._compiled[loop, "pass"] = jax.jit(core.jaxpr_as_fun(body))
        return [on_host(x, array_type(x)) for x in self._compiled[loop, "pass"](*operands)]

    def repeat(self, loop: Step, operands: Sequence[Any], most: int) -> tuple[int, list[Any]]:
        if (loop, "whole") not in self._compiled:
            whole = partial(_counted_while, loop, self.equations[loop].params)
            self._compiled[loop, "whole"] = jax.jit(whole)
        count, results = self._compiled[loop, "whole"](most, *operands)
        return int(count), list(map(on_host, results, loop.results))


@lru_cache(maxsize=256)
def _jitted(primitive: Any, *params: tuple[str, Any]) -> Any:
    return jax.jit(partial(primitive.bind, **dict(params)))


def _counted_while(loop: Step, params: Any, most: Any, *operands: Any) -> Any:
    tested, fixed = loop.params["tested"], loop.params["fixed"]
    test = partial(core.jaxpr_as_fun(params["cond_jaxpr"]), *operands[:tested])
    body = partial(core.jaxpr_as_fun(params["body_jaxpr"]), *operands[tested:fixed])

    def goes_on(state: Any) -> Any:
        count, carry = state
        return test(*carry)[0].any() & (count < most)

    def advance(state: Any) -> Any:
        count, carry = state
        following, [going] = body(*carry), test(*carry)
        if going.ndim:
            following = list(map(partial(keep_going, going), following, carry))
        return count + 1, following

    return lax.while_loop(goes_on, advance, (0, list(operands[fixed:])))
