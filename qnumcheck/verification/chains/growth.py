"""How much the other gates of a chain can magnify one rounding error, in any order of products.

There are three bounds. Each is returned as a logarithm to base 2.

- The product of the gates' norms and ‖v‖ is sharp for unitary gates and their multiples.
- The norm of the chain of absolute values is sharp where no sum cancels, as for stochastic
  matrices.
- The bound by cuts takes the largest growth around each cut, from the actual partial products. It
  is for damped and non-normal gates, where the other two are exponentially too large.

The bound by cuts carries an ellipsoid through the chain in each direction. At each gate it is
widened to hold a ball as large as the state, so its longest axis bounds the maximum over i, or k.
It is used where the other two exceed 8 times the result, shortest chains first, up to 100,000 gates
in a chain and 10 million gates × d² in all.
"""

import math
from collections.abc import Sequence

import numpy as np

from qnumcheck.chains.tree import Integers, ProductTree
from qnumcheck.verification.chains.oracle import BLOCK, log_norms, scaled
from qnumcheck.verification.values import Array

# Added to every entry of a normalised matrix, so that none is lost to underflow.
_LEAST = 2.0**-1000


def by_norms(tree: ProductTree, gates: Array, vector: Array) -> Array:
    """‖A_L‖ ⋯ ‖A_1‖ ‖v‖: sharp for unitary gates and their multiples."""
    logs = np.zeros(tree.size)
    logs[1 : tree.leaves] = _unit_gates(gates)[1]
    for nodes, first, second in tree.blocks(tree.size):
        logs[nodes] = logs[first] + logs[second]
    return np.asarray(logs[tree.ends] + log_norms(vector[None]))


def by_entries(tree: ProductTree, gates: Array, vector: Array) -> Array:
    """‖ |A_L| ⋯ |A_1| |v| ‖: sharp where no sum cancels, as with stochastic matrices."""
    size = len(vector)
    table, logs = np.empty((tree.size, size, size)), np.empty(tree.size)
    leaves = np.abs(np.concatenate([np.eye(size)[None], gates]))
    table[: tree.leaves], logs[: tree.leaves] = _normalised(leaves)
    for nodes, first, second in tree.blocks(max(BLOCK // size**2, 1)):
        table[nodes], logs[nodes] = _normalised(table[second] @ table[first])
        logs[nodes] += logs[first] + logs[second]
    start, log_start = _normalised(np.abs(vector)[None])
    return np.asarray((log_norms(table @ start[0]) + logs)[tree.ends] + log_start)


def by_cuts(chains: Sequence[Integers], gates: Array, vector: Array, noise: float) -> Array:
    """The mean over the cuts of a chain of what its actual partial products do to an error.

    It costs two small eigenproblems for every gate. ``chains`` holds indices of gates, shortest
    chain first, and ``noise`` is the relative error of one product.
    """
    units, logs = _unit_gates(gates)
    size, log_start = len(vector), log_norms(vector[None])[0]
    # The way back through a chain is the way forward through its adjoint.
    walks = [walk for chain in chains for walk in (chain, len(gates) + chain[::-1])]
    starts = np.zeros((2, size, size), np.result_type(gates, vector))
    starts[0, :, 0], starts[1] = _unit_gates(vector[None, :, None])[0][0, :, 0], np.eye(size)
    both = np.concatenate([units, units.conj().swapaxes(1, 2)])
    peaks = _peaks(walks, both, np.tile(starts, (len(chains), 1, 1)), noise)
    return np.array(
        [
            np.logaddexp2.reduce(before + after[::-1])
            + (log_start + logs[chain].sum() - math.log2(len(chain) + 1))
            for chain, before, after in zip(chains, peaks[::2], peaks[1::2], strict=True)
        ]
    )


def _peaks(walks: list[Integers], gates: Array, states: Array, noise: float) -> list[Array]:
    """After each gate j of a walk, bound ‖A_j ⋯ A_i‖ · ‖A_(i-1) ⋯ A_1 · start‖ for all i.

    An ellipsoid is carried through the gates, and at each step widened to hold a ball as large as
    the state. It then holds the image of every earlier ball, and its longest axis is the bound.
    """
    lengths = np.array([len(walk) for walk in walks])
    labels = np.concatenate([np.append(0, walk) for walk in walks])
    places = np.cumsum(lengths + 1) - lengths - 1
    logs = np.zeros(len(labels))
    axes = np.broadcast_to(np.eye(gates.shape[-1]), states.shape)
    bounds, done = places[1:], 0
    for step in range(1, lengths[-1] + 1):
        if ended := int(np.searchsorted(lengths, step)) - done:
            axes, states, places, done = axes[ended:], states[ended:], places[ended:], done + ended
        gate = gates[labels[places + step]]
        axes, states = gate @ axes, gate @ states
        squares, directions = np.linalg.eigh(axes @ axes.conj().swapaxes(1, 2))
        ball = np.maximum((np.abs(states) ** 2).sum(axis=(1, 2)), noise**2)
        radii = np.sqrt(np.maximum(squares, ball[:, None]))[:, None, :]
        longest = radii[:, :, -1:]
        axes, states = directions * (radii / longest), states / longest
        logs[places + step] = np.log2(longest[:, 0, 0])
    return [np.cumsum(walk) for walk in np.split(logs, bounds)]


def _unit_gates(gates: Array) -> tuple[Array, Array]:
    """Split matrices into ones of spectral norm 1, or zero, and log2 of their norms."""
    if not len(gates):
        return gates, np.zeros(0)
    exponents = np.nan_to_num(log_norms(gates), neginf=0).astype(np.int64)
    gates = scaled(gates, -exponents)
    norms = np.linalg.norm(gates, 2, axis=(1, 2))
    with np.errstate(divide="ignore"):
        return gates / np.where(norms, norms, 1)[:, None, None], exponents + np.log2(norms)


def _normalised(arrays: Array) -> tuple[Array, Array]:
    largest = arrays.max(axis=tuple(range(1, arrays.ndim)), keepdims=True)
    largest[largest == 0] = _LEAST
    return arrays / largest + _LEAST, np.log2(largest.ravel())
