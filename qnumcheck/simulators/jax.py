"""A JAX simulator as users write one: each gate contracted with the state by ``tensordot``.

Products run under JAX's default precision setting, and angles go through the device's own sine
and cosine. Wires are data and not part of the program, so nothing is compiled for a circuit:
only once for each name of a gate, and once for each pair of widths of gate and state.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import DTypeLike, NDArray

from qnumcheck.circuits import Circuit, Gate, Operation, Repeat
from qnumcheck.circuits.gate import kind_of
from qnumcheck.circuits.observable import ObservableLike, as_observable
from qnumcheck.circuits.repeat import expanded, written
from qnumcheck.core.formats import DTYPES, Format, SimulationDtype
from qnumcheck.dtypes import dtype_name

Wires = tuple[int, ...]

# The gates, less their controls, whose first angle gives a real cosine and sine and not a phase.
_ROTATIONS = ("rx", "ry", "rxx", "u", "u3")


def run(
    circuit: Circuit,
    *,
    dtype: DTypeLike = np.complex64,
    quantity: str = "state",
    observable: ObservableLike = "",
    wires: Wires = (),
) -> jax.Array:
    """Compute a quantity of a circuit. Gradients are by backpropagation."""
    row = DTYPES[dtype_name(dtype)]
    if quantity == "gradient":
        angles = [_angles(gate, row) for gate, _ in written(circuit.operations)]
        slopes = jax.grad(lambda x: _expectation(circuit, _final(circuit, row, x), observable))(
            angles
        )
        return jnp.asarray(np.concatenate([np.zeros(0, np.float32), *slopes]))
    final = _final(circuit, row)
    if quantity == "state":
        return final
    if quantity == "expectation":
        return _expectation(circuit, final, observable)
    measure = _probabilities if quantity == "probabilities" else _reduced
    result: jax.Array = measure(final, np.array(wires or range(circuit.qubits)), circuit.is_noisy)
    return jnp.asarray(_entropy(result)) if quantity == "entropy" else result


@jax.jit
def fidelity(rho: jax.Array, sigma: jax.Array) -> jax.Array:
    """Compute the textbook formula, (tr √(√ρ σ √ρ))²."""
    values, vectors = jnp.linalg.eigh(rho)
    root = vectors * jnp.sqrt(jnp.maximum(values, 0)) @ vectors.conj().T
    levels = jnp.linalg.eigvalsh(root @ sigma @ root)
    return jnp.sqrt(jnp.maximum(levels, 0)).sum() ** 2  # noqa: QNC802


def _final(
    circuit: Circuit, dtype: SimulationDtype, angles: Sequence[Any] | None = None
) -> jax.Array:
    """Return the state, or with noise the density matrix as a state of twice the wires."""
    start = np.zeros(1 << circuit.state_wires, dtype.computed_in)
    start[0] = 1
    state = jnp.asarray(start)
    for matrix, wires in matrices(circuit, dtype, angles):
        state = apply_matrix(state, matrix, wires, dtype.storage)
    return state


def matrices(
    circuit: Circuit, dtype: SimulationDtype, angles: Sequence[Any] | None = None
) -> Iterator[Any]:
    """Yield each matrix that acts, with its wires."""
    qubits = circuit.qubits
    remaining = None if angles is None else iter(angles)

    def steps(operations: Sequence[Operation]) -> Iterator[Any]:
        for operation in operations:
            if isinstance(operation, Repeat):
                yield Repeat(steps(operation.operations), operation.times)
                continue
            values = _angles(operation, dtype) if remaining is None else next(remaining)
            if operation.angles:
                matrix = _built(
                    values, operation.name, len(operation.wires), dtype.angles, dtype.autocast
                )
            else:
                matrix = _stored(operation, dtype.computed_in)
            rows = np.array(operation.wires, np.int32)
            if operation.is_channel:
                yield matrix, np.concatenate([rows, rows + qubits])
                continue
            yield matrix, rows
            if circuit.is_noisy:
                yield matrix.conj(), rows + qubits

    return expanded(steps(circuit.operations))


def _angles(gate: Gate, dtype: SimulationDtype) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        return np.array(
            gate.angles, np.float64 if dtype.computed_in == "complex128" else np.float32
        )


def _through(half: Format | None, array: jax.Array) -> jax.Array:
    """Round to a 16-bit format and back. Without the barrier, XLA drops the round trip."""
    if half is None:
        return array
    if jnp.iscomplexobj(array):
        return jax.lax.complex(_through(half, array.real), _through(half, array.imag))
    barrier: Callable[[jax.Array], jax.Array] = jax.lax.optimization_barrier
    stored = barrier(array.astype(half.name))
    return stored.astype(array.dtype)


@lru_cache(maxsize=64)
def _stored(gate: Gate, dtype: str) -> Any:
    if not gate.is_channel:
        return gate.matrix(dtype)
    return sum(np.kron(operator, operator.conj()) for operator in gate.kraus(dtype))


@partial(jax.jit, static_argnums=(1, 2, 3, 4))
def _built(
    angles: jax.Array, name: str, wires: int, half: Format | None, autocast: bool
) -> jax.Array:
    kind = kind_of(name, wires)
    scaled = _through(half, angles) * np.array(kind.scales, angles.dtype)
    pairs = jnp.stack([jnp.cos(scaled), jnp.sin(scaled)], 1)
    if half and autocast:
        # torch makes a phase in the complex dtype of its angle, which for bfloat16 is complex64.
        count = len(pairs) if half.complex_name else int(name.lstrip("mc") in _ROTATIONS)
        pairs = pairs.at[:count].set(_through(half, pairs[:count]))
    turns = map(tuple, pairs)
    dtype = np.promote_types(angles.dtype, np.complex64)
    block = jnp.array(kind.block(math.sqrt(0.5), *turns), dtype)
    return jnp.eye(1 << wires, dtype=dtype).at[-len(block) :, -len(block) :].set(block)


def index_matrix(qubits: int, wires: jax.Array) -> jax.Array:
    """Return a state's indices as a matrix whose rows go by ``wires``, and columns by the rest."""
    count = len(wires)
    # Step past each wire that is taken. jnp.nonzero would take twice as long to compile.
    places, free_before = jnp.arange(qubits - count), wires - sum(wire < wires for wire in wires)
    rest = places + sum(free <= places for free in free_before)

    def offsets(chosen: jax.Array) -> jax.Array:
        bits = jnp.arange(1 << len(chosen))[:, None] >> jnp.arange(len(chosen))[::-1] & 1
        # A state that is held whole has at most 30 wires.
        return (bits << qubits - 1 - chosen).sum(1)  # noqa: QNC107

    return offsets(wires)[:, None] + offsets(rest)


def _qubits(state: jax.Array, is_mixed: bool = False) -> int:
    return (state.size.bit_length() - 1) // (2 if is_mixed else 1)


@partial(jax.jit, static_argnums=3)
def apply_matrix(
    state: jax.Array, matrix: jax.Array, wires: jax.Array, half: Format | None
) -> jax.Array:
    index = index_matrix(_qubits(state), wires)
    product = jnp.tensordot(_through(half, matrix), state[index], axes=1)  # noqa: QNC201
    return jnp.zeros_like(state).at[index].set(_through(half, product), unique_indices=True)


def _expectation(circuit: Circuit, final: jax.Array, observable: ObservableLike) -> jax.Array:
    total: Any = 0
    for weight, paulis in as_observable(observable, circuit.qubits).terms:
        moved = final
        for wire, letter in enumerate(paulis):
            if letter != "I":
                pauli = _stored(Gate(letter.lower(), (0,)), final.dtype.name)
                moved = apply_matrix(moved, pauli, np.array([wire], np.int32), None)
        total += weight * _closed(final, moved, circuit.is_noisy)
    return jnp.asarray(total)


@partial(jax.jit, static_argnums=2)
def _closed(final: jax.Array, moved: jax.Array, is_mixed: bool) -> jax.Array:
    if is_mixed:
        return jnp.trace(moved.reshape(1 << _qubits(final, is_mixed), -1)).real
    return jnp.vdot(final, moved).real


@partial(jax.jit, static_argnums=2)
def _probabilities(final: jax.Array, wires: jax.Array, is_mixed: bool) -> jax.Array:
    qubits = _qubits(final, is_mixed)
    full = final[:: (1 << qubits) + 1].real if is_mixed else final.real**2 + final.imag**2
    return full[index_matrix(qubits, wires)].sum(1)


@partial(jax.jit, static_argnums=2)
def _reduced(final: jax.Array, wires: jax.Array, is_mixed: bool) -> jax.Array:
    qubits = _qubits(final, is_mixed)
    index = index_matrix(qubits, wires)
    if is_mixed:
        return final[(index[:, None] << qubits) + index].sum(2)
    return jnp.tensordot(final[index], final[index].conj(), axes=(1, 1))  # noqa: QNC201


@jax.jit
def _entropy(density: jax.Array) -> jax.Array:
    eigenvalues = jnp.maximum(jnp.linalg.eigvalsh(density), 0)
    return jax.scipy.special.entr(eigenvalues).sum() / math.log(2)
