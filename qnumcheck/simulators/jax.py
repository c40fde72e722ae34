"""A JAX simulator as users write one: each gate contracted with the state by ``tensordot``.

Products run under JAX's default precision setting, and angles go through the device's own sine
and cosine. Wires are data and not part of the program, so nothing is compiled for a circuit:
only once for each name of a gate, and once for each pair of widths of gate and state.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import DTypeLike

from qnumcheck.circuits import Circuit, Gate, Operation, Repeat
from qnumcheck.circuits.gate import kind_of
from qnumcheck.circuits.observable import ObservableLike, as_observable
from qnumcheck.circuits.repeat import expanded, written

Wires = tuple[int, ...]


def run(
    circuit: Circuit,
    *,
    dtype: DTypeLike = np.complex64,
    quantity: str = "state",
    observable: ObservableLike = "",
    wires: Wires = (),
) -> jax.Array:
    """Compute a quantity of a circuit. Gradients are by backpropagation."""
    complex_type = np.dtype(dtype)
    real_type = np.finfo(complex_type).dtype
    if quantity == "gradient":
        angles = [np.array(gate.angles, real_type) for gate, _ in written(circuit.operations)]
        slopes = jax.grad(
            lambda values: _expectation(circuit, _final(circuit, complex_type, values), observable)
        )(angles)
        return jnp.asarray(np.concatenate([np.zeros(0, real_type), *slopes]))
    final = _final(circuit, complex_type)
    if quantity == "state":
        return final
    if quantity == "expectation":
        return _expectation(circuit, final, observable)
    if quantity == "probabilities":
        return _probabilities(final, np.array(wires), circuit.is_noisy)
    density = _reduced(final, np.array(wires), circuit.is_noisy)
    return _entropy(density) if quantity == "entropy" else density


def _final(
    circuit: Circuit, dtype: np.dtype[Any], angles: Sequence[Any] | None = None
) -> jax.Array:
    """Return the state, or with noise the density matrix as a state of twice the wires."""
    qubits = circuit.qubits
    start = np.zeros(1 << qubits * (2 if circuit.is_noisy else 1), dtype)
    start[0] = 1
    state = jnp.asarray(start)
    remaining = None if angles is None else iter(angles)

    def steps(operations: Sequence[Operation]) -> Iterator[Any]:
        for operation in operations:
            if isinstance(operation, Repeat):
                yield Repeat(steps(operation.operations), operation.times)
                continue
            matrix = _matrix(operation, dtype, None if remaining is None else next(remaining))
            rows = np.array(operation.wires, np.int32)
            if operation.is_channel:
                yield matrix, np.concatenate([rows, rows + qubits])
                continue
            yield matrix, rows
            if circuit.is_noisy:
                yield matrix.conj(), rows + qubits

    for matrix, wires in expanded(steps(circuit.operations)):
        state = _apply(state, matrix, wires)
    return state


def _matrix(gate: Gate, dtype: np.dtype[Any], angles: Any = None) -> Any:
    if not gate.angles:
        return _stored(gate, dtype)
    if angles is None:
        angles = np.array(gate.angles, np.finfo(dtype).dtype)
    return _built(angles, gate.name, len(gate.wires))


@lru_cache(maxsize=64)
def _stored(gate: Gate, dtype: np.dtype[Any]) -> Any:
    if not gate.is_channel:
        return gate.matrix(dtype)
    return sum(np.kron(operator, operator.conj()) for operator in gate.kraus(dtype))


@partial(jax.jit, static_argnums=(1, 2))
def _built(angles: jax.Array, name: str, wires: int) -> jax.Array:
    kind = kind_of(name, wires)
    scaled = angles * np.array(kind.scales, angles.dtype)
    turns = zip(jnp.cos(scaled), jnp.sin(scaled), strict=True)
    dtype = np.promote_types(angles.dtype, np.complex64)
    block = jnp.array(kind.block(math.sqrt(0.5), *turns), dtype)
    return jnp.eye(1 << wires, dtype=dtype).at[-len(block) :, -len(block) :].set(block)


def _index(qubits: int, wires: jax.Array) -> jax.Array:
    """Return a state's indices as a matrix whose rows go by ``wires``, and columns by the rest."""
    count = len(wires)
    is_free = jnp.ones(qubits, bool).at[wires].set(False)
    (rest,) = jnp.nonzero(is_free, size=qubits - count)

    def offsets(chosen: jax.Array) -> jax.Array:
        bits = jnp.arange(1 << len(chosen))[:, None] >> jnp.arange(len(chosen))[::-1] & 1
        return (bits << qubits - 1 - chosen).sum(1)

    return offsets(wires)[:, None] + offsets(rest)


def _qubits(state: jax.Array, is_mixed: bool = False) -> int:
    return (state.size.bit_length() - 1) // (2 if is_mixed else 1)


@jax.jit
def _apply(state: jax.Array, matrix: jax.Array, wires: jax.Array) -> jax.Array:
    index = _index(_qubits(state), wires)
    product = jnp.tensordot(matrix, state[index], axes=1)  # noqa: QNC201
    return jnp.zeros_like(state).at[index].set(product, unique_indices=True)


def _expectation(circuit: Circuit, final: jax.Array, observable: ObservableLike) -> jax.Array:
    total: Any = 0
    for weight, paulis in as_observable(observable, circuit.qubits).terms:
        moved = final
        for wire, letter in enumerate(paulis):
            if letter != "I":
                pauli = _stored(Gate(letter.lower(), (0,)), final.dtype)
                moved = _apply(moved, pauli, np.array([wire], np.int32))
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
    return full[_index(qubits, wires)].sum(1)


@partial(jax.jit, static_argnums=2)
def _reduced(final: jax.Array, wires: jax.Array, is_mixed: bool) -> jax.Array:
    qubits = _qubits(final, is_mixed)
    index = _index(qubits, wires)
    if is_mixed:
        return final[(index[:, None] << qubits) + index].sum(2)
    return jnp.tensordot(final[index], final[index].conj(), axes=(1, 1))  # noqa: QNC201


@jax.jit
def _entropy(density: jax.Array) -> jax.Array:
    eigenvalues = jnp.maximum(jnp.linalg.eigvalsh(density), 0)
    return jax.scipy.special.entr(eigenvalues).sum() / math.log(2)
