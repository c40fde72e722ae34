"""An honest simulator that shares no formula with qnumcheck, and computes in the dtype throughout.

Its gates are written as textbooks give them, so angles are added before their phase is taken.
"""

from functools import cache

import numpy as np
from scipy.linalg import block_diag

X, Y, Z = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
FIXED = {
    "id": np.eye(2),
    "x": X,
    "y": Y,
    "z": Z,
    "h": (X + Z) / np.sqrt(2),
    "s": np.diag([1, 1j]),
    "sdg": np.diag([1, -1j]),
    "t": np.diag([1, np.exp(0.25j * np.pi)]),
    "tdg": np.diag([1, np.exp(-0.25j * np.pi)]),
    "sx": np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2,
    "sxdg": np.array([[1 - 1j, 1 + 1j], [1 + 1j, 1 - 1j]]) / 2,
    "swap": np.eye(4)[[0, 2, 1, 3]],
    "iswap": np.eye(4)[[0, 2, 1, 3]] * [1, 1j, 1j, 1],
    "ecr": (np.kron(X, np.eye(2)) - np.kron(Y, X)) / np.sqrt(2),
    "rccx": block_diag(Z, Y),
    "rc3x": block_diag(1j * Z, 1j * Y),
}
GENERATORS = {"rx": X, "ry": Y, "rz": Z, "rxx": np.kron(X, X), "rzz": np.kron(Z, Z)}
GENERATORS |= {"ryy": np.kron(Y, Y), "rzx": np.kron(Z, X)}
BASES = {"ccx": "x", "c3x": "x", "c4x": "x", "c3sqrtx": "sx"}


def block(name, angles):
    if name in FIXED:
        return FIXED[name]
    if name in GENERATORS:
        half, generator = angles[0] / 2, GENERATORS[name]
        return np.cos(half) * np.eye(len(generator)) - 1j * np.sin(half) * generator
    if name in ("p", "u1"):
        return np.diag([1, np.exp(1j * angles[0])])
    if name == "u2":
        angles = np.array([np.pi / 2, *angles], angles.dtype)
    theta, phi, lam, gamma = np.append(angles, angles.dtype.type(0))[:4]
    cos, sin = np.cos(theta / 2), np.sin(theta / 2)
    return [
        [np.exp(1j * gamma) * cos, -np.exp(1j * (gamma + lam)) * sin],
        [np.exp(1j * (gamma + phi)) * sin, np.exp(1j * (gamma + phi + lam)) * cos],
    ]


def matrix(gate, dtype):
    angles = np.array(gate.params, np.finfo(dtype).dtype)
    corner = block(BASES.get(gate.name, gate.name.removeprefix("c")), angles)
    full = np.eye(2 ** len(gate.wires), dtype=dtype)
    full[-len(corner) :, -len(corner) :] = corner
    return full


def run(circuit, dtype=np.complex64, matrix=matrix):
    state = np.zeros((2,) * circuit.qubits, dtype)
    state.flat[0] = 1
    matrix_of = cache(lambda gate: matrix(gate, dtype))
    for gate in circuit.gates():
        order = [*gate.wires, *(wire for wire in range(circuit.qubits) if wire not in gate.wires)]
        moved = matrix_of(gate) @ state.transpose(order).reshape(2 ** len(gate.wires), -1)
        state = moved.reshape(state.shape).transpose(np.argsort(order))
    return state
