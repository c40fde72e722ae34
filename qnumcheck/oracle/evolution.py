"""A circuit's operations as steps at one working precision, and their effect on a state.

A density matrix is treated as a state of twice as many wires: wire ``w + qubits`` is the column
index that goes with wire ``w``.
"""

import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from qnumcheck.circuits import Circuit, Gate, Operation, Repeat
from qnumcheck.circuits.limits import MAX_GATE_WIRES
from qnumcheck.circuits.modifiers import wires_of
from qnumcheck.circuits.table import Rows
from qnumcheck.core.errors import LimitError
from qnumcheck.exact import Fixed, mp_context
from qnumcheck.exact.fixed import LIMB_BITS
from qnumcheck.oracle.steps import MatrixStep, Wires, apply, fused, identity, power

MAX_DENSITY_QUBITS = 12
MAX_STATE_BYTES = 4 * 10**9

# Measured: fusing costs as much as it saves on arrays of 32 to 256 numbers, and from 2**14
# numbers up a fifth wire pays for itself.
_NARROW = 4
_FUSED_FROM = 1 << 9
_WIDER_FROM = 1 << 14
# The widest repeat that is squared, and a step's overhead in multiply-adds.
_WIDEST_POWER = 8
_OVERHEAD = 8000
_LONGEST_KEPT = 4096


def working_bits(circuit: Circuit, bits: int) -> int:
    """Return the precision at which the final array's error has a 2-norm below ``2**-bits``.

    A step errs by at most (terms × limbs) last places in each entry, and the errors of the steps
    add up. Squaring doubles an error, so a repeat counts as if it were expanded.
    """
    bits += circuit.size.bit_length() + circuit.state_wires // 2 + MAX_GATE_WIRES
    # A channel can stretch the 2-norm of an earlier error by up to sqrt(2**qubits).
    bits += (circuit.qubits if circuit.is_noisy else 0) + (bits // LIMB_BITS + 1).bit_length()
    return -(-bits // LIMB_BITS) * LIMB_BITS


def exact_context(bits: int) -> Any:
    """Return mpmath with a few bits to spare, and enough that an angle goes in unrounded."""
    return mp_context(max(bits + 8, sys.float_info.mant_dig))


def check_bytes(numbers: int, bits: int) -> None:
    size = -(-bits // LIMB_BITS) * np.dtype(complex).itemsize * numbers
    if size > MAX_STATE_BYTES:
        raise LimitError(
            f"{numbers:,} exact numbers take {size / 1e9:,.1f} GB at these digits, past the limit "
            f"of {MAX_STATE_BYTES / 1e9:g} GB; ask for fewer digits or wires"
        )


def check_density_qubits(qubits: int) -> None:
    if qubits > MAX_DENSITY_QUBITS:
        raise LimitError(
            f"a density matrix of {qubits:,} qubits is past the limit of {MAX_DENSITY_QUBITS} "
            "qubits; ask for fewer wires, whose light cone may hold fewer"
        )


class Evolution:
    """Runs the operations of one circuit."""

    def __init__(self, circuit: Circuit, bits: int) -> None:
        self.circuit = circuit
        self.bits = working_bits(circuit, bits)
        self.wires = self.doubled(tuple(range(circuit.qubits)))
        self._powers: dict[int, tuple[Repeat[Gate], MatrixStep]] = {}

    def doubled(self, wires: Wires) -> Wires:
        """Return the wires, followed by their column wires if the state is a density matrix."""
        return (*wires, *self._columns(wires)) if self.circuit.is_noisy else wires

    def start(self) -> Fixed:
        """Return |0…0⟩ as one column."""
        check_bytes(1 << len(self.wires), self.bits)
        state = Fixed.zeros((1 << len(self.wires), 1), self.bits)
        state[0] = Fixed.from_floats([1.0], self.bits)
        return state

    def final(self) -> Fixed:
        """Return the final state, or the flattened density matrix, as one column."""
        return self.run(self.circuit.operations, self.start(), self.wires)

    def run(self, operations: Sequence[Operation], array: Fixed, wires: Wires) -> Fixed:
        """Apply operations to each column of an array whose rows are indexed by ``wires``."""
        numbers = array.shape[0] * array.shape[1]
        return apply(self.fused_steps(operations, numbers), array, wires)

    def product(self, operations: Sequence[Operation], wires: Wires) -> Fixed:
        """Return the operations' matrix on ``wires``."""
        return self.run(operations, identity(len(wires), self.bits), wires)

    def gate_steps(self, gate: Gate) -> list[MatrixStep]:
        matrix = gate_matrix(gate, self.bits)
        if gate.is_channel:
            return [MatrixStep(self.doubled(gate.wires), matrix)]
        if not self.circuit.is_noisy:
            return [MatrixStep(gate.wires, matrix)]
        return [
            MatrixStep(gate.wires, matrix),
            MatrixStep(self._columns(gate.wires), matrix.conj()),
        ]

    def wires_to_square(self, repeat: Repeat[Gate], numbers: int) -> Wires | None:
        """Return a repeat's wires if squaring its matrix is cheaper than looping over an array."""
        wires = self.doubled(wires_of(repeat.operations))
        size = 1 << len(wires)
        squaring = 2 * repeat.times.bit_length() * size**3
        building = repeat.size // repeat.times * (4 * size**2 + _OVERHEAD)
        looping = repeat.size * (4 * numbers + _OVERHEAD)
        cheaper = len(wires) <= _WIDEST_POWER and squaring + building < looping
        return wires if len(wires) <= _NARROW or cheaper else None

    def _columns(self, wires: Wires) -> Wires:
        return tuple(wire + self.circuit.qubits for wire in wires)

    def fused_steps(self, operations: Sequence[Operation], numbers: int) -> Iterator[MatrixStep]:
        steps = self._steps(operations, numbers)
        if len(self.wires) > _NARROW and numbers < _FUSED_FROM:
            return steps
        return fused(steps, _NARROW + (numbers >= _WIDER_FROM))

    def _steps(self, operations: Sequence[Operation], numbers: int) -> Iterator[MatrixStep]:
        for operation in operations:
            if isinstance(operation, Gate):
                yield from self.gate_steps(operation)
            elif operation.size:
                yield from self._repeat_steps(operation, numbers)

    def _repeat_steps(self, repeat: Repeat[Gate], numbers: int) -> Iterator[MatrixStep]:
        if id(repeat) in self._powers:
            yield self._powers[id(repeat)][1]
        elif (wires := self.wires_to_square(repeat, numbers)) is not None:
            step = MatrixStep(wires, power(self.product(repeat.operations, wires), repeat.times))
            # A growing matrix would overflow its limbs. Only a stored one can grow.
            if not np.abs(step.matrix.limbs[0]).max() <= 2 << LIMB_BITS:
                raise LimitError("a repeated matrix is too far from unitary for so many repeats")
            self._powers[id(repeat)] = repeat, step
            yield step
        elif repeat.size // repeat.times <= _LONGEST_KEPT:
            body = list(self.fused_steps(repeat.operations, numbers))
            for _ in range(repeat.times):
                yield from body
        else:
            for _ in range(repeat.times):
                yield from self._steps(repeat.operations, numbers)


def embedded(block: Rows, wires: int, bits: int, *, outside: float = 1.0) -> Fixed:
    """Put a matrix on the targets where all the controls are 1, and ``outside``·I elsewhere."""
    corner = Fixed.from_mpmath(block, bits)
    if len(block) == 1 << wires:
        return corner
    matrix = Fixed.zeros((1 << wires, 1 << wires), bits)
    np.fill_diagonal(matrix.limbs[0], outside * (1 << LIMB_BITS))
    matrix[-len(block) :, -len(block) :] = corner
    return matrix


def gate_matrix(gate: Gate, bits: int) -> Fixed:
    # Only small matrices are kept, so that the cache stays within some tens of megabytes.
    is_small = bits << 2 * len(gate.wires) <= 1 << 13 or (not gate.params and len(gate.wires) <= 5)
    return (_cached_matrix if is_small and bits < 4096 else _built_matrix)(gate, bits)


def _built_matrix(gate: Gate, bits: int) -> Fixed:
    """Build a gate's matrix, or a channel's action on a flattened density matrix.

    mpmath reduces an angle of any size with as many more digits of π as it needs.
    """
    mp = exact_context(bits)
    if not gate.is_channel:
        return embedded(gate.exact_block(mp), len(gate.wires), bits)
    operators = [np.array(rows, object) for rows in gate.exact_kraus(mp)]
    action = sum(np.kron(operator, operator.conj()) for operator in operators)
    return Fixed.from_mpmath(np.asarray(action).tolist(), bits)


_cached_matrix = lru_cache(maxsize=4096)(_built_matrix)
