"""A state vector by a plain loop over mpmath numbers: slow, and too simple to be wrong."""

import mpmath


def matrix(gate):
    block = gate.exact_block(mpmath.mp)
    size = 2 ** len(gate.wires)
    skipped = size - len(block)
    identity = [[int(i == j) for j in range(size)] for i in range(skipped)]
    return identity + [[0] * skipped + row for row in block]


def apply(state, gate):
    qubits = len(state).bit_length() - 1
    offsets = [0]
    for wire in gate.wires:
        offsets = [offset + bit for offset in offsets for bit in (0, 1 << qubits - 1 - wire)]
    rows = [[(j, entry) for j, entry in enumerate(row) if entry] for row in matrix(gate)]
    for base in range(len(state)):
        if not base & offsets[-1]:
            old = [state[base + offset] for offset in offsets]
            for offset, ((first, entry), *rest) in zip(offsets, rows, strict=True):
                state[base + offset] = sum((x * old[j] for j, x in rest), entry * old[first])


def state(circuit):
    """Return the amplitudes at mpmath's precision in force."""
    amplitudes = [mpmath.mpc(index == 0) for index in range(2**circuit.qubits)]
    for gate in circuit.gates():
        apply(amplitudes, gate)
    return amplitudes
