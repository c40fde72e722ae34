"""Exact eigenvalues and solves, against mpmath's own."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
from ratios import Ratio, best_time

import qnumcheck as qn

RANDOM = np.random.default_rng(0)
cpu_time = partial(best_time, clock=time.process_time)


def symmetric(size: int) -> Any:
    matrix = RANDOM.normal(size=(size, size))
    return matrix + matrix.T


def against(
    name: str, ours: Callable[..., Any], theirs: Callable[..., Any], goal: float | None = None
) -> Ratio:
    matrix = symmetric(64)
    mine = cpu_time(lambda: qn.evaluate(ours, matrix))
    with mpmath.workdps(25):
        other = cpu_time(lambda: theirs(mpmath.matrix(matrix.tolist())), repeats=2)
    return Ratio(name, other / mine, goal, detail=f"{mine:.2f} s against {other:.2f} s")


def growth(name: str, judge: Callable[..., Any]) -> Ratio:
    small, large = (
        cpu_time(partial(judge, jnp.linalg.eigvalsh, symmetric(size)), repeats)
        for size, repeats in ((64, 2), (256, 1))
    )
    detail = f"{small:.2f} s to {large:.2f} s"
    return Ratio(f"{name} of eigenvalues, 256×256 over 64×64", large / small, None, 64, detail)


def measure() -> Iterator[Ratio]:
    with jax.enable_x64():
        name = "exact eigenvalues of 64×64, times faster than mpmath.eigsy"
        yield against(name, jnp.linalg.eigvalsh, partial(mpmath.eigsy, eigvals_only=True), 5)
        yield against("the same with eigenvectors", jnp.linalg.eigh, mpmath.eigsy)
        yield against("exact inverse, times faster than mpmath's", jnp.linalg.inv, mpmath.inverse)
        yield growth("evaluate", qn.evaluate)
        yield growth("check", qn.assert_accurate)
