"""What JAX itself computes for a traced function, as a whole or step by step."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import jax
from jax.extend import core

from qnumcheck.core.errors import UsageError
from qnumcheck.frontends.capture import Capture, Watched
from qnumcheck.frontends.jax.conversion import array_type, bind, on_host
from qnumcheck.frontends.jax.watching import Watcher
from qnumcheck.program.steps import Program, Step

# JAX wraps the traceback of a callback in its own error.
_FAILED_GUARD = re.compile(r"_EquinoxRuntimeError: (.*)")


@dataclass(frozen=True, eq=False)
class JaxCapture(Capture):
    jaxpr: Any
    equations: dict[Step, Any]
    _passes: dict[Step, Callable[..., Any]] = field(default_factory=dict)
    _watchers: dict[Step | Program, Watcher] = field(default_factory=dict)

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        """Go equation by equation, as eager code runs, with each ``jit`` whole."""
        with _guards_explained():
            return list(map(on_host, core.jaxpr_as_fun(self.jaxpr)(*arguments), self.results))

    def compute(self, step: Step, operands: Sequence[Any]) -> list[Any]:
        equation = self.equations[step]
        with _guards_explained():
            if step.name.startswith("random_"):
                # Unless they are jitted, some samplers compile their loops again at each call.
                results = _jitted(equation.primitive, *equation.params.items())(*operands)
                results = results if equation.primitive.multiple_results else [results]
            else:
                results = bind(equation, operands)
            return list(map(on_host, results, step.results))

    def iterate(self, loop: Step, operands: Sequence[Any]) -> list[Any]:
        if loop not in self._passes:
            body = self.equations[loop].params["jaxpr" if loop.name == "scan" else "body_jaxpr"]
            self._passes[loop] = jax.jit(core.jaxpr_as_fun(body))
        with _guards_explained():
            return [on_host(x, array_type(x)) for x in self._passes[loop](*operands)]

    def watch(self, part: Step | Program, operands: Sequence[Any], most: int) -> Watched:
        if part not in self._watchers:
            self._watchers[part] = Watcher(part, self.equations, most)
        with _guards_explained():
            return self._watchers[part](operands)


@lru_cache(maxsize=256)
def _jitted(primitive: Any, *params: tuple[str, Any]) -> Any:
    return jax.jit(partial(primitive.bind, **dict(params)))


@contextmanager
def _guards_explained() -> Iterator[None]:
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if failure := _FAILED_GUARD.search(str(error)):
            raise UsageError(f"the function fails on these arguments: {failure[1]}") from None
        raise
