"""Matrices on a few wires: how they are applied to a large array, and fused with each other."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qnumcheck.exact import Fixed

Wires = tuple[int, ...]

# Steps wait to be multiplied together in batches of this many.
_BATCH = 128


class MatrixStep(NamedTuple):
    """A matrix on some wires, the first of which is its most significant bit."""

    wires: Wires
    matrix: Fixed


def identity(wires: int, bits: int) -> Fixed:
    return Fixed.from_floats(np.eye(1 << wires, dtype=np.complex128), bits)


def gathered(array: Fixed, wires: Wires, front: Wires) -> Fixed:
    """Given rows indexed by ``wires``, make ``front`` index the rows and the rest the columns."""
    rest = [axis for axis, wire in enumerate(wires) if wire not in front]
    axes = [*map(wires.index, front), *rest, len(wires)]
    return array.reshape(*[2] * len(wires), -1).transpose(axes).reshape(1 << len(front), -1)


def apply(steps: Iterable[MatrixStep], array: Fixed, wires: Wires) -> Fixed:
    """Apply steps, in order, to each column of an array whose rows are indexed by ``wires``."""
    shape, order = array.shape, wires
    for front, matrix in steps:
        array = gathered(array, order, front)
        array = matrix @ array
        # Axes are left where they fall, which saves moving the whole array back after each step.
        order = (*front, *[wire for wire in order if wire not in front])
    return gathered(array, order, wires).reshape(*shape)


def power(matrix: Fixed, times: int) -> Fixed:
    """Raise a matrix to a power of at least 1 by repeated squaring."""
    result = matrix
    for bit in f"{times:b}"[1:]:
        result = result @ result
        if bit == "1":
            result = result @ matrix
    return result


def fused(steps: Iterable[MatrixStep], width: int, *, packs: bool = True) -> Iterator[MatrixStep]:
    """Multiply neighbouring steps together into steps of at most ``width`` wires.

    Unless it ``packs``, steps that share no wire are kept apart.
    """
    # The groups share no wire, so they commute, and any of them can be let go at any time.
    groups: dict[frozenset[int], list[MatrixStep]] = {}
    for step in steps:
        wires = frozenset(step.wires)
        joined: list[MatrixStep] = []
        for group in sorted((g for g in groups if not wires.isdisjoint(g) or not g), key=len):
            if len(wires | group) <= width:
                wires |= group
                members = groups.pop(group)
                members += joined
                joined = members
            else:
                yield _product(groups.pop(group))
        joined.append(step)
        groups[wires] = [_product(joined)] if len(joined) >= _BATCH else joined
    # What is left commutes, so it is packed into as few steps as it fits.
    last: list[MatrixStep] = []
    count = 0
    for group in sorted(groups, key=len):
        if last and (count + len(group) > width or not packs):
            yield _product(last)
            last, count = [], 0
        last += groups[group]
        count += len(group)
    if last:
        yield _product(last)


def _product(steps: Sequence[MatrixStep]) -> MatrixStep:
    """Multiply steps pairwise, a whole level of the tree in one batched product."""
    if len(steps) == 1:
        return steps[0]
    wires = tuple(sorted({wire for step in steps for wire in step.wires}))
    size = 1 << len(wires)
    stack = Fixed.zeros((len(steps), size * size), steps[0].matrix.bits)
    for index, step in enumerate(steps):
        places, rows, columns = _embedding(step.wires, wires)
        stack.limbs[:, index, places] = step.matrix.limbs[:, rows, columns]
    stack = stack.reshape(len(steps), size, size)
    while (count := stack.shape[0]) > 1:
        pairs = count // 2
        stack[:pairs] = stack[1 : 2 * pairs : 2] @ stack[: 2 * pairs : 2]
        stack[pairs] = stack[count - 1]
        stack = stack[: count - pairs]
    return MatrixStep(wires, Fixed(stack.limbs[:, 0].copy()))


@lru_cache(maxsize=4096)
def _embedding(inner: Wires, outer: Wires) -> tuple[NDArray[np.intp], ...]:
    """Return the flat places in a matrix on ``outer`` of the entries of one on ``inner``."""
    axes = [outer.index(wire) for wire in inner]
    grid = np.arange(1 << len(outer)).reshape([2] * len(outer))
    index = np.moveaxis(grid, axes, range(len(axes))).reshape(1 << len(inner), -1)
    rows, columns, rest = np.indices((len(index), *index.shape)).reshape(3, -1)
    return (index[rows, rest] << len(outer)) + index[columns, rest], rows, columns
