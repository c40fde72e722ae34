"""The derivative of every chain's outcomes by every entry of every gate.

Each place where a gate acts adds an outer product: of an effect carried back to just after it,
and of the vector just before it. Prefixes share the vectors, and suffixes the effects.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from qnumcheck.chains import kernel, prefixes
from qnumcheck.chains.kernel import rows_of
from qnumcheck.chains.tree import Integers

# Entries that a step computes: about what a CPU's cache holds.
_BLOCK = 1 << 16
# Entries of the tables of tangents that are held at once.
_TANGENTS = 1 << 24
_NOWHERE = np.iinfo(np.uint32).max


class GatePlaces(NamedTuple):
    """The places of one gate in one chain, in pieces of equal length."""

    forward: prefixes.Walk
    backward: prefixes.Walk
    chains: ArrayLike
    gates: ArrayLike
    before: ArrayLike
    """Shaped (pieces, length): rows of the table of vectors. A gap lies outside it."""
    after: ArrayLike


def terms(gates: Integers, lengths: Integers, size: int) -> GatePlaces:
    forward, before = prefixes.walk(gates, lengths, size)
    backward, after = prefixes.walk(gates[::-1], lengths[::-1], size)
    count = int(gates.max()) + 1
    keys = np.repeat(np.arange(len(lengths)), lengths) * count + gates
    order = np.argsort(keys, kind="stable")
    names, widths = np.unique(keys, return_counts=True)
    # Adding a piece to the result costs about as much as 16 of its terms.
    length, pieces, places = kernel.blocks(widths, 16, 1)
    rows = np.full((2, pieces.sum() * length), _NOWHERE, np.uint32)
    rows[:, places] = before[order], after[::-1][order]
    chains, labels = np.divmod(np.repeat(names, pieces).astype(np.uint32), np.uint32(count))
    return GatePlaces(forward, backward, chains, labels, *rows.reshape(2, -1, length))


@partial(jax.jit, static_argnames="count")
def by_terms(
    gates: Array, vector: Array, effects: Array, plan: GatePlaces, slots: Array, count: int
) -> Array:
    """Return the shape (chains, effects, count, d, d), with each gate at its one of ``slots``."""
    right = prefixes.vectors(gates, vector, plan.forward)
    carried_back = partial(prefixes.vectors, gates.mT, order=plan.backward)
    left = jax.vmap(carried_back, out_axes=1)(effects)
    width = max(1, _BLOCK // (effects.size * len(vector)))

    def in_blocks(rows: ArrayLike) -> Array:
        rows = jnp.asarray(rows, jnp.uint32)
        gaps = jnp.full((-len(rows) % width, *rows.shape[1:]), _NOWHERE, jnp.uint32)
        return jnp.concatenate([rows, gaps]).reshape(-1, width, *rows.shape[1:])

    def add(total: Array, block: tuple[Array, ...]) -> tuple[Array, None]:
        chains, labels, before, after = block
        rows = (
            x.at[at].get(mode="fill", fill_value=0) for x, at in ((left, after), (right, before))
        )
        outer = jnp.einsum("ptei,ptj->peij", *rows, precision=lax.Precision.HIGHEST)
        return total.at[chains, :, labels].add(outer, mode="drop"), None

    shape = (np.size(plan.forward.ends), len(effects), count, *gates.shape[1:])
    work = (plan.chains, rows_of(slots, plan.gates), plan.before, plan.after)
    return lax.scan(add, jnp.zeros(shape, gates.dtype), tuple(map(in_blocks, work)))[0]


@partial(jax.jit, static_argnames="count")
def by_tangents(
    gates: Array, vector: Array, effects: Array, plan: kernel.Schedule, slots: Array, count: int
) -> Array:
    """Return the same by forward mode through the products, which never expands a repeat."""

    def outcomes(gates: Array) -> Array:
        states = kernel.applied(gates, vector, plan)
        return jnp.matmul(states, effects.T, precision=lax.Precision.HIGHEST)

    def column(entry: Array) -> Array:
        tangent = jax.nn.one_hot(entry, gates.size, dtype=gates.dtype).reshape(gates.shape)
        derivative: Array = jax.jvp(outcomes, (gates,), (tangent,))[1]
        return derivative

    chains = np.size(plan.ends)
    total = jnp.zeros((chains, len(effects), count, *gates.shape[1:]), gates.dtype)
    if not gates.size:
        return total
    batch = max(1, _TANGENTS // ((np.size(plan.factors) + chains) * gates[0].size))
    columns = lax.map(column, jnp.arange(gates.size), batch_size=min(batch, gates.size))
    return total.at[:, :, slots].set(
        jnp.moveaxis(columns, 0, -1).reshape(*total.shape[:2], *gates.shape)
    )
