"""Primitives that act on each entry alone."""

from collections.abc import Callable
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np
from jax import lax

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.exact.float64 import FUNCTIONS
from qnumcheck.primitives import integers
from qnumcheck.primitives.spec import Primitive, Trait
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float


def _direct(function: str, engine: Engine, step: Step, *operands: Array) -> Array:
    return engine(function, *operands)


def _by_formula(formula: Callable[..., Array], engine: Engine, step: Step, *xs: Array) -> Array:
    return formula(engine, *xs)


def _pi(engine: Engine) -> Array:
    return engine("acos", -1.0)


def _ln2(engine: Engine) -> Array:
    return engine("log", 2.0)


def _logistic(engine: Engine, x: Array) -> Array:
    return engine("div", 1.0, engine("add", 1.0, engine("exp", engine("neg", x))))


def _polynomial(engine: Engine, x: Array, *coefficients: Array) -> Array:
    total = np.broadcast_arrays(coefficients[-1], x)[0]
    for coefficient in coefficients[-2::-1]:
        total = engine("add", engine("mul", total, x), coefficient)
    return total


def _before(engine: Engine, x: Array, y: Array) -> Array:
    """Compare in the order of sorting, in which NaN comes last."""
    return np.asarray(engine("lt", x, y) | (engine("eq", x, x) & ~engine("eq", y, y)))


def _in_half_turns(function: str, engine: Engine, *operands: Array) -> Array:
    return engine("div", engine(function, *operands), _pi(engine))


_FORMULAS: dict[str, Callable[..., Array]] = {
    **{f"{name}pi": partial(_in_half_turns, name) for name in ("acos", "asin", "atan", "atan2")},
    "add_any": lambda e, x, y: e("add", x, y),
    "clamp": lambda e, low, x, high: e("min", e("max", x, low), high),
    "exp2": lambda e, x: e("pow", e.cast(2, x), x),
    "exp2m1": lambda e, x: e("expm1", e("mul", x, _ln2(e))),
    "fma": lambda e, x, y, z: e("add", e("mul", x, y), z),
    "fmuladd": lambda e, x, y, z: e("add", e("mul", x, y), z),
    "ge": lambda e, x, y: e("le", y, x),
    "gt": lambda e, x, y: e("lt", y, x),
    "le_to": lambda e, x, y: np.asarray(~_before(e, y, x)),
    "lt_to": _before,
    "log2": lambda e, x: e("div", e("log", x), _ln2(e)),
    "log2p1": lambda e, x: e("div", e("log1p", x), _ln2(e)),
    "logistic": _logistic,
    "ne": lambda e, x, y: np.asarray(~e("eq", x, y)),
    "one_minus_square": lambda e, x: e("mul", e("add", 1.0, x), e("sub", 1.0, x)),
    "polynomial": _polynomial,
    # Like a cast to a narrower dtype, this only rounds.
    "reduce_precision": lambda e, x: x,
    "rsqrt": lambda e, x: e("div", 1.0, e("sqrt", x)),
    "square": lambda e, x: e("mul", x, x),
    "tanpi": lambda e, x: e("div", e("sinpi", x), e("cospi", x)),
}


def as_numbers(engine: Engine, x: Array, aval: Any, result: Any) -> Array:
    """Bring an operand of any dtype to the kind, real or complex, of a floating-point result."""
    numbers = x if is_float(aval) else integers.lifted(engine, x)
    is_complex = aval.dtype.kind == "c"
    if is_complex == (result.dtype.kind == "c"):
        return numbers
    return engine("real", numbers) if is_complex else engine("complex", numbers, 0.0)


def _promoting(function: str, engine: Engine, step: Step, x: Array, y: Array) -> Array:
    if step.operands[0].dtype != step.results[0].dtype or step.operands[1].dtype.kind in "iub":
        x = as_numbers(engine, x, step.operands[0], step.results[0])
        y = as_numbers(engine, y, step.operands[1], step.results[0])
    return engine(function, x, y)


def _convert(engine: Engine, step: Step, x: Array) -> Array:
    [source], [result] = step.operands, step.results
    if is_float(result):
        return as_numbers(engine, x, source, result)
    if result.dtype == bool:
        return np.asarray(~engine("eq", x, 0.0))
    return integers.from_doubles(engine.to_numpy(engine("trunc", engine("real", x))), step)


def _integer_pow(engine: Engine, step: Step, x: Array) -> Array:
    exponent = step.params["y"]
    if not exponent:
        return engine.cast(np.ones(x.shape), x)
    power = x
    for bit in f"{abs(exponent):b}"[1:]:
        power = engine("mul", power, power)
        if bit == "1":
            power = engine("mul", power, x)
    return power if exponent > 0 else engine("div", 1.0, power)


def _round(engine: Engine, step: Step, x: Array) -> Array:
    to_even = step.params["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN
    return engine("round_even" if to_even else "round_away", x)


def _empty(engine: Engine, step: Step) -> Array:
    return engine.lift(np.zeros(step.results[0].shape, step.results[0].dtype))


_RULES: dict[str, Callable[..., Any]] = {
    **{name: partial(_direct, name) for name in FUNCTIONS},
    **{name: partial(_by_formula, formula) for name, formula in _FORMULAS.items()},
    "convert_element_type": _convert,
    "empty": _empty,
    "empty2": _empty,
    "integer_pow": _integer_pow,
    "mul": partial(_promoting, "mul"),
    "pow": partial(_promoting, "pow"),
    "round": _round,
}


def _in_numpy(function: Callable[..., Any], engine: Engine, step: Step, *xs: Array) -> Array:
    return np.asarray(function(*xs)).astype(step.results[0].dtype, copy=False)


# JAX could run these too, but loops are full of them, and NumPy is much quicker to call.
_IN_NUMPY: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "and": np.bitwise_and,
    "convert_element_type": np.asarray,
    "eq": np.equal,
    "ge": np.greater_equal,
    "gt": np.greater,
    "le": np.less_equal,
    "lt": np.less,
    "ne": np.not_equal,
    "not": np.invert,
    "or": np.bitwise_or,
    "sub": np.subtract,
}
_ADDITIVE = Trait.ABSOLUTE | Trait.KEEPS_TERMS
_TRAITS = {
    Trait.SUM | _ADDITIVE: "add add_any rem sub",
    _ADDITIVE: "clamp complex eq ge gt le lt max min ne",
    Trait.KEEPS_TERMS: "abs conj convert_element_type imag neg real",
    Trait.EDGED: "acos acosh asin atanh erf_inv log log1p log2 rsqrt sqrt",
    Trait.POLES: "digamma div integer_pow lgamma pow rem",
    Trait.REPACKS: "complex convert_element_type empty empty2 imag real",
    Trait.JUMPS: "ceil floor round sign",
}
# No device has a published bound on the error of these.
_UNBOUNDED = """acospi asinpi atan2pi atanpi cospi digamma exp2m1 igamma igammac lgamma
    log2p1 polygamma pow regularized_incomplete_beta sinpi tanpi zeta"""


def _primitive(name: str) -> Primitive:
    traits = (trait for trait, names in _TRAITS.items() if name in names.split())
    return Primitive(
        _RULES.get(name),
        reduce(or_, traits, Trait.ELEMENTWISE),
        on_integers=partial(_in_numpy, _IN_NUMPY[name]) if name in _IN_NUMPY else None,
        unmodelled="function with no error bound" if name in _UNBOUNDED.split() else None,
    )


PRIMITIVES = {name: _primitive(name) for name in _RULES | _IN_NUMPY}
