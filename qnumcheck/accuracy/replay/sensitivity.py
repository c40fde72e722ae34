"""How far the exact result moves when each floating-point argument moves by a relative eps."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from qnumcheck.accuracy.replay.adaptive_precision import distances, largest
from qnumcheck.accuracy.replay.call import CheckedCall, Replayed
from qnumcheck.core.formats import format_of
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.program.types import is_float

# With one draw of signs, x - y stays put half the time. More are tried, as the work allows.
_FEWEST_DRAWS, _MOST_DRAWS = 3, 8
_WORK_FOR_DRAWS = 2e8


def changes(call: CheckedCall, exact: Replayed, engine: Engine, seed: int) -> Iterator[list[float]]:
    """Yield the largest change in each output, for one draw of signs after another."""
    counts = [2 * argument.size if is_float(argument) else 0 for argument in call.arguments]
    if not any(counts):
        return
    affordable = int(_WORK_FOR_DRAWS / max(call.cost(engine.bits), 1))
    draws = min(max(affordable, _FEWEST_DRAWS), _MOST_DRAWS)
    for signs in _signs(sum(counts), draws, seed):
        shares = np.split(signs, np.cumsum(counts)[:-1])
        moved = [_moved(engine, *pair) for pair in zip(call.arguments, shares, strict=True)]
        outputs = call.replay(engine, moved).outputs
        yield [
            largest(distances(exact.engine, old, new)) if is_float(aval) else _jump(old, new)
            for old, new, aval in zip(exact.outputs, outputs, call.capture.results, strict=True)
        ]


def _signs(count: int, draws: int, seed: int) -> Iterator[Array]:
    """Yield random signs, two for each entry, then variations that part each pair of entries.

    The second draw is the opposite of the first, which may have left the function's domain.
    """
    random = np.random.default_rng(abs(seed))
    signs = random.choice([-1.0, 1.0], count)
    yield signs
    yield -signs
    entries = np.arange(count) // 2
    for bit in range(draws - 2):
        if count <= 2 << (draws - 2) and count > 2 << bit:
            yield np.where(entries >> bit & 1, -signs, signs)
        elif count > 2:
            yield random.choice([-1.0, 1.0], count)


def _moved(engine: Engine, argument: Any, signs: Array) -> Any:
    if not is_float(argument):
        return argument
    factors = 1 + format_of(argument.dtype).eps * signs.reshape(*argument.shape, 2)
    real = engine("mul", engine.lift(argument.real), factors[..., 0])
    if argument.dtype.kind != "c":
        return real
    return engine("complex", real, engine("mul", engine.lift(argument.imag), factors[..., 1]))


def _jump(old: Any, new: Any) -> float:
    is_whole = isinstance(old, np.ndarray) and old.dtype.kind in "biu"
    return largest(np.abs(old.astype(float) - new)) if is_whole else 0.0
