"""The leaves of a call's arguments and of its result, and the names that a report gives them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from qnumcheck.exact.engine import Array
from qnumcheck.program.types import is_inexact, is_opaque


def with_leaves(tree: Any, given: Mapping[int, Any]) -> Any:
    """Return a pytree with other leaves at some places."""
    leaves, structure = jax.tree.flatten(tree)
    return jax.tree.unflatten(structure, map(given.get, range(len(leaves)), leaves))


def instances(kind: Any, items: Iterable[Any]) -> Iterator[Any]:
    """Yield those of a class among some items, and within their lists and tuples."""
    for item in items:
        if isinstance(item, list | tuple):
            yield from instances(kind, item)
        elif isinstance(item, kind):
            yield item


def float_leaves(arguments: Sequence[Any], argnums: Sequence[int]) -> dict[int, str]:
    """Name the floating-point leaves of some arguments, by their places among all leaves."""
    leaves = list(enumerate(jax.tree.leaves_with_path(tuple(arguments))))
    return {
        place: f"argument {number + 1}{jax.tree_util.keystr(path[1:])}"
        for number in argnums
        for place, (path, leaf) in leaves
        if path[0].idx == number and is_inexact(leaf)
    }


def named_leaves(result: Any) -> list[tuple[str, Any]]:
    return [("result" + jax.tree_util.keystr(p), x) for p, x in jax.tree.leaves_with_path(result)]


def named_outputs(result: Any) -> dict[str, Array]:
    """Return a copy of each array or number of a result, under its name."""
    leaves = named_leaves(result)
    return {name: np.array(x) for name, x in leaves if np.isscalar(x) or not is_opaque(x)}
