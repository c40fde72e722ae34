"""From a function and its arguments to a program and the arrays that it takes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from qnumcheck import jax_internals
from qnumcheck.core.errors import Error, UnsupportedError, UsageError
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.capture import Capture
from qnumcheck.frontends.front_end import Change, CustomRule, FrontEnd, named_outputs
from qnumcheck.frontends.jax import custom_rules
from qnumcheck.frontends.jax.conversion import Conversion, array_type, on_host
from qnumcheck.frontends.jax.derivatives import Derivative, float_leaves
from qnumcheck.frontends.jax.execution import JaxCapture
from qnumcheck.frontends.jax.narrowing import is_double, narrowed_constants, with_x64
from qnumcheck.frontends.jax.stale_constants import with_fresh_constants
from qnumcheck.frontends.pennylane import gate_lines
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float

_NUMBERS = (jax.Array, np.ndarray, np.generic, float, complex)
_HINTS = {
    jax.errors.TracerBoolConversionError: (
        "A Python `if` or `while` cannot test an argument: use jnp.where, jax.lax.cond or "
        "jax.lax.while_loop."
    ),
    jax.errors.TracerArrayConversionError: (
        "NumPy and SciPy cannot take an argument: use jax.numpy and jax.scipy."
    ),
    jax.errors.NonConcreteBooleanIndexError: "Mask with jnp.where, which keeps the shape.",
    jax.errors.ConcretizationTypeError: (
        "float() and the math module cannot take an argument: use jax.numpy."
    ),
    Exception: "The function must work under jax.jit.",
}
_OUR_WRAPPER = re.compile(rf"flat at {re.escape(__file__)}:\d+")
_BIND_HINT = "Bind any argument that is a mere setting with functools.partial."
# A jitted QNode that has run before is traced again, as its cached trace lacks the gates' lines.
_WITH_GATE_LINES: Any = jax.make_user_context(False)  # type: ignore[no-untyped-call, unused-ignore]


class Tracer(FrontEnd):
    """Traces one function, once for each kind of arguments that it is given."""

    framework = "jax"

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._known: dict[Any, JaxCapture] = {}
        self._constants: dict[Capture, Mapping[int, Array]] = {}
        self._widens = False
        # Python's integers and booleans are traced, until the function proves to need their values.
        self._traced_types: tuple[type, ...] = (*_NUMBERS, int)

    def __call__(self, arguments: Sequence[Any]) -> tuple[JaxCapture, list[Any]]:
        """Return the program for these arguments, and the arrays to run it on."""
        leaves, structure = jax.tree.flatten(tuple(arguments))
        try:
            return self._trace(leaves, structure)
        except Error:
            raise
        except Exception as error:
            if int not in self._traced_types or not any(isinstance(x, int) for x in leaves):
                raise self._refusal(error) from error
        self._traced_types = _NUMBERS
        return self(arguments)

    def results(self, arguments: Sequence[Any], change: Change | None = None) -> dict[str, Array]:
        leaves, structure = jax.tree.flatten(tuple(arguments))
        given: dict[int, Any] = {i: jnp.asarray(x) for i, x in self._traced(leaves).items()}
        flat, is_wider = self._flat(leaves, structure, list(given)), False
        for place, array in given.items():
            if change and is_float(array):
                new = change(old := np.asarray(array))
                is_wider |= new.dtype != old.dtype
                given[place] = array if new is old else new.item() if array.weak_type else new
        if not is_wider:
            return named_outputs(flat(*map(jnp.asarray, given.values())))
        if any(x.name == "random_bits" for x in self(arguments)[0].program.walk()):
            raise UnsupportedError("JAX draws other random numbers in a wider dtype")
        with with_x64("estimate"), with_fresh_constants(self._function):
            arrays = list(map(jnp.asarray, given.values()))
            if not self._widens:
                # A stale array that is out of reach fails quietly here. In a run, XLA would log it.
                jax.jit(flat).lower(*arrays)
                self._widens = True
            return named_outputs(flat(*arrays))

    def narrowed(
        self, arguments: Sequence[Any], capture: Capture, arrays: Sequence[Any]
    ) -> Mapping[int, Array]:
        """A Python float among the arguments means whatever JAX makes of it."""
        leaves, structure = jax.tree.flatten(tuple(arguments))
        given = self._traced(leaves)
        if capture not in self._constants:
            flat = self._flat(leaves, structure, list(given))
            values = list(map(jnp.asarray, given.values()))
            self._constants[capture] = narrowed_constants(
                capture.program, self._function, flat, values
            )
        pairs = zip(given.values(), arrays, strict=True)
        doubles = {
            id(x): np.asarray(leaf) for leaf, x in pairs if is_double(leaf) and not is_double(x)
        }
        return {**self._constants[capture], **doubles}

    def differentiated(self, arguments: Sequence[Any], argnums: Sequence[int]) -> dict[int, str]:
        places = list(self._traced(jax.tree.leaves(tuple(arguments))))
        return {places.index(i): name for i, name in float_leaves(arguments, argnums).items()}

    def derivative(
        self, argnums: Sequence[int], weights: Sequence[Array] | None = None
    ) -> "Tracer":
        return Tracer(Derivative(self._function, argnums, weights))

    def custom_rule(self, capture: Capture, step: Step) -> CustomRule | None:
        if not (isinstance(capture, JaxCapture) and step.name in custom_rules.RULES):
            return None
        equation = capture.equations[step]

        def alone(*operands: Any) -> Any:
            params = equation.primitive.get_bind_params(equation.params)
            return equation.primitive.bind(*operands, **params)

        return CustomRule(Tracer(alone), custom_rules.definition(equation))

    def _traced(self, leaves: list[Any]) -> dict[int, Any]:
        return {
            place: leaf
            for place, leaf in enumerate(leaves)
            if isinstance(leaf, self._traced_types) and not isinstance(leaf, str)
        }

    def _flat(self, leaves: list[Any], structure: Any, places: list[int]) -> Callable[..., Any]:
        def flat(*values: Any) -> Any:
            given = dict(zip(places, values, strict=True))
            return self._function(*structure.unflatten(map(given.get, range(len(leaves)), leaves)))

        return flat

    def _refusal(self, error: Exception) -> UsageError:
        hint = next(hint for kind, hint in _HINTS.items() if isinstance(error, kind))
        reason = name_of(self._function).join(_OUR_WRAPPER.split(str(error)))
        return UsageError(
            f"JAX cannot trace the function. {type(error).__name__}: {reason}\n"
            f"Hint: {hint} {_BIND_HINT}"
        )

    def _trace(self, leaves: list[Any], structure: Any) -> tuple[JaxCapture, list[Any]]:
        arrays = {place: jnp.asarray(leaf) for place, leaf in self._traced(leaves).items()}
        flat = self._flat(leaves, structure, list(arrays))
        kinds = (jax.typeof(arrays[i]) if i in arrays else _Same(x) for i, x in enumerate(leaves))
        key = (structure, jax.config.values["jax_default_matmul_precision"], *kinds)
        if key not in self._known:
            # JAX's own functions, such as expm, are known by the jits that hold them.
            with jax.disable_jit(False), gate_lines() as has_gates, _WITH_GATE_LINES(has_gates):
                jaxpr, shapes = jax.make_jaxpr(flat, return_shape=True)(*arrays.values())
            self._known[key] = _captured(jaxpr, shapes)
        traced = self._known[key]
        return traced, list(map(on_host, arrays.values(), traced.operands))


@dataclass(frozen=True, eq=False)
class _Same:
    """Any object as part of a key, equal only to itself."""

    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def _captured(jaxpr: Any, shapes: Any) -> JaxCapture:
    leaves, structure = jax.tree.flatten_with_path(shapes)
    if not any(is_float(aval) and aval.size for aval in jaxpr.out_avals):
        returned = ", ".join(aval.str_short() for aval in jaxpr.out_avals) or "no array"
        raise UsageError(f"the function has no floating-point output: it returns {returned}")
    names = ["result" + jax.tree_util.keystr(path) for path, _ in leaves]
    operands, results = (list(map(array_type, x)) for x in (jaxpr.in_avals, jaxpr.out_avals))
    conversion = Conversion()
    program = conversion.program(jaxpr)
    return JaxCapture(
        program,
        operands,
        results,
        structure,
        names,
        jaxpr,
        conversion.equations,
        trusted_rules=custom_rules.applied_rules(jaxpr.jaxpr),
    )


def name_of(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def refuse_bad_call(function: Any, arguments: Sequence[Any]) -> None:
    if not callable(function):
        raise UsageError(f"the first argument must be a function, not {type(function).__name__}")
    if jax_internals.is_tracing():
        raise UsageError(
            "a function cannot be checked from inside jax.jit, jax.grad or jax.vmap. "
            "Pass the transformed function, as in check(jax.grad(f), x)."
        )
    for place, argument in enumerate(arguments, 1):
        for path, leaf in jax.tree.leaves_with_path(argument):
            is_number = isinstance(leaf, float | complex) or is_float(leaf)
            if is_number and np.isnan(leaf).any():
                raise UsageError(
                    f"argument {place}{jax.tree_util.keystr(path)} holds NaN, so there is no exact "
                    "result. Check the code that made it."
                )
