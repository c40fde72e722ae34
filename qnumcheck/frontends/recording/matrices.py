"""Twins of the functions of a matrix that NumPy and torch share, with SciPy's options."""

from typing import Any

import jax.numpy as jnp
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
