"""The distinct products that a set of chains needs: neighbours paired up, level by level."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qnumcheck.chains.interning import InternedChains, Label

Integers: TypeAlias = NDArray[np.int64]

IDENTITY = 0


@dataclass(frozen=True, eq=False)
class ProductTree:
    """Numbered nodes: the identity, then a gate for each label, then the products."""

    labels: tuple[Label, ...]
    pairs: Integers
    """For each product, the node that acts first and the node that acts after it."""
    widths: Integers
    """How many products each level has. A level needs only the nodes before it."""
    ends: Integers
    """For each chain, the node that is its whole product."""
    lengths: Integers

    @property
    def leaves(self) -> int:
        return 1 + len(self.labels)

    @property
    def size(self) -> int:
        return self.leaves + len(self.pairs)

    def written_out(self) -> Integers:
        """Return the gates of all chains end to end, as places in ``labels``."""
        nodes: Integers = self.ends[self.ends != IDENTITY]
        while (are_products := nodes >= self.leaves).any():
            factors = self.pairs[nodes[are_products] - self.leaves].ravel()
            nodes = np.repeat(nodes, 1 + are_products)
            nodes[nodes >= self.leaves] = factors
        return nodes - 1

    def blocks(self, most: int) -> Iterator[tuple[slice, Integers, Integers]]:
        """Yield at most ``most`` products at a time: their nodes, and their factors' nodes."""
        for low, high in pairwise([0, *np.cumsum(self.widths)]):
            for start in range(low, high, most):
                stop = min(start + most, high)
                first, second = self.pairs[start:stop].T
                yield slice(self.leaves + start, self.leaves + stop), first, second


def tree_of(chains: Iterable[Any]) -> ProductTree:
    interned = InternedChains(chains)
    products = _Products(1 + len(interned.codes))
    nodes = np.zeros(len(interned.sizes), np.int64)
    if runs := list(interned.runs.values()):
        nodes[list(interned.runs)] = products.of_runs(np.concatenate(runs), _lengths(runs))
    by_depth = sorted(interned.groups.items(), key=lambda entry: entry[1].depth)
    for _, entries in groupby(by_depth, lambda entry: entry[1].depth):
        words, groups = zip(*entries, strict=True)
        parts = nodes[[part for group in groups for part in group.parts]]
        bodies = products.of_runs(parts, _lengths([group.parts for group in groups]))
        nodes[list(words)] = products.of_powers(bodies, np.array([group.times for group in groups]))

    order = np.argsort(products.levels, kind="stable")
    renumbered = np.empty_like(order)
    renumbered[order] = np.arange(len(order))
    return ProductTree(
        labels=tuple(interned.codes),
        pairs=renumbered[
            np.concatenate(products.pairs)[order[products.leaves :] - products.leaves]
        ],
        widths=np.bincount(products.levels)[1:],
        ends=renumbered[nodes[interned.chains]],
        lengths=np.array(interned.sizes, np.int64)[interned.chains],
    )


class _Products:
    """The nodes made so far. Each method takes many cases at once and returns a node for each."""

    def __init__(self, leaves: int) -> None:
        self.leaves = leaves
        self.levels = np.zeros(leaves, np.int64)
        self.pairs = [np.empty((0, 2), np.int64)]

    def of_runs(self, nodes: NDArray[Any], lengths: Integers) -> NDArray[Any]:
        """Multiply out runs of nodes that are laid end to end."""
        nodes = np.insert(nodes, np.cumsum(lengths)[lengths == 0], IDENTITY)
        lengths = np.maximum(lengths, 1)
        while len(nodes) > len(lengths):
            nodes = np.insert(nodes, np.cumsum(lengths)[lengths % 2 == 1], IDENTITY)
            nodes, lengths = self.of_pairs(nodes[::2], nodes[1::2]), (lengths + 1) // 2
        return nodes

    def of_powers(self, nodes: NDArray[Any], times: Integers) -> NDArray[Any]:
        """Square and multiply."""
        result = np.full_like(nodes, IDENTITY)
        while times.any():
            result = self.of_pairs(result, np.where(times % 2, nodes, IDENTITY))
            times = times // 2
            nodes = self.of_pairs(nodes, np.where(times, nodes, IDENTITY))
        return result

    def of_pairs(self, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
        count = len(self.levels)
        keys = first.astype(np.int64)
        keys *= count
        keys += second
        if count * count > 8 * len(keys):
            distinct, places = np.unique(keys, return_inverse=True)
            return self._made(distinct)[places]
        # A table of all possible pairs saves the sort.
        table = np.zeros(count * count, np.int32)
        table[keys] = 1
        distinct = np.flatnonzero(table)
        table[distinct] = self._made(distinct)
        return table[keys]

    def _made(self, keys: Integers) -> Integers:
        count = len(self.levels)
        pairs = np.stack(np.divmod(keys, count), axis=1)
        nodes: Integers = pairs.max(axis=1)  # With the identity, a product is its other factor.
        is_new = pairs.min(axis=1) != IDENTITY
        nodes[is_new] = count + np.arange(is_new.sum())
        self.pairs.append(pairs[is_new])
        self.levels = np.concatenate([self.levels, 1 + self.levels[pairs[is_new]].max(axis=1)])
        return nodes


def _lengths(runs: list[Any]) -> Integers:
    return np.fromiter(map(len, runs), np.int64, len(runs))
