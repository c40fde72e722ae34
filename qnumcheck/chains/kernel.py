"""A table of all the products of a tree, filled by one JAX loop, and its derivatives.

One loop over blocks of equal width compiles in the same time for any tree. Differentiating that
loop as it is written would add a whole table of cotangents at every step. But the tangents of the
table solve a triangular linear system, so they are declared as such: JAX then takes a forward
sweep for forward mode, a backward sweep for reverse mode, and derives every higher order itself.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from qnumcheck.chains.tree import Integers, ProductTree

# On a CPU, a step of the loop costs about as much as this many multiply-adds.
STEP_COST = 512
# Up to this size, elementwise products beat matmul on a CPU: 25 times at 2×2, 2.5 times at 16×16.
_ELEMENTWISE = 16


class Schedule(NamedTuple):
    """Rows of the table, which holds the leaves and then a block of products for each step."""

    factors: ArrayLike
    """Shaped (steps, 2, width): the rows that act first, and those that act after them."""
    ends: ArrayLike


def blocks(widths: Integers, step_cost: int, item_cost: int) -> tuple[int, Integers, Integers]:
    """Cut groups of these widths into blocks of the cheapest width.

    Return that width, the number of each group's blocks, and each item's place among them all.
    """
    tried = np.unique(np.geomspace(1, widths.max(initial=1), 64).round()).astype(np.int64)
    width = min(tried, key=lambda w: (-(-widths // w)).sum() * (step_cost + w * float(item_cost)))
    steps = -(-widths // width)
    gaps = steps * width - widths
    return int(width), steps, np.arange(widths.sum()) + np.repeat(np.cumsum(gaps) - gaps, widths)


def schedule(tree: ProductTree, size: int) -> Schedule:
    """Cut each level into blocks, filled up with identity × identity."""
    width, steps, places = blocks(tree.widths, STEP_COST, size**3)
    # Unsigned indices spare JAX the test for negative ones.
    rows = np.concatenate([np.arange(tree.leaves), tree.leaves + places]).astype(np.uint32)
    factors = np.zeros((steps.sum() * width, 2), np.uint32)
    factors[places] = rows[tree.pairs]
    return Schedule(factors.reshape(-1, width, 2).transpose(0, 2, 1).copy(), rows[tree.ends])


@jax.jit
def products(gates: Array, order: Schedule) -> Array:
    """Return the product of each chain, given the gate of each of the tree's labels."""
    factors = jnp.asarray(order.factors)
    steps, _, width = factors.shape
    size = gates.shape[-1]
    blank = jnp.zeros((steps * width, size, size), gates.dtype)
    table = jnp.concatenate([jnp.eye(size, dtype=gates.dtype)[None], gates, blank])
    return rows_of(_filled(table, factors) if steps else table, order.ends)


@jax.jit
def applied(gates: Array, vector: Array, order: Schedule) -> Array:
    matrices = products(gates, order).astype(vector.dtype)
    return _multiply(matrices, vector[:, None])[..., 0]


def _multiply(left: Array, right: Array) -> Array:
    """Multiply stacks of matrices in full precision, whatever the device's default."""
    size = left.shape[-1]
    if size > _ELEMENTWISE:
        return jnp.matmul(left, right, precision=lax.Precision.HIGHEST)
    shape = (*left.shape[:-1], right.shape[-1])
    terms = [
        jnp.broadcast_to(left[..., :, k : k + 1], shape)
        * jnp.broadcast_to(right[..., k : k + 1, :], shape)
        for k in range(size)
    ]
    return sum(terms[1:], terms[0])


def rows_of(table: Array, rows: ArrayLike) -> Array:
    return table.at[rows].get(mode="promise_in_bounds")


def _steps(table: Array, factors: Array) -> tuple[Array, Array]:
    """Return the factors of each step, and the row at which its block starts."""
    steps, _, width = factors.shape
    return factors, jnp.arange(len(table) - steps * width, len(table), width, dtype=jnp.uint32)


@jax.custom_jvp
def _filled(table: Array, factors: Array) -> Array:
    def step(table: Array, work: tuple[Array, Array]) -> tuple[Array, None]:
        (first, second), start = work
        block = _multiply(rows_of(table, second), rows_of(table, first))
        return lax.dynamic_update_slice_in_dim(table, block, start, 0), None

    return lax.scan(step, table, _steps(table, factors))[0]


@_filled.defjvp
def _filled_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    table, factors = _filled(*primals), primals[1]
    width = factors.shape[-1]

    def inherited(tangent: Array, first: Array, second: Array) -> Array:
        """The product rule."""
        by_first = _multiply(rows_of(table, second), rows_of(tangent, first))
        return by_first + _multiply(rows_of(tangent, second), rows_of(table, first))

    def system(tangent: Array) -> Array:
        below = inherited(tangent, factors[:, 0].ravel(), factors[:, 1].ravel())
        return tangent - jnp.pad(below, ((len(table) - len(below), 0), (0, 0), (0, 0)))

    def forward(tangent: Array, work: tuple[Array, Array]) -> tuple[Array, None]:
        (first, second), start = work
        block = lax.dynamic_slice_in_dim(tangent, start, width) + inherited(tangent, first, second)
        return lax.dynamic_update_slice_in_dim(tangent, block, start, 0), None

    def backward(cotangent: Array, work: tuple[Array, Array]) -> tuple[Array, None]:
        rows, start = work
        block = lax.dynamic_slice_in_dim(cotangent, start, width)
        first, second = rows_of(table, rows[0]), rows_of(table, rows[1])
        shares = jnp.concatenate([_multiply(second.mT, block), _multiply(block, first.mT)])
        return cotangent.at[rows.ravel()].add(shares, mode="promise_in_bounds"), None

    steps = _steps(table, factors)
    return table, lax.custom_linear_solve(
        system,
        tangents[0],
        solve=lambda _, given: lax.scan(forward, given, steps)[0],
        transpose_solve=lambda _, given: lax.scan(backward, given, steps, reverse=True)[0],
    )
