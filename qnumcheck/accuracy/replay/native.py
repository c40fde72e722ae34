"""What JAX itself computes, step by step."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
from jax import lax
from jax.extend import core

from qnumcheck.accuracy.replay import limits
from qnumcheck.accuracy.replay.interpreter import Interpreter, keep_going
from qnumcheck.exact.engine import Array
from qnumcheck.primitives.spectra import has_gauge
from qnumcheck.program.steps import Step
from qnumcheck.program.types import on_host

#: For each step that makes a free choice, such as of phases: JAX's results at each visit.
Choices = dict[Step, list[Sequence[Any]]]


class NativeInterpreter(Interpreter[Any]):
    """Hands each step to JAX, whole unless it holds a ``while`` loop or a free choice.

    A loop is stopped at the limit of steps. Its most ``trips`` are recorded, as are the choices.
    """

    def __init__(self, choices: Choices) -> None:
        super().__init__()
        self.choices = choices
        self.trips: dict[Step, int] = {}
        self._opened: dict[Step, bool] = {}
        self._loops: dict[Step, Callable[..., Any]] = {}
        self._passes: dict[Step, Callable[..., Any]] = {}

    def constant(self, array: Any) -> Any:
        return array

    def rearrange(self, move: Callable[..., Any], *values: Any) -> Any:
        return move(*values)

    def decide(self, condition: Array) -> Array:
        return condition

    def opens(self, step: Step) -> bool:
        if step not in self._opened:
            inside = (inner for body in step.bodies for inner in body.walk())
            self._opened[step] = any(map(needs_watching, inside))
        return self._opened[step]

    def iterate(self, loop: Step, operands: list[Any]) -> list[Any]:
        if self.opens(loop):
            return super().iterate(loop, operands)
        body = loop.params["jaxpr" if loop.name == "scan" else "body_jaxpr"]
        if loop not in self._passes:
            self._passes[loop] = jax.jit(core.jaxpr_as_fun(body))
        results = self._passes[loop](*operands)
        return [on_host(result, result) for result in results]

    def apply(self, step: Step, operands: list[Any]) -> Sequence[Any]:
        if step.name == "while":
            return self._bounded_loop(step, operands)
        results = bind(step, operands)
        if has_gauge(step):
            self.choices.setdefault(step, []).append(results)
        return results

    def _bounded_loop(self, step: Step, operands: list[Any]) -> Sequence[Any]:
        if step not in self._loops:
            self._loops[step] = jax.jit(partial(_counted_while, step.params))
        count, results = self._loops[step](*operands)
        if count > limits.WHILE_STEPS:
            raise limits.endless_loop(step)
        self.trips[step] = max(self.trips.get(step, 0), int(count))
        return list(map(on_host, results, step.results))


def needs_watching(step: Step) -> bool:
    return step.name == "while" or has_gauge(step)


def bind(step: Step, operands: Sequence[Any]) -> list[Any]:
    """Have JAX compute one step."""
    primitive = step.equation.primitive
    if step.name.startswith("random_"):
        # Unless they are jitted, some samplers compile their loops again at each call.
        results = _jitted(primitive, *step.params.items())(*operands)
    else:
        results = primitive.bind(*operands, **primitive.get_bind_params(step.params))
    return list(map(on_host, results if primitive.multiple_results else [results], step.results))


@lru_cache(maxsize=256)
def _jitted(primitive: Any, *params: tuple[str, Any]) -> Any:
    return jax.jit(partial(primitive.bind, **dict(params)))


def _counted_while(params: Any, *operands: Any) -> Any:
    tested = params["cond_nconsts"]
    fixed = tested + params["body_nconsts"]
    test = partial(core.jaxpr_as_fun(params["cond_jaxpr"]), *operands[:tested])
    body = partial(core.jaxpr_as_fun(params["body_jaxpr"]), *operands[tested:fixed])

    def goes_on(state: Any) -> Any:
        count, carry = state
        return test(*carry)[0].any() & (count <= limits.WHILE_STEPS)

    def advance(state: Any) -> Any:
        count, carry = state
        following, [going] = body(*carry), test(*carry)
        if going.ndim:
            following = list(map(partial(keep_going, going), following, carry))
        return count + 1, following

    return lax.while_loop(goes_on, advance, (0, list(operands[fixed:])))
