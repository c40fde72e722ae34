"""Twins of products, ``torch.linalg`` and Fourier transforms."""

from functools import partial
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import expm, lu_solve

from qnumcheck.frontends.recording import common_twins
from qnumcheck.frontends.recording.recorder import Twin
from qnumcheck.frontends.torch.twins.arithmetic import scaled


def _add_product(x: Any, left: Any, right: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    product = scaled(alpha, left @ right)
    return product if isinstance(beta, int) and not beta else scaled(beta, x) + product


def _adjoint(x: Any) -> Any:
    return x.conj().mT


def _batched_alike(a: Any, b: Any) -> list[Any]:
    batch = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return [jnp.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b)]


def _lu(a: Any, *, pivot: bool = True, check_errors: bool = False) -> tuple[Any, Any, None]:
    factors, pivots, _ = lax.linalg.lu(a)
    return factors, pivots + 1, None


def _lu_solve(
    factors: Any, pivots: Any, b: Any, *, left: bool = True, adjoint: bool = False
) -> Any:
    if not left:
        return _adjoint(_lu_solve(factors, pivots, _adjoint(b), adjoint=not adjoint))
    factors, b = _batched_alike(factors, b)
    return lu_solve((factors, jnp.broadcast_to(pivots - 1, factors.shape[:-1])), b, 2 * adjoint)


def _solve(a: Any, b: Any, *, left: bool = True, check_errors: bool = False) -> tuple[Any, ...]:
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    factors, pivots, _ = _lu(a)
    x = _lu_solve(factors, pivots, b[..., None] if is_vector else b, left=left)
    return x.squeeze(-1) if is_vector else x, factors, pivots, None


def _inv(a: Any, *, check_errors: bool = False) -> tuple[Any, None]:
    return _lu_solve(*_lu(a)[:2], np.eye(a.shape[-1], dtype=a.dtype)), None


def _cholesky(a: Any, *, upper: bool = False, check_errors: bool = False) -> tuple[Any, None]:
    return common_twins.cholesky(a, lower=not upper), None


def _solve_triangular(
    a: Any, b: Any, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Any:
    return lax.linalg.triangular_solve(
        *_batched_alike(a, b), left_side=left, lower=not upper, unit_diagonal=unitriangular
    )


def _eigh(a: Any, triangle: str = "L", with_vectors: bool = True) -> Any:
    return common_twins.eigh(a, lower=triangle.upper() == "L")


def _svd(a: Any, full: bool = False, with_vectors: bool = True, *, driver: Any = None) -> Any:
    if with_vectors:
        return lax.linalg.svd(a, full_matrices=full)
    return None, lax.linalg.svd(a, compute_uv=False), None


def _normalised(x: Any, lengths: list[int], normalisation: int) -> Any:
    """torch's codes are 0 for no factor, 1 for 1/√n and 2 for 1/n."""
    count = float(prod(lengths))
    return x / (jnp.sqrt(count) if normalisation == 1 else count) if normalisation else x


def _fft(x: Any, dims: list[int], normalisation: int, is_forward: bool) -> Any:
    for axis in dims:
        x = jnp.fft.fft(x, axis=axis) if is_forward else jnp.fft.ifft(x, None, axis, "forward")
    return _normalised(x, [x.shape[axis] for axis in dims], normalisation)


def _rfft(x: Any, dims: list[int], normalisation: int, is_one_sided: bool) -> Any:
    whole, last = _fft(x, dims, normalisation, True), dims[-1]
    return lax.slice_in_dim(whole, 0, x.shape[last] // 2 + 1, 1, last) if is_one_sided else whole


def _irfft(x: Any, dims: list[int], normalisation: int, length: int) -> Any:
    real = jnp.fft.irfft(_fft(x, dims[:-1], 0, False), length, dims[-1], "forward")
    return _normalised(real, [real.shape[axis] for axis in dims], normalisation)


TWINS: dict[str, Twin] = {
    **dict.fromkeys(("bmm", "dot", "mm", "mv"), jnp.matmul),
    **dict.fromkeys(("addmm", "addmv", "baddbmm"), _add_product),
    "_fft_c2c": _fft,
    "_fft_c2r": _irfft,
    "_fft_r2c": _rfft,
    "_linalg_eigh": _eigh,
    "_linalg_eigvals": jnp.linalg.eigvals,
    "_linalg_solve_ex": _solve,
    "_linalg_svd": _svd,
    "linalg_cholesky_ex": _cholesky,
    "linalg_eig": common_twins.eig,
    "linalg_inv_ex": _inv,
    "linalg_lu_factor_ex": _lu,
    "linalg_lu_solve": _lu_solve,
    "linalg_matrix_exp": partial(common_twins.each_matrix, expm),
    "linalg_qr": lambda a, mode="reduced": lax.linalg.qr(a, full_matrices=mode == "complete"),
    "linalg_solve_triangular": _solve_triangular,
    "vdot": jnp.vdot,
}
