"""The arguments of ``assert_chains_match``, checked and in double precision."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax.errors import TracerArrayConversionError
from numpy.typing import ArrayLike

from qnumcheck.chains.interning import Chain, as_lists
from qnumcheck.chains.operands import Gates, as_array, operands
from qnumcheck.chains.tree import ProductTree, tree_of
from qnumcheck.core.errors import UsageError
from qnumcheck.verification.values import Array, InvalidResultError, numbers

_TRACED = "call assert_chains_match outside jit, grad and vmap"


@dataclass(frozen=True)
class ChainInputs:
    chains: list[Chain]
    tree: ProductTree
    gates: Array
    """A matrix for each of the tree's labels."""
    vector: Array
    as_given: list[Any]
    """The gates in their own dtypes."""


def checked_inputs(chains: Iterable[Any], gates: Gates, v: ArrayLike) -> ChainInputs:
    if not (chains := as_lists(chains)):
        raise UsageError("there are no chains, so there is nothing to check")
    tree = tree_of(chains)
    given = operands(tree.labels, gates, as_array(v, "the vector"))
    stacks = [np.empty((0, given.size, given.size)), *given.stacks]
    matrices = np.concatenate([_in_double(stack, "a gate") for stack in stacks])
    return ChainInputs(chains, tree, matrices, _in_double(given.vector, "the vector"), given.stacks)


def checked_result(vectors: object, shape: tuple[int, int]) -> tuple[Array, str | None]:
    """Return the result as an array; failing that, NaN and what is wrong with it."""
    try:
        return numbers(vectors, shape), None
    except InvalidResultError as problem:
        if isinstance(problem.__cause__, TracerArrayConversionError):
            raise UsageError(_TRACED) from None
        return np.full(shape, math.nan), str(problem)


def _in_double(given: Any, name: str) -> Array:
    try:
        array = np.asarray(given, np.complex128 if np.iscomplexobj(given) else np.float64)
    except TracerArrayConversionError:
        raise UsageError(_TRACED) from None
    if not np.isfinite(array).all():
        raise UsageError(f"{name} holds NaN or infinity, so there is no exact answer")
    return array
