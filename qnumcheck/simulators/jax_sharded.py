"""The JAX simulator with its state spread over all the devices, of every process.

The first wires choose the device, and the others an entry of its shard. For a gate on one of the
first, those change places with wires of the shard that the gate leaves alone, and back afterwards.
No device ever holds more than its share.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import DTypeLike

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.repeat import tally
from qnumcheck.core.errors import UnsupportedError
from qnumcheck.core.formats import DTYPES, Format
from qnumcheck.dtypes import dtype_name
from qnumcheck.simulators.jax import apply_matrix, index_matrix, matrices
from qnumcheck.simulators.spec import MAX_HELD_WIRES

# JAX gives these no types.
_spec: Callable[..., PartitionSpec] = PartitionSpec
_all_to_all: Callable[..., jax.Array] = jax.lax.all_to_all
_SPREAD, _COPIED = _spec("shards"), _spec()


def run(
    circuit: Circuit,
    *,
    dtype: DTypeLike = np.complex64,
    quantity: str = "state",
    wires: Sequence[int] = (),
) -> jax.Array:
    """Return the state, or the probabilities of all the wires, as a sharded array."""
    is_whole = not wires or list(wires) == list(range(circuit.qubits))
    if quantity not in ("state", "probabilities") or not is_whole or circuit.is_noisy:
        raise UnsupportedError(
            "the sharded simulator gives only the state, or the probabilities of all the wires, of "
            "a circuit without noise"
        )
    row, devices = DTYPES[dtype_name(dtype)], jax.device_count()
    widest = max((len(gate.wires) for gate in tally(circuit.operations)), default=0)
    # A narrow circuit has too few wires to spare, and its shards are copied instead.
    outer = min((devices & -devices).bit_length() - 1, (circuit.qubits - widest) // 2)
    inner = circuit.qubits - outer
    if inner > MAX_HELD_WIRES:
        raise UnsupportedError(f"{circuit.qubits} qubits need more devices than these {devices}")
    mesh = _mesh(outer)
    state = _start(mesh, inner, row.computed_in)
    for matrix, own in matrices(circuit, row):
        local = own - outer
        is_exchanged = bool((local < 0).any())
        spare = np.setdiff1d(np.arange(inner, dtype=np.int32), local)[:outer]
        if is_exchanged:
            local[local < 0] = spare[own[local < 0]]
            state = _exchange(mesh, state, spare)
        # Collectives that pile up in the queue can deadlock on a CPU with few cores.
        state = _apply(mesh, state, np.asarray(matrix), local, row.storage).block_until_ready()
        if is_exchanged:
            state = _exchange(mesh, state, spare).block_until_ready()
    return state if quantity == "state" else state.real**2 + state.imag**2


@cache
def _mesh(outer: int) -> Mesh:
    return Mesh(np.array(jax.devices()).reshape(1 << outer, -1), ("shards", "copies"))


def _start(mesh: Mesh, inner: int, dtype: str) -> jax.Array:
    def shard(index: Any) -> Any:
        amplitudes = np.zeros(1 << inner, dtype)
        amplitudes[0] = not index[0].start
        return amplitudes

    shape = (mesh.shape["shards"] << inner,)
    return jax.make_array_from_callback(shape, NamedSharding(mesh, _SPREAD), shard)


@partial(jax.jit, static_argnums=(0, 4))
def _apply(
    mesh: Mesh, state: jax.Array, matrix: jax.Array, wires: jax.Array, half: Format | None
) -> Any:
    def on_shard(shard: jax.Array, matrix: jax.Array, wires: jax.Array) -> Any:
        return apply_matrix(shard, matrix, wires, half)

    specs = (_SPREAD, _COPIED, _COPIED)
    return jax.shard_map(on_shard, mesh=mesh, in_specs=specs, out_specs=_SPREAD)(
        state, matrix, wires
    )


@partial(jax.jit, static_argnums=0)
def _exchange(mesh: Mesh, state: jax.Array, wires: jax.Array) -> jax.Array:
    """Swap the wires that choose the device with as many wires of the shard."""

    def on_shard(shard: jax.Array, wires: jax.Array) -> jax.Array:
        index = index_matrix(shard.size.bit_length() - 1, wires)
        received = _all_to_all(shard[index], "shards", 0, 0, tiled=True)
        return jnp.zeros_like(shard).at[index].set(received, unique_indices=True)

    specs = (_SPREAD, _COPIED)
    return jax.shard_map(on_shard, mesh=mesh, in_specs=specs, out_specs=_SPREAD)(state, wires)
