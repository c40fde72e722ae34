"""A jaxpr in the form that the interpreter walks: numbered slots, and no dead code."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import jax
from jax.extend import core

from qnumcheck import jax_internals
from qnumcheck.core.frames import Frame, innermost
from qnumcheck.core.wording import printable
from qnumcheck.program.types import is_reference, on_host

# The primitives that only call a jaxpr, and the parameter that holds it.
CALLS = {
    "call": "call_jaxpr",
    "closed_call": "call_jaxpr",
    "composite": "jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "custom_vmap_call": "call",
    "eval_jaxpr": "call_jaxpr",
    "jit": "jaxpr",
    "linear_call": "callee",
    "remat2": "jaxpr",
    "remat_opt": "fwd_jaxpr",
}


@dataclass(eq=False)
class Step:
    """An equation at one place in the program. A function called twice gives two sets of steps."""

    equation: Any
    caller: "Step | None"
    inputs: list[int]
    #: ``None`` stands for a result that nothing uses.
    outputs: list[int | None]
    #: The slots that no later step reads.
    frees: list[int]
    bodies: list["Program"] = field(default_factory=list)

    @cached_property
    def name(self) -> str:
        return str(self.equation.primitive.name)

    @cached_property
    def params(self) -> Mapping[str, Any]:
        return dict(self.equation.params)

    @cached_property
    def operands(self) -> list[Any]:
        """The shape and dtype of each input."""
        return [variable.aval for variable in self.equation.invars]

    @cached_property
    def results(self) -> list[Any]:
        """The shape and dtype of each output."""
        return [variable.aval for variable in self.equation.outvars]

    @cached_property
    def frames(self) -> tuple[Frame, ...]:
        """The lines outside JAX that led here, innermost first."""
        outer = self.caller.frames if self.caller else ()
        return jax_internals.frames(self.equation.source_info) + outer

    @property
    def place(self) -> str:
        """`` at file:line`` for the user's line, or nothing."""
        frame = innermost(self.frames)
        return f" at {printable(str(frame))}" if frame else ""

    @cached_property
    def function(self) -> str | None:
        """The name of the function that this step calls, if that is a jitted one of JAX's own."""
        if self.name != "jit":
            return None
        equations = self.params["jaxpr"].eqns
        if any(jax_internals.frames(equation.source_info) for equation in equations):
            return None
        return str(self.params["name"])

    def callers(self) -> Iterator["Step"]:
        if self.caller is not None:
            yield self.caller
            yield from self.caller.callers()

    def walk(self) -> Iterator["Step"]:
        """Yield this step and every step inside it."""
        yield self
        for body in self.bodies:
            yield from body.walk()


@dataclass(eq=False)
class Program:
    """Steps that read and write numbered slots. ``constants`` fills some of them beforehand."""

    slots: int
    constants: dict[int, Any]
    inputs: list[int | None]
    steps: list[Step]
    outputs: list[int | None]

    def walk(self) -> Iterator[Step]:
        for step in self.steps:
            yield from step.walk()


def scan_sizes(step: Step) -> tuple[int, int]:
    """Return how many of a scan's operands are constants, and how many are carried."""
    if "ft_in" in step.params:
        constants, carried, _ = step.params["ft_in"].unpack()
        return len(constants), len(carried)
    return step.params["num_consts"], step.params["num_carry"]


def prepare(jaxpr: Any, caller: Step | None = None, used: Sequence[bool] | None = None) -> Program:
    """Turn a jaxpr, open or closed, into a program that computes the outputs that are ``used``."""
    known = getattr(jaxpr, "consts", ())
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    slots: dict[int, int] = {}
    constants = {}

    def slot(atom: Any) -> int:
        number = slots.setdefault(id(atom), len(slots))
        if isinstance(atom, core.Literal):
            constants[number] = on_host(atom.val, atom.aval)
        return number

    wanted = [True] * len(jaxpr.outvars) if used is None else used
    outputs = [slot(v) if want else None for v, want in zip(jaxpr.outvars, wanted, strict=True)]
    steps = []
    for equation in reversed(jaxpr.eqns):
        results = [slots.get(id(variable)) for variable in equation.outvars]
        may_write = any(is_reference(atom.aval) for atom in equation.invars)
        if may_write or any(result is not None for result in results):
            read_later = len(slots)
            inputs = [slot(atom) for atom in equation.invars]
            step = Step(equation, caller, inputs, results, list(range(read_later, len(slots))))
            step.bodies = _bodies(step)
            steps.append(step)
    for variable, value in zip(jaxpr.constvars, known, strict=True):
        if id(variable) in slots:
            constants[slots[id(variable)]] = on_host(value, variable.aval)
    arguments = [slots.get(id(variable)) for variable in jaxpr.invars]
    return Program(len(slots), constants, arguments, steps[::-1], outputs)


def _bodies(step: Step) -> list[Program]:
    params = step.params
    used = [output is not None for output in step.outputs]
    match step.name:
        case name if name in CALLS:
            return [prepare(params[CALLS[name]], step, used)]
        case "call_hi_primitive":
            expand = partial(step.equation.primitive.to_lojax, **params)
            return [prepare(jax.make_jaxpr(expand)(*step.operands), step, used)]
        case "custom_linear_solve":
            return [prepare(params["jaxprs"].solve, step, used)]
        case "cond":
            return [prepare(branch, step, used) for branch in params["branches"]]
        case "reduce" if step.results[0].size:
            return [prepare(params["jaxpr"], step)]
        case "while":
            return [prepare(params["cond_jaxpr"], step), prepare(params["body_jaxpr"], step)]
        case "scan":
            _, carried = scan_sizes(step)
            return [prepare(params["jaxpr"], step, [True] * carried + used[carried:])]
    return []
