"""Formulas that the atlas measures. The page prints the stable ones as they stand here."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp


def reduced_angle(theta: float) -> float:
    return math.remainder(theta, 4 * math.pi)  # In float64, before any cast.


def merged_angle(theta: float, times: int) -> float:
    return math.remainder(times * theta, 4 * math.pi)  # In float64, before any cast.


def one_minus_z(probabilities: Any) -> Any:
    return 2 * probabilities[1]


def parameter_shift(cost: Callable[..., Any], angles: Sequence[float], i: int) -> Any:
    # Exact at a step of π/2, so no small step magnifies the rounding of the two values.
    up, down = list(angles), list(angles)
    up[i] += math.pi / 2
    down[i] -= math.pi / 2
    return (cost(up) - cost(down)) / 2


@jax.jit
def entropy_from_amplitudes(psi: jax.Array) -> jax.Array:
    # psi is the state as a matrix: a row for each outcome of the wires that are kept.
    small = jnp.linalg.svd(psi, compute_uv=False)[1:] ** 2
    rest = small.sum()
    nats = jax.scipy.special.entr(small).sum() - (1 - rest) * jnp.log1p(-rest)
    return nats / math.log(2)


def square_root(rho: jax.Array) -> jax.Array:
    values, vectors = jnp.linalg.eigh(rho)
    # These states have full rank, so only negative eigenvalues are cut: the tiny ones are real.
    root: jax.Array = vectors * jnp.sqrt(jnp.maximum(values, 0)) @ vectors.conj().T
    return root


@jax.jit
def fidelity_from_roots(rho: jax.Array, sigma: jax.Array) -> jax.Array:
    # The singular values of this product are the textbook formula's outer roots already.
    product = square_root(rho) @ square_root(sigma)
    return jnp.linalg.svd(product, compute_uv=False).sum() ** 2


@jax.jit
def pauli_rotation(theta: jax.Array, pauli: jax.Array) -> jax.Array:
    # A Pauli string squares to the identity, so nothing need be scaled and squared.
    identity = jnp.eye(len(pauli), dtype=pauli.dtype)
    return jnp.cos(theta / 2) * identity - 1j * jnp.sin(theta / 2) * pauli
