"""``plan``: the work that a fixed set of chains needs, whatever matrices come later."""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.dtypes import canonicalize_dtype
from numpy.typing import ArrayLike, NDArray

from qnumcheck.chains import kernel
from qnumcheck.chains.interning import Label
from qnumcheck.chains.operands import Gates, Operands, operands
from qnumcheck.chains.tree import ProductTree, tree_of
from qnumcheck.core.errors import LimitError, UsageError

# Entries of all the products together: 8 GB in complex64.
MAX_ENTRIES = 10**9
# XLA takes 18 s to compile one concatenation of 3,000 arrays, so they are joined a few at a time.
_JOINED = 16


def plan(chains: Iterable[Any]) -> "Plan":
    """Plan the products of chains of labels and repeats. A chain's first label acts first."""
    return Plan(tree_of(chains))


class Plan:
    """Multiplies a fixed set of chains under any JAX transform, making each product once."""

    def __init__(self, tree: ProductTree) -> None:
        self._tree = tree
        self._schedules: dict[int, kernel.Schedule] = {}

    @property
    def labels(self) -> tuple[Label, ...]:
        """The labels that need a matrix."""
        return self._tree.labels

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The number of gates in each chain, with repeats expanded."""
        return self._tree.lengths.copy()

    @property
    def multiplications(self) -> int:
        """The number of distinct matrix products, which time and memory follow."""
        return len(self._tree.pairs)

    def apply(self, gates: Gates, v: ArrayLike) -> Array:
        """Return what each chain makes of the vector ``v``, shaped (chains, d)."""
        if v is None:
            raise UsageError("the vector is None; for the matrices alone, call products(gates)")
        given = operands(self.labels, gates, v)
        dtype = _dtype([*given.stacks, given.vector])
        # Real gates stay real, but at the precision that the result's dtype promises.
        stack = _stacked(given, _dtype([*given.stacks, np.zeros(0, dtype).real]))
        vector = jnp.asarray(given.vector, dtype)
        result: Array = kernel.applied(stack, vector, self._schedule(given.size))
        return result

    def products(self, gates: Gates) -> Array:
        """Return the matrix of each chain, shaped (chains, d, d)."""
        given = operands(self.labels, gates, None)
        stack = _stacked(given, _dtype(given.stacks))
        result: Array = kernel.products(stack, self._schedule(given.size))
        return result

    def _schedule(self, size: int) -> kernel.Schedule:
        if (self._tree.size + len(self)) * size * size > MAX_ENTRIES:
            raise LimitError(
                f"{self._tree.size + len(self):,} matrices of {size}×{size} are past the limit of "
                f"{MAX_ENTRIES:,} entries; plan fewer chains at a time"
            )
        if size not in self._schedules:
            self._schedules[size] = kernel.schedule(self._tree, size)
        return self._schedules[size]

    def __len__(self) -> int:
        return len(self._tree.ends)

    def __repr__(self) -> str:
        return (
            f"<Plan of {len(self):,} chains: {sum(self.lengths.tolist()):,} gates "
            f"in {self.multiplications:,} multiplications>"
        )


def _dtype(arrays: list[Any]) -> Any:
    """Promote as JAX does, but integers to floats, whose products do not wrap around."""
    with jax.numpy_dtype_promotion("standard"):
        return jnp.result_type(float, *{canonicalize_dtype(array.dtype) for array in arrays})


def _stacked(given: Operands, dtype: Any) -> Array:
    if not any(isinstance(stack, Array) for stack in given.stacks):
        empty = np.zeros((0, given.size, given.size))
        return jnp.asarray(np.concatenate([empty, *given.stacks], dtype=dtype, casting="unsafe"))
    stacks = [jnp.asarray(stack, dtype) for stack in given.stacks]
    while len(stacks) > 1:
        stacks = [jnp.concatenate(stacks[i : i + _JOINED]) for i in range(0, len(stacks), _JOINED)]
    return stacks[0]
