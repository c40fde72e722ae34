"""A simulator that orders its work unlike qnumcheck's, in any arithmetic that ``advise`` names.

It has the textbook gates of ``numpy_simulator``, and multiplies the gates of each stretch on at
most two wires into one matrix before that meets the state.
"""

import jax.numpy as jnp
import numpy as np
from numpy_simulator import matrix

import qnumcheck as qn


def run(circuit, option):
    """Return the state in the arithmetic of one option of an ``Advice``."""
    dtype = np.complex128 if option.dtype == "complex128" else np.complex64
    half = jnp.dtype(option.dtype.removesuffix("-angles")) if "16" in option.dtype else None

    def stored(z):
        if option.dtype not in ("bfloat16", "float16"):
            return z
        return np.ascontiguousarray(z).view(np.float32).astype(half).astype(np.float32).view(dtype)

    def matrix_of(gate):
        if option.dtype.endswith("-angles"):
            gate = qn.Gate(gate.name, gate.wires, [float(half.type(t)) for t in gate.params])
        return stored(matrix(gate, dtype))

    def product(a, b):
        if not option.emulated:
            return stored(a @ b)
        with qn.emulate(option.target):
            return np.asarray(jnp.matmul(a, b, precision=option.precision))

    def applied(square, axes, tensor):
        moved = np.moveaxis(tensor, axes, range(len(axes)))
        result = product(square, moved.reshape(len(square), -1)).reshape(moved.shape)
        return np.moveaxis(result, range(len(axes)), axes)

    state = np.zeros((2,) * circuit.qubits, dtype)
    state.flat[0] = 1
    for wires, gates in stretches(circuit):
        size = 2 ** len(wires)
        fused = np.eye(size, dtype=dtype).reshape(*[2] * len(wires), size)
        for gate in gates:
            fused = applied(matrix_of(gate), [wires.index(wire) for wire in gate.wires], fused)
        state = applied(fused.reshape(size, size), wires, state)
    return state.ravel()


def stretches(circuit):
    wires, gates = set(), []
    for gate in circuit.gates():
        if gates and len(wires | {*gate.wires}) > 2:
            yield sorted(wires), gates
            wires, gates = set(), []
        wires |= {*gate.wires}
        gates.append(gate)
    yield sorted(wires), gates


def error(circuit, option):
    return np.linalg.norm(qn.oracle.state(circuit).error_of(run(circuit, option)))
