"""The twins that NumPy and torch share. Those of a matrix take SciPy's options."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from qnumcheck.frontends.recording.recorder import Twin


def eigh(a: Any, *, lower: bool = True, eigvals_only: bool = False) -> Any:
    vectors, values = lax.linalg.eigh(a, lower=lower, symmetrize_input=False)
    return values if eigvals_only else (values, vectors)


def eig(a: Any) -> Any:
    return lax.linalg.eig(a, compute_left_eigenvectors=False)


def cholesky(a: Any, lower: bool = False) -> Any:
    factor = lax.linalg.cholesky(a if lower else a.mT, symmetrize_input=False)
    return factor if lower else factor.mT


def each_matrix(function: Twin, a: Any) -> Any:
    """Only for one matrix are ``expm`` and ``sqrtm`` replayed as functions, not as algorithms."""
    if a.ndim > 2:
        return jnp.stack([each_matrix(function, each) for each in jnp.unstack(a)])
    return function(a * 1.0 if a.dtype.kind in "biu" else a)


def sort(x: Any, axis: int, ties: Any, descending: bool = False) -> Any:
    """Return the sorted entries and their places. Equal ones keep the order of ``ties``.

    That holds the places that the framework gave, or the first of them, as its sort is not stable.
    """
    axis %= x.ndim
    places = lax.broadcast_in_dim(np.arange(x.shape[axis]), x.shape, [axis])
    first, unranked = (
        lax.slice_in_dim(places, 0, ties.shape[axis], axis=axis),
        places + x.shape[axis],
    )
    ranks = jnp.put_along_axis(unranked, ties, first, axis, inplace=False)
    return lax.sort((-x if descending else x, ranks, x, places), axis, num_keys=2)[2:]
