"""Integers that never wrap around.

An array keeps its dtype while its true values fit, and otherwise holds Python's integers.

All that draws random numbers is modular on purpose. So may be arithmetic on *words*, the unsigned
integers of 32 and 64 bits, which hold hashes as well as counts. A step on words is modular if it is
bitwise, if its operands are as large as random bits would be, or if it multiplies unequal words
that have not wrapped. Any other counts, so ``1 - 2 * bits.sum()`` is negative.
"""

import math
import operator
import sys
from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any

import jax.numpy as jnp
import numpy as np

from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives.spec import ExactRule, Primitive, as_list
from qnumcheck.program.steps import Step
from qnumcheck.program.types import ArrayType, is_float, is_opaque

#: Past this size a number keeps only its sign and its low bits, and stays as large.
MOST_BITS = 16_384
# An array with more entries is first computed in float64, to see if it may leave its range.
_FEW = 64
# Words are counts if they leave so many leading bits unused in all. Random ones hardly ever do.
_UNUSED_BITS = 16
_LIMB_BITS = 48
_LARGEST = int(sys.float_info.max)

_GROWING = """abs add add_any add_at conv_general_dilated convert_element_type cumprod cumsum
    dot_general integer_pow integer_power mul neg reduce_prod reduce_sum reduce_window_sum
    scatter-add scatter-mul scatter-sub shift_left square sub""".split()  # noqa: SIM905
# The second operand of these is an index.
_SCATTERS = ("add_at", "scatter")
_BITWISE = ("and", "or", "shift_right_arithmetic", "xor")
_PRODUCTS = ("conv_general_dilated", "dot_general", "mul", "scatter-mul")
_INTO_FLOATS = ("convert_element_type", "dot_general", "mul", "pow")
_KEEPING = """and argmax argmin clamp cummax cummin div eq ge gt le le_to lt lt_to max min ne or
    reduce_max reduce_min rem scatter-max scatter-min shift_right_arithmetic sign sort top_k xor
    """.split()  # noqa: SIM905


def _shift_left(x: Array, bits: Array) -> Any:
    return x * _power(np.full_like(x, 2), bits)


def _whole_power(x: int, n: int) -> int:
    if abs(x) <= 1 or n < 0:
        return int(x ** abs(n) * (abs(x) <= 1))
    if n * math.log2(abs(x)) <= MOST_BITS:
        return int(x**n)
    return _huge(pow(x, n, 2**MOST_BITS), is_negative=x < 0 and n % 2 == 1)


def _power(x: Array, n: Array) -> Any:
    return np.frompyfunc(_whole_power, 2, 1)(x, n) if is_wide(x) else x**n


def _huge(low_bits: int, *, is_negative: bool) -> int:
    return low_bits % (1 << MOST_BITS) + ((-2 if is_negative else 1) << MOST_BITS)


def _rem(x: int, y: int) -> int:
    return (abs(x) % abs(y)) * (-1 if x < 0 else 1) if y else x


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("abs", "add", "mul", "neg", "sub", "xor")},
    "and": operator.and_,
    "div": np.frompyfunc(lambda x, y: (x - _rem(x, y)) // y if y else -1, 2, 1),
    "eq": np.equal,
    "integer_power": _power,
    "le": np.less_equal,
    "lt": np.less,
    "max": np.maximum,
    "min": np.minimum,
    "or": operator.or_,
    "rem": np.frompyfunc(_rem, 2, 1),
    "shift_left": _shift_left,
    "shift_right_arithmetic": np.frompyfunc(lambda x, n: x >> n if n >= 0 else -(x < 0), 2, 1),
    "sign": np.sign,
}
_capped = np.frompyfunc(
    lambda x: x if x.bit_length() <= MOST_BITS else _huge(x, is_negative=x < 0),
    1,
    1,
)


class _IntegerArithmetic:
    """As much of an engine as the rules for sums, products and orderings need."""

    fold, where = Engine.fold, Engine.where

    def __init__(self, dtype: type) -> None:
        self._dtype = dtype

    def __call__(self, function: str, *operands: Array) -> Array:
        kind = bool if function in ("eq", "le", "lt") else self._dtype
        result: Array = np.asarray(_FUNCTIONS[function](*operands), kind)
        may_be_huge = kind is object and function in ("mul", "shift_left")
        return np.asarray(_capped(result), kind) if may_be_huge else result

    def lift(self, values: Array) -> Array:
        return (values.astype(int) if values.dtype.kind in "bf" else values).astype(self._dtype)

    def cast(self, values: Any, like: Array) -> Array:
        return self.lift(np.asarray(values))

    def alike(self, *arrays: Array) -> tuple[Array, ...]:
        return arrays

    def to_numpy(self, numbers: Array) -> Array:
        return np.asarray(np.clip(numbers, -_LARGEST, _LARGEST), float)

    def matmul(self, left: Array, right: Array) -> Array:
        return np.asarray(left @ right)


_TRUE, _ROUGH = _IntegerArithmetic(object), _IntegerArithmetic(float)


def is_integer(kind: ArrayType) -> bool:
    return not (is_opaque(kind) or kind.is_mutable) and kind.dtype.kind in "iu"


def is_wide(value: Any) -> bool:
    """Tell whether an integer array has left the range of its dtype."""
    return bool(value.dtype == object)


def is_word(dtype: Any) -> bool:
    return bool(dtype.kind == "u" and dtype.itemsize >= 4)


def _is_random(step: Step) -> bool:
    return any(each.function and any(map(is_opaque, each.operands)) for each in step.callers())


def _counts(step: Step) -> bool:
    """Tell whether a step's integers may stand for numbers. A cast to a word takes only bits."""
    kinds, source = [*step.operands, *step.results], step.operands[0]
    if not (all(is_integer(x) or x.dtype == bool for x in kinds) and is_integer(source)):
        return False
    makes_a_word = step.name == "convert_element_type" and is_word(step.results[0].dtype)
    is_signed_word = source.dtype.kind == "i" and source.dtype.itemsize >= 4
    return not ((makes_a_word and is_signed_word) or _is_random(step))


def _is_modular(name: str, word: ArrayType, numbers: list[Array]) -> bool:
    """Tell whether a step on words means only the bits that they hold."""
    if name not in _GROWING:
        return name in _BITWISE
    has_wrapped = any(map(is_wide, numbers))
    if name == "convert_element_type" or (has_wrapped and len(numbers) == 1):
        return not has_wrapped
    # A generator multiplies by a constant, where a count goes into n * n or n * (n - 1).
    if name in _PRODUCTS and not has_wrapped:
        is_square = name == "mul" and np.all(abs(np.subtract(*numbers, dtype=float)) <= 1)
        if not is_square:
            return True
    largest = max(int(np.max(np.abs(x), initial=0)) for x in numbers)
    unused = 8 * word.dtype.itemsize - largest.bit_length()
    return bool(unused * max(sum(x.size for x in numbers), 2) < _UNUSED_BITS)


def _fits(values: Array, kind: ArrayType) -> bool:
    limits = np.iinfo(kind.dtype)
    return bool(limits.min <= values.min(initial=0) and values.max(initial=0) <= limits.max)


def _narrowed(values: Array, kind: ArrayType) -> Array:
    """Return true integers in their own dtype, if they fit."""
    values = np.asarray(values, object)
    return values.astype(kind.dtype) if kind.dtype == bool or _fits(values, kind) else values


def wrapped(values: Array, kind: ArrayType) -> Array:
    """Return the bits that the dtype holds of true integers."""
    return np.asarray(values % 2**64, object).astype(np.uint64).astype(kind.dtype)


def from_doubles(whole: Array, step: Step) -> Array:
    """Return the result of a cast of whole numbers. Only inside a sampler does it saturate."""
    [kind] = step.results
    limits: Any = jnp.iinfo(kind.dtype)  # type: ignore[no-untyped-call, unused-ignore]
    is_inside = (limits.min <= whole) & (whole < limits.max + 1)
    if is_inside.all() or not is_integer(kind) or _is_random(step):
        inside = np.maximum(np.nan_to_num(whole), limits.min).astype(kind.dtype)
        return np.where(whole >= limits.max, np.array(limits.max, kind.dtype), inside)
    # No integer stands for NaN or infinity, so they become ones that no dtype holds.
    return np.asarray(
        np.frompyfunc(int, 1, 1)(np.nan_to_num(whole, nan=sys.float_info.max)), object
    )


def shown(values: Any, kind: ArrayType) -> Any:
    """Return an output with infinity for each integer that no double can hold."""
    if not (is_integer(kind) and is_wide(values)):
        return values
    return np.select([values > _LARGEST, values < -_LARGEST], [np.inf, -np.inf], values)


def lifted(engine: Engine, values: Array) -> Array:
    """Return integers of any size as an engine's numbers."""
    if not is_wide(values):
        return engine.lift(values)
    if np.all(abs(values) < 2**_LIMB_BITS):
        return engine.lift(values.astype(float))
    high, low = (np.asarray(x, object) for x in (values >> _LIMB_BITS, values % 2**_LIMB_BITS))
    scaled = engine("mul", lifted(engine, high), engine.power_of_two(_LIMB_BITS))
    return engine("add", scaled, engine.lift(low.astype(float)))


def without_wrapping(step: Step, primitive: Primitive, plain: ExactRule) -> ExactRule:
    """Make a function of a step's operands, which knows only dtypes, carry true integers."""
    places = [place for place, kind in enumerate(step.operands) if is_integer(kind)]
    if not places or (step.name in _INTO_FLOATS and is_float(step.results[0])):
        return plain
    steering = (1,) if step.name.startswith(_SCATTERS) else primitive.steering

    def rule(*operands: Array) -> Any:
        if not any(is_wide(operands[place]) for place in places):
            return plain(*operands)
        given = list(operands)
        for place in places:
            x, kind = operands[place], step.operands[place]
            if place in steering:
                given[place] = _as_index(x, kind)
            elif primitive.move:
                given[place] = x.astype(object)
            elif is_wide(x):
                given[place] = wrapped(x, kind)
        results = plain(*given)
        if not primitive.move:
            return results
        pairs = zip(as_list(results), step.results, strict=True)
        return [_narrowed(x, kind) if is_integer(kind) else x for x, kind in pairs]

    return _arithmetic_rule(step, primitive.exact, rule) or rule


def _arithmetic_rule(step: Step, exact: ExactRule | None, plain: ExactRule) -> ExactRule | None:
    """``exact`` is the step's rule for an engine, and ``plain`` computes as the dtype does."""
    name = step.name
    if name == "shift_right_logical" and step.operands[0].dtype.kind == "u":
        name = "shift_right_arithmetic"
    if name not in (*_GROWING, *_KEEPING) or not _counts(step):
        return None
    if name == "convert_element_type":
        exact = _converted
    elif name in _FUNCTIONS:
        exact = partial(_applied, name)
    assert exact is not None
    numbers = [place != 1 or not name.startswith(_SCATTERS) for place in range(len(step.operands))]
    word = next((x for x in (step.results[0], step.operands[0]) if is_word(x.dtype)), None)

    def computed(arithmetic: _IntegerArithmetic, operands: tuple[Array, ...]) -> Any:
        given = zip(operands, step.operands, numbers, strict=True)
        operands = tuple(arithmetic.lift(x) if n else _as_index(x, kind) for x, kind, n in given)
        return as_list(exact(arithmetic, step, *operands))

    def rule(*operands: Array) -> Any:
        if word and _is_modular(name, word, list(compress(operands, numbers))):
            return plain(*operands)
        if not any(map(is_wide, operands)):
            is_large = max(x.size for x in operands) > _FEW
            if name not in _GROWING or (
                is_large and _has_room(computed(_ROUGH, operands)[0], step)
            ):
                return plain(*operands)
        return list(map(_narrowed, computed(_TRUE, operands), step.results))

    return rule


def _as_index(values: Array, kind: ArrayType) -> Array:
    """An index that has left its dtype is out of any array's bounds."""
    if not is_wide(values):
        return values
    limits = np.iinfo(kind.dtype)
    return np.asarray(np.clip(values, limits.min, limits.max), kind.dtype)


def _has_room(rough: Array, step: Step) -> bool:
    [kind] = step.results
    return kind.dtype == bool or _fits(np.trunc(rough * (1 + 2.0**-40)), kind)


def _applied(function: str, arithmetic: _IntegerArithmetic, step: Step, *operands: Array) -> Array:
    return arithmetic(function, *operands)


def _converted(arithmetic: _IntegerArithmetic, step: Step, x: Array) -> Array:
    return x
