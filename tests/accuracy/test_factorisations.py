"""A factorisation's free choices are JAX's own, so that none of them counts as an error."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy import linalg

import qnumcheck as qn

RANDOM = np.random.default_rng(0)
REAL = RANDOM.normal(size=(5, 5)).astype("float32").astype(float)
WHOLE = RANDOM.integers(-4, 5, (6, 2)).astype(float)
MATRICES = {
    "real": REAL,
    "complex": REAL + 1j * REAL[::-1].T,
    "of rank two": WHOLE @ WHOLE.T,
    "with a repeated column": REAL[:, [0, 1, 1, 2, 3]],
    "a permutation": np.eye(6)[[1, 2, 0, 4, 5, 3]],
    "a batch": np.stack([REAL, np.diag(REAL[0])]),
}
FUNCTIONS = {
    "schur": lax.linalg.schur,
    "hessenberg": lax.linalg.hessenberg,
    "tridiagonal": lambda a: [lax.linalg.tridiagonal(a, lower=side) for side in (True, False)],
    "qr": lambda a: [jnp.linalg.qr(a), jnp.linalg.qr(a, "raw"), linalg.qr(a, pivoting=True)],
    "pivots": lambda a: (a, lax.linalg.lu_pivots_to_permutation(np.int32([2, 1]), 3)),
}
if hasattr(linalg, "qr_multiply"):
    FUNCTIONS["qr_multiply"] = lambda a: partial(linalg.qr_multiply, pivoting=True)(a, a)


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    "matrix", [x if "rank" in x else pytest.param(x, marks=pytest.mark.slow) for x in MATRICES]
)
def test_a_factorisation_is_accurate(matrix, function, x64):
    with jax.enable_x64(x64):
        qn.assert_accurate(FUNCTIONS[function], MATRICES[matrix])
