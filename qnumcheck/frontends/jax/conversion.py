"""From a jaxpr to a program of plain steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.extend import core

from qnumcheck import jax_internals
from qnumcheck.core.errors import UsageError
from qnumcheck.frontends.jax import integer_powers, meanings, solvers
from qnumcheck.program.steps import Program, Step
from qnumcheck.program.types import ArrayType, is_opaque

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


def array_type(aval: Any) -> ArrayType:
    dtype = None if is_opaque(aval) else aval.dtype
    return ArrayType(getattr(aval, "shape", ()), dtype, hasattr(aval, "inner_aval"))


def on_host(value: Any, kind: ArrayType) -> Any:
    """Return a JAX value as a NumPy array, unless it is opaque."""
    return value if is_opaque(kind) or kind.is_mutable else np.asarray(value, kind.dtype)


def bind(equation: Any, operands: Sequence[Any]) -> Any:
    primitive = equation.primitive
    results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    return results if primitive.multiple_results else [results]


class Conversion:
    """``equations`` holds the one that each step came from."""

    def __init__(self) -> None:
        self.equations: dict[Step, Any] = {}

    def program(
        self, jaxpr: Any, caller: Step | None = None, used: Sequence[bool] | None = None
    ) -> Program:
        """Turn a jaxpr, open or closed, into a program for the outputs that are ``used``."""
        known = getattr(jaxpr, "consts", ())
        jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
        if any(equation.primitive.name == "new_ref" for equation in jaxpr.eqns):
            closed = jax_internals.without_mutation(core.ClosedJaxpr(jaxpr, known))
            known, jaxpr = closed.consts, closed.jaxpr
        slots: dict[int, int] = {}
        constants = {}

        def slot(atom: Any) -> int:
            number = slots.setdefault(id(atom), len(slots))
            if isinstance(atom, core.Literal):
                constants[number] = on_host(atom.val, array_type(atom.aval))
            return number

        wanted = [True] * len(jaxpr.outvars) if used is None else used
        outputs = [slot(v) if want else None for v, want in zip(jaxpr.outvars, wanted, strict=True)]
        steps = []
        for equation in reversed(list(integer_powers.rolled_up(jaxpr.eqns))):
            if is_outcome := solvers.gives_outcome(equation):
                slot(equation.outvars[0])
            results = [slots.get(id(variable)) for variable in equation.outvars]
            operands = [array_type(atom.aval) for atom in equation.invars]
            if solvers.is_display(equation):
                for number, variable in zip(results, equation.outvars, strict=True):
                    if number is not None:
                        constants[number] = np.zeros(variable.aval.shape, variable.aval.dtype)
            elif any(x.is_mutable for x in operands) or any(x is not None for x in results):
                read_later = len(slots)
                step = Step(
                    name=_name(equation),
                    params={k: v for k, v in equation.params.items() if not _is_code(v)},
                    operands=operands,
                    results=[array_type(variable.aval) for variable in equation.outvars],
                    frames=jax_internals.frames(equation.source_info)
                    + (caller.frames if caller else ()),
                    inputs=[slot(atom) for atom in equation.invars],
                    outputs=results,
                    frees=list(range(read_later, len(slots))),
                    function=_function(equation),
                    steers_solver=is_outcome or solvers.steers(equation),
                    is_derivative=jax_internals.is_derivative(equation.source_info)
                    or bool(caller and caller.is_derivative),
                    caller=caller,
                )
                self.equations[step] = equation
                self._open(step, equation)
                steps.append(step)
        for variable, value in zip(jaxpr.constvars, known, strict=True):
            if id(variable) in slots:
                constants[slots[id(variable)]] = on_host(value, array_type(variable.aval))
        arguments = [slots.get(id(variable)) for variable in jaxpr.invars]
        return Program(len(slots), constants, arguments, steps[::-1], outputs)

    def _open(self, step: Step, equation: Any) -> None:
        """Give a step that holds jaxprs its bodies, and the parameters that ``steps`` describes."""
        given, params = equation.params, dict[str, Any]()
        used: list[bool] | None = [output is not None for output in step.outputs]
        match step.name:
            case _ if meanings.is_registered(equation):
                bodies = [meanings.registered(step, equation)]
                _stand_in(step, f"the primitive {equation.primitive.name}")
            case "jit" if step.function:
                bodies = [given["jaxpr"]]
                params = {"within": jax_internals.called(equation.source_info)}
            case name if name in CALLS:
                bodies = [given[CALLS[name]]]
            case "call_hi_primitive":
                bodies = [jax_internals.expanded(equation)]
            case "shard_map" if given["mesh"].size == 1:
                bodies, step.has_stand_in = [given["jaxpr"]], True
            case "custom_linear_solve":
                bodies, sizes = [given["jaxprs"].solve], given["const_lengths"]
                start, places = sizes.matvec + sizes.vecmat, list(range(len(step.inputs)))
                params = {"passed": places[start : start + sizes.solve] + places[sum(sizes) :]}
            case "cond" if solvers.is_guard(equation):
                bodies, params = given["branches"][:1], {"passed": range(1, len(step.inputs))}
                step.name = "error_if"
            case "cond":
                bodies = given["branches"]
            case "reduce" if step.results[0].size:
                bodies, used, params = [given["jaxpr"]], None, {"dimensions": given["dimensions"]}
            case "while":
                bodies, used = [given["cond_jaxpr"], given["body_jaxpr"]], None
                tested = given["cond_nconsts"]
                params = {"tested": tested, "fixed": tested + given["body_nconsts"]}
            case "scan":
                fixed, carried = jax_internals.scan_sizes(given)
                bodies = [given["jaxpr"]]
                used = [i < carried or x is not None for i, x in enumerate(step.outputs)]
                params = {"fixed": fixed, "carried": carried}
                params |= {key: given[key] for key in ("length", "reverse")}
            case _ if meaning := meanings.known(step, equation):
                bodies = [meaning]
            case _:
                return
        step.params, step.bodies = params, [self.program(body, step, used) for body in bodies]


def _stand_in(step: Step, function: str) -> None:
    if any(caller.function == function for caller in step.callers()):
        raise UsageError(f"the like function of {function}{step.place} uses that primitive itself")
    step.name, step.function, step.has_stand_in = "call", function, True


def _is_code(value: object) -> bool:
    return callable(value) or isinstance(value, core.Jaxpr | core.ClosedJaxpr)


def _name(equation: Any) -> str:
    name = str(equation.primitive.name)
    if name == "jit" and equation.params["name"] == "integer_power":
        return "integer_power"
    is_apply = name == "scatter" and equation.params["update_jaxpr"] is not None
    return "scatter-apply" if is_apply else name


def _function(equation: Any) -> str | None:
    """Return the name of a jitted function that has no line outside JAX."""
    if equation.primitive.name != "jit":
        return None
    if any(jax_internals.frames(inner.source_info) for inner in equation.params["jaxpr"].eqns):
        return None
    name = str(equation.params["name"])
    return jax_internals.HELPERS.get(name, name.lstrip("_"))
