"""A simulator of your own. Check it with: qnumcheck verify --simulator examples/my_sim.py:run"""

import numpy as np


def run(circuit, dtype):
    state = np.zeros((2,) * circuit.qubits, dtype)
    state.flat[0] = 1
    for gate in circuit.gates():
        count = len(gate.wires)
        matrix = gate.matrix(dtype).reshape((2,) * 2 * count)
        state = np.tensordot(matrix, state, axes=(range(count, 2 * count), gate.wires))
        state = np.moveaxis(state, range(count), gate.wires)
    return state
