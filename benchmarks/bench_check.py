"""``evaluate`` against mpmath, ``check`` against JAX's compiler, and how they scale."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
from jax import lax
from ratios import Ratio, best_time, growth, usage

import qnumcheck as qn

RANDOM = np.random.default_rng(0)


def einsum() -> Ratio:
    a, b = (RANDOM.normal(size=(10, 512, n)).astype(np.float32) for n in (20, 1024))
    ours = best_time(lambda: np.asarray(qn.evaluate(partial(jnp.einsum, "bil,bih->blh"), a, b)))
    row, *columns = ([*map(mpmath.mpf, x.tolist())] for x in (a[0, :, 0], *b[0].T[:200]))
    with mpmath.workdps(25):
        a_slice = best_time(lambda: [mpmath.fdot(row, column) for column in columns])
    theirs = a_slice / len(columns) * (10 * 20 * 1024)
    detail = f"{ours:.2f} s against {theirs:.0f} s"
    return Ratio("exact einsum, times faster than mpmath.fdot", theirs / ours, 200, detail=detail)


def qnode_gradient(*, x64: bool) -> Ratio:
    import pennylane as qml

    if not hasattr(jax.core, "is_concrete"):  # PennyLane 0.45 needs it, and JAX 0.12 has none.
        jax.core.is_concrete = lambda tracer: tracer.to_concrete_value() is not None

    @qml.qnode(qml.device("default.qubit", wires=6), interface="jax")
    def circuit(weights: Any) -> Any:
        qml.StronglyEntanglingLayers(weights, range(6))
        return qml.expval(qml.Z(0))

    weights = RANDOM.uniform(0, 2 * np.pi, (5, 6, 3))
    with jax.enable_x64(x64):
        jax.clear_caches()
        ours = best_time(lambda: qn.assert_accurate(jax.grad(circuit), weights), repeats=1)
        lowered = jax.jit(jax.grad(circuit)).lower(weights)
        theirs = best_time(lowered.compile, repeats=1)
    name = (
        f"check of a 6-qubit, 5-layer gradient in {'double' if x64 else 'single'}, over compiling"
    )
    return Ratio(name, ours / theirs, at_most=10, detail=f"{ours:.1f} s against {theirs:.1f} s")


def drive(length: int) -> Callable[[], object]:
    """A check that fails, so that it goes on to the conditioning and the blame."""

    def pulse(t: Any) -> Any:
        gate = jnp.array([[jnp.cos(t), -jnp.sin(t)], [jnp.sin(t), jnp.cos(t)]])
        return lax.scan(lambda v, _: (gate @ v, None), jnp.array([1.0, 0]), length=length)[0]

    return lambda: qn.check(pulse, 1e-4, rtol=1e-7)


def batch(size: int) -> Callable[[], object]:
    angles = RANDOM.uniform(1e-4, 1e-3, size)
    return lambda: qn.check(lambda t: 1 - jnp.cos(t), angles)  # noqa: QNC605


def measure() -> Iterator[Ratio]:
    warnings.filterwarnings("ignore", "Explicitly requested dtype")
    warnings.filterwarnings("ignore", category=DeprecationWarning)
    yield einsum()
    yield qnode_gradient(x64=False)
    yield qnode_gradient(x64=True)
    yield from growth(
        "10 times the steps of a scan", usage(drive(1000)), usage(drive(10_000)), 15, 1.2
    )
    yield from growth("10 times the batch", usage(batch(20_000)), usage(batch(200_000)), 15, 12)
