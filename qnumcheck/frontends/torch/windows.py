"""The windows of pooling. Averages over them have twins, and maxima have decompositions."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from qnumcheck.exact.engine import Array


def by_rank(pools: Mapping[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    """Give each name, and its function's first argument, the numbers of axes that torch has."""
    return {name.format(n): partial(pool, n) for name, pool in pools.items() for n in (2, 3)}


def sliding_windows(
    shape: Sequence[int],
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> list[list[Array]]:
    """Return, for each axis, the places in each window. Those in the padding lie outside it."""
    settings = (np.resize(x, len(shape)) for x in (kernel, stride or kernel, padding, dilation))
    found = []
    for size, width, step, margin, gap in zip(shape, *settings, strict=True):
        last = size + margin - gap * (width - 1) - 1 + (step - 1) * ceil_mode
        starts = range(-margin, min(last + 1, size), step)
        windows = (start + gap * np.arange(width) for start in starts)
        found.append([window[window < size + margin] for window in windows])
    return found


def adaptive_windows(shape: Sequence[int], counts: Sequence[int]) -> list[list[Array]]:
    return [
        [np.arange(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]
        for size, count in zip(shape, counts, strict=True)
    ]
