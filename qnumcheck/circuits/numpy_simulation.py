"""Gates applied in NumPy's own double precision, where no exact answer is needed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qnumcheck.circuits.gate import Gate, Operation


def matrix_of(operations: Sequence[Operation], wires: tuple[int, ...]) -> NDArray[np.complex128]:
    """Multiply the operations out on some wires, in double precision."""
    powers: dict[int, NDArray[np.complex128]] = {}

    def multiplied(items: Sequence[Operation]) -> NDArray[np.complex128]:
        product = np.eye(1 << len(wires), dtype=np.complex128)
        for item in items:
            if isinstance(item, Gate):
                product = applied(item.matrix(), [wires.index(w) for w in item.wires], product)
            elif item.size:
                if id(item) not in powers:
                    powers[id(item)] = np.linalg.matrix_power(
                        multiplied(item.operations), item.times
                    )
                product = powers[id(item)] @ product
        return product

    return multiplied(operations)


def applied(matrix: NDArray[Any], wires: Sequence[int], array: NDArray[Any]) -> NDArray[Any]:
    """Apply a matrix, in NumPy's arithmetic, to some wires of a state or of each column."""
    tensor = array.reshape(*[2] * (len(array).bit_length() - 1), -1)
    front = np.moveaxis(tensor, wires, range(len(wires)))
    moved = (matrix @ front.reshape(len(matrix), -1)).reshape(front.shape)
    return np.reshape(np.moveaxis(moved, range(len(wires)), wires), array.shape)
