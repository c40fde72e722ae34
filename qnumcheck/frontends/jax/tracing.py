"""From a function and its arguments to a program and the arrays that it takes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from qnumcheck.core.errors import Error, UnsupportedError, UsageError
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.capture import Capture
from qnumcheck.frontends.front_end import Change, CustomRule, FrontEnd
from qnumcheck.frontends.jax import custom_rules
from qnumcheck.frontends.jax.conversion import Conversion, array_type, bind, on_host
from qnumcheck.frontends.jax.derivatives import Derivative
from qnumcheck.frontends.jax.execution import JaxCapture
from qnumcheck.frontends.jax.narrowing import is_double, narrowed_constants, with_x64
from qnumcheck.frontends.jax.stale_constants import with_fresh_constants
from qnumcheck.frontends.pennylane import gate_lines
from qnumcheck.frontends.pytrees import float_leaves, named_leaves, named_outputs, with_leaves
from qnumcheck.frontends.refusals import refuse_without_floats
from qnumcheck.frontends.variables import name_of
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
        try:
            return self._trace(arguments)
        except Error:
            raise
        except Exception as error:
            if not any(isinstance(x, int) for x in self._traced(arguments).values()):
                raise self._refusal(error) from error
        self._traced_types = _NUMBERS
        return self(arguments)

    def results(self, arguments: Sequence[Any], change: Change | None = None) -> dict[str, Array]:
        (flat, given), is_wider = self._flat(arguments), False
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
        if capture not in self._constants:
            flat, given = self._flat(arguments)
            self._constants[capture] = narrowed_constants(
                capture.program, self._function, flat, list(given.values())
            )
        pairs = zip(self._traced(arguments).values(), arrays, strict=True)
        doubles = {
            id(x): np.asarray(leaf) for leaf, x in pairs if is_double(leaf) and not is_double(x)
        }
        return {**self._constants[capture], **doubles}

    def differentiated(self, arguments: Sequence[Any], argnums: Sequence[int]) -> dict[int, str]:
        places = list(self._traced(arguments))
        return {places.index(i): name for i, name in float_leaves(arguments, argnums).items()}

    def derivative(
        self, argnums: Sequence[int], weights: Sequence[Array] | None = None
    ) -> "Tracer":
        return Tracer(Derivative(self._function, argnums, weights))

    def custom_rule(self, capture: Capture, step: Step) -> CustomRule | None:
        if not (isinstance(capture, JaxCapture) and step.name in custom_rules.RULES):
            return None
        equation = capture.equations[step]
        alone = Tracer(lambda *operands: bind(equation, operands))
        return CustomRule(alone, custom_rules.definition(equation))

    def _traced(self, arguments: Sequence[Any]) -> dict[int, Any]:
        return {
            place: leaf
            for place, leaf in enumerate(jax.tree.leaves(tuple(arguments)))
            if isinstance(leaf, self._traced_types) and not isinstance(leaf, str)
        }

    def _flat(self, arguments: Sequence[Any]) -> tuple[Callable[..., Any], dict[int, Any]]:
        """Return the function as one of its traced leaves alone, and those as JAX's arrays."""
        arrays = {place: jnp.asarray(leaf) for place, leaf in self._traced(arguments).items()}
        places = list(arrays)

        def flat(*values: Any) -> Any:
            given = dict(zip(places, values, strict=True))
            return self._function(*with_leaves(tuple(arguments), given))

        return flat, arrays

    def _refusal(self, error: Exception) -> UsageError:
        hint = next(hint for kind, hint in _HINTS.items() if isinstance(error, kind))
        reason = name_of(self._function).join(_OUR_WRAPPER.split(str(error)))
        return UsageError(
            f"JAX cannot trace the function. {type(error).__name__}: {reason}\n"
            f"Hint: {hint} {_BIND_HINT}"
        )

    def _trace(self, arguments: Sequence[Any]) -> tuple[JaxCapture, list[Any]]:
        leaves, structure = jax.tree.flatten(tuple(arguments))
        flat, arrays = self._flat(arguments)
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
    refuse_without_floats(jaxpr.out_avals, [aval.str_short() for aval in jaxpr.out_avals])
    structure, names = jax.tree.structure(shapes), [name for name, _ in named_leaves(shapes)]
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
