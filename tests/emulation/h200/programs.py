"""The JAX programs whose results on an NVIDIA H200 are stored in recordings.npz.

Its ``index`` is JSON that gives the device, JAX's version, and each case's program and number of
arguments. A case's arrays are ``NAME/arg0`` and so on, and the results under ``jax.jit`` at two
matmul precisions, ``NAME/default`` and ``NAME/highest``.
"""

import jax
import jax.numpy as jnp
from jax import lax


def matmul(a, b):
    return a @ b


def contract(x, w):
    return jnp.einsum("bil,bih->blh", x, w)


def product(gates):
    """Multiply a (length, batch, d, d) stack of gates, first gate rightmost."""
    start = jnp.broadcast_to(jnp.eye(gates.shape[-1], dtype=gates.dtype), gates.shape[1:])
    return lax.scan(lambda total, gate: (gate @ total, None), start, gates)[0]


def brickwork(gates):
    """Apply (layers, qubits - 1, 4, 4) gates to neighbouring wires of |0...0>."""
    qubits = gates.shape[1] + 1

    def layer(state, row):
        for wire in range(qubits - 1):
            gate = row[wire].reshape(2, 2, 2, 2)
            state = jnp.tensordot(gate, state, axes=((2, 3), (wire, wire + 1)))
            state = jnp.moveaxis(state, (0, 1), (wire, wire + 1))
        return state, None

    start = jnp.zeros((2,) * qubits, gates.dtype).at[(0,) * qubits].set(1)
    return lax.scan(layer, start, gates)[0].ravel()


PROGRAMS = {
    "matmul": matmul,
    "contract": contract,
    "product": product,
    "brickwork": brickwork,
    "sin": jnp.sin,
    "cos": jnp.cos,
    "exp": jnp.exp,
    "expm1": jnp.expm1,
    "log": jnp.log,
    "log1p": jnp.log1p,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "multiply": jnp.multiply,
}
