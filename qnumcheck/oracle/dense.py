"""A state or a density matrix with all its entries."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qnumcheck.circuits import Circuit
from qnumcheck.exact import Fixed, mp_context
from qnumcheck.exact.threads import one_blas_thread
from qnumcheck.oracle import observables
from qnumcheck.oracle.classical import Bits, packed, unpacked
from qnumcheck.oracle.evolution import Evolution
from qnumcheck.oracle.state import HeldState, drawn
from qnumcheck.oracle.steps import Wires, gathered


class DenseState(HeldState):
    """With ``in_double``, exact matrices are rounded and applied in complex128."""

    def __init__(self, circuit: Circuit, bits: int, in_double: bool = False) -> None:
        self.evolution = Evolution(circuit, bits)
        self._in_double = in_double

    @cached_property
    def final(self) -> Fixed:
        """The state, or the flattened density matrix, as one column."""
        if self._in_double:
            return Fixed.from_floats(self._vector[:, None], self.evolution.bits)
        return self.evolution.final()

    @cached_property
    def _vector(self) -> NDArray[np.complex128]:
        return _run_in_double(self.evolution) if self._in_double else self.final.to_numpy()[:, 0]

    def amplitudes(self, bits: Bits) -> list[Any]:
        if self._in_double:
            return list(self.rounded(bits).tolist())
        return list(self.final[packed(bits), 0].to_mpmath())

    def rounded(self, bits: Bits) -> NDArray[np.complex128]:
        return np.asarray(self._vector[packed(bits)])

    def samples(self, random: np.random.Generator, count: int) -> Bits:
        return unpacked(drawn(random, self._vector, count).tolist(), self.evolution.circuit.qubits)

    def expectation(self, paulis: str) -> Any:
        column, exponent = observables.costate(self.evolution, self.final, [(1, paulis)])
        value = observables.inner(column, self.final).real.to_mpmath()[()]
        return mp_context(self.evolution.bits).ldexp(value, exponent)

    def factor(self, wires: Wires, *, in_any_basis: bool = False) -> Fixed:
        return gathered(self.final, self.evolution.wires, wires)


class DenseDensityMatrix(DenseState):
    """The final state of a circuit with noise. It has no amplitudes."""

    def reduced(self, wires: Wires) -> Fixed:
        size, traced = 1 << len(wires), 1 << (self.evolution.circuit.qubits - len(wires))
        front = gathered(self.final, self.evolution.wires, self.evolution.doubled(wires))
        return front[:, :: traced + 1].sum(1).reshape(size, size)

    def marginal(self, wires: Wires) -> Fixed:
        qubits = self.evolution.circuit.qubits
        return gathered(self.final[:: (1 << qubits) + 1].real, tuple(range(qubits)), wires).sum(1)

    def with_spectrum_of(self, wires: Wires) -> Fixed:
        return self.reduced(wires)


def _run_in_double(evolution: Evolution) -> NDArray[np.complex128]:
    """A wire joins the state only when a step reaches it, and the axes stay where they fall."""
    size = 1 << evolution.circuit.qubits
    state, spare = np.ones(size, np.complex128), np.empty(size, np.complex128)
    order: list[int] = []

    def move_to_spare(wires: list[int]) -> NDArray[np.complex128]:
        moved = spare[: 1 << len(order)].reshape([2] * len(order))
        moved[...] = state[: moved.size].reshape(moved.shape).transpose([*map(order.index, wires)])
        return moved

    with one_blas_thread():
        for wires, exact in evolution.fused_steps(evolution.circuit.operations, size):
            rest = [wire for wire in order if wire not in wires]
            moved = move_to_spare([*(wire for wire in wires if wire in order), *rest])
            rows = exact.to_numpy().reshape(-1, *[2] * len(wires))
            columns = rows[:, *(slice(None) if wire in order else 0 for wire in wires)]
            product = state[: len(rows) << len(rest)].reshape(len(rows), -1)
            operand = moved.reshape(-1, 1 << len(rest))
            np.matmul(columns.reshape(len(rows), -1), operand, out=product)
            order = [*wires, *rest]
    moved = move_to_spare(sorted(order))
    state[:] = 0
    places = (slice(None) if wire in order else 0 for wire in evolution.wires)
    state.reshape([2] * len(evolution.wires))[*places] = moved
    return state
