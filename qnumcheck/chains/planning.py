"""``plan``: the work that a fixed set of chains needs, whatever matrices come later.

A matrix product costs d³ and a matrix·vector product d². So ``apply`` goes along the chains with
vectors where it estimates that to be cheaper. For small gates or vast repeats ``jacobian`` uses
forward mode.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.dtypes import canonicalize_dtype
from numpy.typing import ArrayLike, NDArray

from qnumcheck.chains import jacobian, kernel, prefixes
from qnumcheck.chains.interning import Label
from qnumcheck.chains.operands import Gates, Operands, as_array, operands
from qnumcheck.chains.tree import ProductTree, tree_of
from qnumcheck.core.errors import LimitError, UsageError

# Entries of all the products together: 8 GB in complex64.
MAX_ENTRIES = 10**9
MAX_JACOBIAN_BYTES = 4 * 10**9
# The most gates that are written out, to go along them with vectors.
_MOST_WRITTEN = 10**7
# A multiply-add between whole matrices takes as long as this many in a matmul of vectors.
_SLOWER = 4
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
        self._walks: dict[int, prefixes.Walk | None] = {}
        self._terms: dict[int, jacobian.GatePlaces] = {}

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
        given = self._with_vector(gates, v)
        dtype = _dtype([*given.stacks, given.vector])
        # Real gates stay real, but at the precision that the result's dtype promises.
        stack = _stacked(given, _dtype([*given.stacks, np.zeros(0, dtype).real]))
        vector = jnp.asarray(given.vector, dtype)
        if (walk := self._walk(given.size)) is not None:
            result: Array = prefixes.applied(stack, vector, walk)
        else:
            result = kernel.applied(stack, vector, self._schedule(given.size))
        return result

    def products(self, gates: Gates) -> Array:
        """Return the matrix of each chain, shaped (chains, d, d)."""
        given = operands(self.labels, gates, None)
        stack = _stacked(given, _dtype(given.stacks))
        result: Array = kernel.products(stack, self._schedule(given.size))
        return result

    def jacobian(self, gates: Gates, v: ArrayLike, effects: ArrayLike) -> Any:
        """Return the derivative of ``apply(gates, v) @ effects.T`` by the gates, like ``jacfwd``.

        For a stack of gates it is shaped (chains, outcomes, gates, d, d). A mapping or a list
        gives one like it, of arrays shaped (chains, outcomes, d, d).
        """
        given, rows = self._with_vector(gates, v), as_array(effects, "effects")
        size, dtype = given.size, _dtype([*given.stacks, given.vector, rows])
        if rows.ndim != 2 or rows.shape[1] != size or not len(rows):
            raise UsageError(f"effects has shape {rows.shape}, but it must be (outcomes, {size})")
        is_named = isinstance(gates, Mapping)
        keys = list(gates) if isinstance(gates, Mapping) else range(len(gates))  # type: ignore[arg-type]
        needed = len(self) * len(rows) * len(keys) * size * size * dtype.itemsize
        if needed > MAX_JACOBIAN_BYTES:
            raise LimitError(
                f"the Jacobian would take {needed / 1e9:,.1f} GB, past the limit of "
                f"{MAX_JACOBIAN_BYTES / 1e9:.0f} GB; plan fewer chains at a time"
            )
        places = {key: place for place, key in enumerate(keys)}
        slots = np.array([places[label] for label in self.labels], np.uint32)
        arrays = _stacked(given, dtype), jnp.asarray(given.vector, dtype), jnp.asarray(rows, dtype)
        by_terms = len(rows) * (self._written() * size * size + self._least_walk())
        if by_terms < len(self.labels) * size * size * self._cost(size):
            if size not in self._terms:
                self._terms[size] = jacobian.terms(self._tree.written_out(), self.lengths, size)
            result = jacobian.by_terms(*arrays, self._terms[size], slots, len(keys))
        else:
            result = jacobian.by_tangents(*arrays, self._schedule(size), slots, len(keys))
        if is_named:
            return {key: result[:, :, place] for key, place in places.items()}
        return (
            type(gates)(jnp.unstack(result, axis=2)) if isinstance(gates, list | tuple) else result
        )

    def _with_vector(self, gates: Gates, v: ArrayLike) -> Operands:
        if v is None:
            raise UsageError("the vector is None; for the matrices alone, call products(gates)")
        return operands(self.labels, gates, v)

    def _cost(self, size: int) -> float:
        """Estimate the time of the products, in multiply-adds of a matmul."""
        steps = len(self._tree.widths) * kernel.STEP_COST
        return _SLOWER * (steps + self.multiplications * float(size) ** 3)

    def _written(self) -> float:
        total = self._tree.lengths.sum(dtype=float)
        return total if total <= _MOST_WRITTEN else np.inf

    def _least_walk(self) -> float:
        return float(self._tree.lengths.max(initial=0)) * prefixes.STEP_COST

    def _walk(self, size: int) -> prefixes.Walk | None:
        """Return the matrix·vector steps, if they are cheaper than the products."""
        if size not in self._walks:
            self._walks[size] = None
            if self._written() < np.inf and self._least_walk() < self._cost(size):
                walk, _ = prefixes.walk(self._tree.written_out(), self.lengths, size)
                cost = np.size(walk.gates) * prefixes.STEP_COST + np.size(walk.parents) * size**2
                self._walks[size] = walk if cost < self._cost(size) else None
        return self._walks[size]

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
