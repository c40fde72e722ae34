"""Which operations on integers go through their twins, so that a replay has their true values.

Any other is done again by its framework, on the bits that the dtype holds.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import numpy as np

from qnumcheck.exact.engine import Array
from qnumcheck.primitives.integers import is_word

# The names are NumPy's, Python's and torch's. No result of the first has more bits than all of
# its operands, and those of the count of its terms.
_SUMS = """abs absolute add addmm addmv bmm convolve correlate cumsum dot einsum inner matmul mm mul
    mv neg negative rsub square sub subtract sum vdot vecdot""".split()  # noqa: SIM905
_POWERS = """__ilshift__ __lshift__ bitwise_left_shift cumprod left_shift lshift multiply.accumulate
    multiply.reduce pow prod""".split()  # noqa: SIM905
_KEEPING = """__irshift__ __rshift__ amax amin argmax argmin argsort bitwise_right_shift clamp
    clamp_max clamp_min clip divmod eq equal floor_divide floordiv ge greater greater_equal gt le
    less less_equal lt masked_fill max maximum min minimum mod ne not_equal pos positive relu
    remainder right_shift rshift sign sort topk where""".split()  # noqa: SIM905


def twin_for(
    name: str, twin: Any, numbers: Sequence[Any], result: Array, *, is_computed: bool
) -> Any:
    """Return a twin for integers, if the operation may wrap around or read what has done so."""
    names = {name, *name.split("."), name.partition(".")[2]}
    is_power = not names.isdisjoint(_POWERS)
    if is_power or not names.isdisjoint([*_SUMS, "multiply"]):
        is_needed = result.dtype != bool and (is_computed or is_power or _is_tight(numbers, result))
        return _in_dtype(twin, result.dtype) if is_needed else None
    if not is_computed or names.isdisjoint(_KEEPING):
        return None
    arrays = [x for x in numbers if isinstance(x, np.ndarray)]
    if is_word(common := np.result_type(*arrays)):
        return _in_dtype(twin, common)
    fits = all(np.can_cast(np.asarray(x).dtype, np.int64) for x in numbers)
    return _in_dtype(twin, np.dtype(np.int64)) if fits else None


def _is_tight(numbers: Sequence[Any], result: Array) -> bool:
    sizes = [np.abs(np.asarray(x, float)) for x in numbers]
    bound = math.prod((float(x.max(initial=0)) + 1) * (x.size + 1) for x in sizes)
    return result.dtype.kind == "u" or bound > np.iinfo(result.dtype).max


@cache
def _in_dtype(twin: Any, dtype: Any) -> Any:
    """Cast the operands first, as JAX promotes them otherwise."""

    def cast(x: Any) -> Any:
        if dtype == np.uint8 and isinstance(x, int) and x < 0:
            return jax.numpy.negative(np.uint8(-x))  # torch takes -1 for 255 here.
        return x.astype(dtype) if isinstance(x, jax.Array) else x

    return lambda *args, **options: twin(*map(cast, args), **options)
