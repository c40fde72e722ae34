"""A state-vector simulator that knows four gates."""

import jax.numpy as jnp

GATES = ["h", "ry", "rz", "cx"]


def matrix(name, angle=0.0):
    cos, sin = jnp.cos(angle / 2), jnp.sin(angle / 2)
    if name == "h":
        return jnp.array([[1, 1], [1, -1]]) * 0.5**0.5
    if name == "ry":
        return jnp.array([[cos, -sin], [sin, cos]])
    if name == "rz":
        return jnp.diag(jnp.array([cos - 1j * sin, cos + 1j * sin]))
    if name == "cx":
        return jnp.eye(4)[jnp.array([0, 1, 3, 2])].reshape(2, 2, 2, 2)
    raise NotImplementedError(name)


def apply(state, gate, wires):
    count = len(wires)
    state = jnp.tensordot(gate, state, axes=(tuple(range(count, 2 * count)), wires))
    return jnp.moveaxis(state, tuple(range(count)), wires)


def simulate(circuit, dtype=jnp.complex64):
    state = jnp.zeros((2,) * circuit.qubits, dtype).at[(0,) * circuit.qubits].set(1)
    for gate in circuit.gates():
        state = apply(state, matrix(gate.name, *gate.params).astype(dtype), gate.wires)
    return state
