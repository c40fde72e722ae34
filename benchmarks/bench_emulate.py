"""What emulation costs, against the same compiled function with native arithmetic."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
from ratios import Ratio, best_time

import qnumcheck as qn

QUBITS = 12
LAYERS = 10


def circuit(angles: jax.Array) -> jax.Array:
    """Layers of a rotation on every wire and a line of CNOTs, contracted with the state."""
    cnot = jnp.eye(4, dtype=jnp.complex64)[jnp.array([0, 1, 3, 2])].reshape(2, 2, 2, 2)

    def layer(state: jax.Array, row: jax.Array) -> tuple[jax.Array, None]:
        for wire in range(QUBITS):
            cos, sin = jnp.cos(row[wire] / 2), -1j * jnp.sin(row[wire] / 2)
            gate = jnp.array([[cos, sin], [sin, cos]])
            state = jnp.moveaxis(jnp.tensordot(gate, state, (1, wire)), 0, wire)
        for wire in range(QUBITS - 1):
            wires = (wire, wire + 1)
            state = jnp.moveaxis(jnp.tensordot(cnot, state, ((2, 3), wires)), (0, 1), wires)
        return state, None

    start = jnp.zeros((2,) * QUBITS, jnp.complex64).at[(0,) * QUBITS].set(1)
    return jax.lax.scan(layer, start, angles)[0]


def cost(
    name: str,
    work: Callable[[], jax.Array],
    target: str = "tpu-v5e",
    at_most: float | None = None,
) -> Ratio:
    """Time ``work`` natively and emulated, in turns, so that both meet the same load."""
    times: dict[bool, list[float]] = {False: [], True: []}
    for emulated in [False, True] * 5:
        with qn.emulate(target) if emulated else nullcontext():
            times[emulated].append(best_time(lambda: work().block_until_ready(), repeats=10))
    native, model = min(times[False]), min(times[True])
    detail = f"{model * 1e3:.3g} ms against {native * 1e3:.3g} ms"
    return Ratio(f"{name}, {target} ÷ native", model / native, at_most=at_most, detail=detail)


def measure() -> Iterator[Ratio]:
    random = np.random.default_rng(0)
    a, b = jnp.asarray(random.standard_normal((2, 512, 512)), jnp.float32)
    angles = jnp.asarray(random.uniform(-3, 3, (LAYERS, QUBITS)), jnp.float32)
    product, simulate = jax.jit(lambda a, b: a @ b), jax.jit(circuit)

    yield cost("512×512 float32 product", lambda: product(a, b), at_most=2)
    yield cost(f"{QUBITS}-qubit circuit", lambda: simulate(angles), at_most=5)
    yield cost(f"{QUBITS}-qubit circuit", lambda: simulate(angles), "gpu")
    with jax.default_matmul_precision("highest"):
        yield cost("512×512 float32 product at highest", lambda: product(a, b))
        yield cost(f"{QUBITS}-qubit circuit at highest", lambda: simulate(angles))
    small = a[:2, :2]
    yield cost("eager 2×2 product", lambda: small @ small)
    yield cost("eager 2×2 sum", lambda: small + small)
