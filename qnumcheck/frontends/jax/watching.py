"""Runs a part of a program as one compiled whole, which tells what it did on the way."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import source_info_util

from qnumcheck import primitives
from qnumcheck.frontends.capture import Watched
from qnumcheck.frontends.jax.conversion import array_type, bind, on_host
from qnumcheck.primitives.movement import keep_going
from qnumcheck.program.steps import Program, Step

_NONE_STOPPED = -1
#: The runs of each body so far, and the number of a loop's body that has been stopped.
_Counters = tuple[Any, Any]


class Watcher:
    """Counters are carried through the loops, and choices are sent out by callbacks."""

    def __init__(self, part: Step | Program, equations: Mapping[Step, Any], most: int) -> None:
        self._equations, self._most = equations, most
        self._opened = dict.fromkeys(
            step
            for step in part.walk()
            if step.bodies and step.name != "reduce" and primitives.holds_watched(step)
        )
        bodies = (body for step in self._opened for body in step.bodies)
        self._numbers = {body: number for number, body in enumerate(bodies)}
        self._choices: dict[Step, list[Sequence[Any]]] = defaultdict(list)
        self._whole = jax.jit(partial(self._staged, part))

    def __call__(self, operands: Sequence[Any]) -> Watched:
        self._choices = defaultdict(list)
        (counts, stopped), results = self._whole(*operands)
        stopped = int(stopped)
        jax.effects_barrier()  # type: ignore[no-untyped-call, unused-ignore]
        return Watched(
            [x if x is None else on_host(x, array_type(x)) for x in results],
            dict(zip(self._numbers, np.asarray(counts).tolist(), strict=True)),
            self._choices,
            next((s for s in self._opened if self._numbers[s.bodies[-1]] == stopped), None),
        )

    def _staged(self, part: Step | Program, *operands: Any) -> tuple[_Counters, list[Any]]:
        counters = jnp.zeros(len(self._numbers), "uint32"), jnp.int32(_NONE_STOPPED)
        stage = self._step if isinstance(part, Step) else self._program
        return stage(part, counters, list(operands))  # type: ignore[arg-type]

    def _program(
        self, program: Program, counters: _Counters, arguments: list[Any]
    ) -> tuple[_Counters, list[Any]]:
        if program in self._numbers:
            counters = counters[0].at[self._numbers[program]].add(1), counters[1]
        slots: dict[int | None, Any] = dict(zip(program.inputs, arguments, strict=True))
        slots.update(program.constants.items())
        chosen = {}
        for step in program.steps:
            counters, results = self._step(step, counters, [slots[i] for i in step.inputs])
            slots.update(zip(step.outputs, results, strict=True))
            if primitives.is_followed(step):
                chosen[step] = results
        if chosen:
            jax.debug.callback(partial(self._note, list(chosen)), *chosen.values())
        return counters, [None if slot is None else slots[slot] for slot in program.outputs]

    def _note(self, steps: list[Step], *results: Sequence[Any]) -> None:
        for step, arrays in zip(steps, results, strict=True):
            self._choices[step].append(list(map(np.array, arrays)))

    def _step(
        self, step: Step, counters: _Counters, operands: list[Any]
    ) -> tuple[_Counters, list[Any]]:
        equation = self._equations[step]
        with source_info_util.user_context(equation.source_info.traceback), equation.ctx.manager:
            if step not in self._opened:
                return counters, list(bind(equation, operands))
            bodies = [partial(self._program, body) for body in step.bodies]
            match step.name:
                case "cond":
                    return lax.switch(operands[0], bodies, counters, operands[1:])  # type: ignore[no-any-return, unused-ignore]
                case "scan":
                    return _scan(step, bodies[0], counters, operands)
                case "while":
                    return self._while(step, counters, operands)
            return bodies[0](counters, [operands[i] for i in step.passed(step.bodies[0])])

    def _while(
        self, loop: Step, counters: _Counters, operands: list[Any]
    ) -> tuple[_Counters, list[Any]]:
        tested, fixed = loop.params["tested"], loop.params["fixed"]
        test, body = loop.bodies

        def tested_state(passes: Any, counters: _Counters, carry: list[Any]) -> Any:
            counters, [going] = self._program(test, counters, operands[:tested] + carry)
            return passes, jnp.asarray(going), counters, carry

        def goes_on(state: Any) -> Any:
            passes, going, (_, stopped), _ = state
            return going.any() & (passes < self._most) & (stopped == _NONE_STOPPED)

        def advance(state: Any) -> Any:
            passes, going, counters, carry = state
            counters, following = self._program(body, counters, operands[tested:fixed] + carry)
            if going.ndim:
                pairs = zip(map(jnp.asarray, following), carry, strict=True)
                following = [keep_going(going, *pair) for pair in pairs]
            return tested_state(passes + 1, counters, following)

        start = tested_state(0, counters, operands[fixed:])
        _, going, (counts, stopped), carry = lax.while_loop(goes_on, advance, start)
        is_endless = going.any() & (stopped == _NONE_STOPPED)
        return (counts, jnp.where(is_endless, self._numbers[body], stopped)), carry


def _scan(
    loop: Step, body: Callable[..., Any], counters: _Counters, operands: list[Any]
) -> tuple[_Counters, list[Any]]:
    fixed, carried = loop.params["fixed"], loop.params["carried"]

    def advance(state: Any, rows: list[Any]) -> Any:
        counters, results = body(state[0], operands[:fixed] + state[1] + rows)
        return (counters, results[:carried]), results[carried:]

    start, stacks = (counters, operands[fixed : fixed + carried]), operands[fixed + carried :]
    (counters, carry), stacks = lax.scan(
        advance, start, stacks, loop.params["length"], loop.params["reverse"]
    )
    return counters, carry + stacks
