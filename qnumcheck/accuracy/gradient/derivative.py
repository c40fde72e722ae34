"""Which derivative of a call is checked, and the framework's own program for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qnumcheck.accuracy.gradient import layout
from qnumcheck.accuracy.gradient.layout import TensorBlock
from qnumcheck.accuracy.replay.call import CheckedCall
from qnumcheck.core.arguments import whole_number
from qnumcheck.core.errors import UsageError
from qnumcheck.core.wording import listed
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.front_end import FrontEnd
from qnumcheck.program.types import ArrayType, is_float

#: Each real number that is differentiated takes a pass. Past so many, a weighted sum stands in.
MOST_RESULTS, MOST_SLOPES = 64, 256
# The same holds past so many steps in all passes but the first, where each pass has its own.
_MOST_REPEATED = 500
# Weights have so few bits that every format holds them.
_WEIGHT_STEPS = 32


@dataclass(frozen=True)
class CheckedDerivative:
    """``function`` and ``call`` are the programs of the function and of its derivative.

    The derivative is ``by`` some of the function's arrays, and its ``blocks`` fill a ``shape``.
    Where the results were summed, ``weights`` has a weight for each of their real numbers. Where
    the first derivatives were, the first derivative is taken along ``lead``, and has no axis.
    """

    front_end: FrontEnd
    function: CheckedCall
    call: CheckedCall
    by: dict[int, TensorBlock]
    blocks: list[TensorBlock]
    shape: tuple[int, ...]
    weights: Array | None
    lead: Array | None


def argument_numbers(argnums: int | Sequence[int], count: int) -> list[int]:
    if not count:
        raise UsageError("there is no argument to differentiate by: pass the function's arguments")
    given = argnums if isinstance(argnums, tuple | list | range) and argnums else [argnums]
    numbers = (whole_number("argnums", each, -count, count - 1) % count for each in given)
    return list(dict.fromkeys(numbers))


def derivative_of(
    front_end: FrontEnd, arguments: Sequence[Any], argnums: Sequence[int], order: int, seed: int
) -> CheckedDerivative:
    function = CheckedCall.of(front_end, arguments)
    capture, random = function.capture, np.random.default_rng(abs(seed))
    names = front_end.differentiated(arguments, argnums)
    by = [(name, capture.operands[place]) for place, name in names.items()]
    xs = layout.laid_out(by, front_end.imaginary_sign)
    if not (count := layout.size(xs)):
        named = listed((f"argument {number + 1}" for number in argnums), "or")
        raise UsageError(
            f"there is no floating-point number in {named} to differentiate by. Pass a float, "
            "as 1.0 for 1, or choose another argument with argnums, which counts from 0."
        )
    results = [
        pair for pair in zip(capture.names, capture.results, strict=True) if is_float(pair[1])
    ]
    ys, given, weights, lead = layout.laid_out(results), None, None, None
    rows = layout.size(ys)
    is_long = front_end.goes_row_by_row and (rows - 1) * function.work.steps > _MOST_REPEATED
    if is_long or rows > MOST_RESULTS or (order == 2 and rows > 1 and rows * count > MOST_SLOPES):
        given = [_weights(random, kind) for _, kind in results]
        weights, ys = layout.flattened(w.conj() for w in given), _sum("weighted result")
    shape: tuple[int, ...] = (layout.size(ys), count)
    derived, blocks = front_end.derivative(argnums, given), layout.derivatives(ys, xs)
    if order == 2 and count > MOST_SLOPES:
        given, lead = [_weights(random, kind) for _, kind in by], np.zeros(count)
        for x, w in zip(xs, given, strict=True):
            x.write(lead, w.conj())
        derived = derived.derivative(argnums, given)
        blocks = layout.derivatives(_sum("weighted gradient"), xs)
    elif order == 2:
        derived, blocks = derived.derivative(argnums), layout.derivatives(blocks, xs)
        shape += (count,)
    call = CheckedCall.of(derived, arguments)
    call.capture = replace(call.capture, names=[each.name for each in blocks], trusted_rules=())
    places = dict(zip(names, layout.laid_out(by), strict=True))
    return CheckedDerivative(front_end, function, call, places, blocks, shape, weights, lead)


def _sum(name: str) -> list[TensorBlock]:
    return layout.laid_out([(name, ArrayType((), np.dtype(float)))])


def _weights(random: np.random.Generator, kind: ArrayType) -> Array:
    shape = (2, *kind.shape)
    sizes = random.integers(_WEIGHT_STEPS // 2, _WEIGHT_STEPS, shape) / _WEIGHT_STEPS
    real, imaginary = sizes * random.choice([-1, 1], shape)
    return np.asarray(real + 1j * imaginary if kind.dtype.kind == "c" else real).astype(kind.dtype)
