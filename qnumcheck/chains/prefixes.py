"""Chains as matrix·vector steps, with each distinct prefix applied once.

The vectors of all prefixes solve a triangular linear system. Declared as such, they have a forward
and a backward sweep for derivatives, as the table of products has.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from qnumcheck.chains.kernel import blocks, rows_of
from qnumcheck.chains.tree import Integers

# On a CPU, a step of this loop costs about as much as this many multiply-adds in a matmul.
STEP_COST = 8192


class Walk(NamedTuple):
    """Rows of a table that holds the first vector, and then a block of vectors for each step."""

    gates: ArrayLike
    """For each step, the one gate that it applies."""
    parents: ArrayLike
    """Shaped (steps, width): the rows that it is applied to."""
    ends: ArrayLike


def walk(gates: Integers, lengths: Integers, size: int) -> tuple[Walk, Integers]:
    """Plan the steps of chains that are laid end to end. Also return the row before each gate."""
    starts, count = np.cumsum(lengths) - lengths, int(gates.max(initial=0)) + 1
    longest_first = np.argsort(-lengths, kind="stable")
    alive = len(lengths) - np.cumsum(np.bincount(lengths))
    reached, before = np.zeros(len(lengths), np.int64), np.zeros(len(gates), np.int64)
    made, groups, parents = 1, [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for depth, still in enumerate(alive[:-1]):
        chains = longest_first[:still]
        places = starts[chains] + depth
        before[places] = reached[chains]
        keys, inverse = np.unique(gates[places] * made + reached[chains], return_inverse=True)
        groups.append(depth * count + keys // made)
        parents.append(keys % made)
        reached[chains], made = made + inverse, made + len(keys)
    names, widths = np.unique(np.concatenate(groups), return_counts=True)
    width, steps, places = blocks(widths, STEP_COST, size * size)
    rows = np.concatenate([[0], 1 + places]).astype(np.uint32)
    table = np.zeros(steps.sum() * width, np.uint32)
    table[places] = rows[np.concatenate(parents)]
    applied = np.repeat(names % count, steps).astype(np.uint32)
    return Walk(applied, table.reshape(-1, width), rows[reached]), rows[before].astype(int)


@jax.jit
def applied(gates: Array, vector: Array, order: Walk) -> Array:
    return rows_of(vectors(gates.astype(vector.dtype), vector, order), order.ends)


def vectors(gates: Array, vector: Array, order: Walk) -> Array:
    """Return the table: what every prefix makes of the vector."""
    parents, matrices = jnp.asarray(order.parents), jnp.asarray(order.gates)
    steps, width = parents.shape
    work = matrices, parents, jnp.arange(1, 1 + steps * width, width, dtype=jnp.uint32)

    def times(rows: Array, matrix: Array) -> Array:
        return jnp.matmul(rows, matrix, precision=lax.Precision.HIGHEST)

    def system(table: Array) -> Array:
        made = times(rows_of(table, parents), rows_of(gates, matrices).mT)
        return table - jnp.pad(made.reshape(-1, len(vector)), ((1, 0), (0, 0)))

    def forward(table: Array, step: tuple[Array, Array, Array]) -> tuple[Array, None]:
        gate, rows, start = step
        block = times(rows_of(table, rows), rows_of(gates, gate).T)
        block += lax.dynamic_slice_in_dim(table, start, width)
        return lax.dynamic_update_slice_in_dim(table, block, start, 0), None

    def backward(table: Array, step: tuple[Array, Array, Array]) -> tuple[Array, None]:
        gate, rows, start = step
        shares = times(lax.dynamic_slice_in_dim(table, start, width), rows_of(gates, gate))
        return table.at[rows].add(shares, mode="promise_in_bounds"), None

    table: Array = lax.custom_linear_solve(
        system,
        jnp.pad(vector[None], ((0, steps * width), (0, 0))),
        solve=lambda _, given: lax.scan(forward, given, work)[0],
        transpose_solve=lambda _, given: lax.scan(backward, given, work, reverse=True)[0],
    )
    return table
