"""A state of little entanglement, as a chain of small tensors.

All tensors but one, the centre, are isometries that point away from it. What is cut from the
centre is therefore cut from the state with the same norm, and the cuts add up to a bound.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qnumcheck.circuits import Circuit, Gate
from qnumcheck.circuits.limits import MAX_WORK
from qnumcheck.circuits.repeat import tally
from qnumcheck.core.errors import LimitError
from qnumcheck.exact import Fixed
from qnumcheck.exact.threads import one_blas_thread
from qnumcheck.oracle.classical import Bits
from qnumcheck.oracle.evolution import check_bytes, gate_matrix
from qnumcheck.oracle.low_rank import GUARD_BITS, factored, factored_in_double
from qnumcheck.oracle.state import HeldState
from qnumcheck.oracle.steps import MatrixStep, Wires, fused, gathered

MAX_BOND = 64
# The size of what is cut must be within the range of a float64.
MAX_CHAIN_BITS = 950
_MOST_GATES = 50_000
# What a cut costs in the units of MAX_WORK: for itself, and for each multiply-add of its factors.
# The limit on work thus keeps the number of cuts below 2**_CUT_BITS.
_CUT_OVERHEAD, _CUT_PRODUCTS = 150_000, 12
_CUT_BITS = 18
# A trial in double precision sees singular values down to this.
_TRIAL_NOISE = 1e-13
_TRIAL_BITS = 60


class TensorChain:
    """Tensors (left bond, wire, right bond) of ``Fixed`` or of NumPy, and the wire at each site."""

    def __init__(
        self,
        circuit: Circuit,
        bits: int,
        stored: Callable[[Fixed], Any],
        factorise: Callable[[Any], tuple[Any, Any]],
        max_bond: int,
    ) -> None:
        if circuit.size > _MOST_GATES:
            raise LimitError(f"a matrix-product state is limited to {_MOST_GATES:,} gates")
        zero = stored(Fixed.from_floats(np.eye(2, 1, dtype=np.complex128)[None], bits))
        self.tensors = [zero] * circuit.qubits
        self.wires = _layout(circuit)
        self.centre = 0
        self._factorise, self._max_bond, self._work = factorise, max_bond, 0
        steps = (MatrixStep(gate.wires, gate_matrix(gate, bits)) for gate in circuit.gates())
        with one_blas_thread():
            for wires, matrix in fused(steps, 2, packs=False):
                self._apply(wires, stored(matrix))

    def gather(self, wires: Wires) -> int:
        """Bring wires next to each other and the centre among them. Return their first site."""
        sites = sorted(map(self.wires.index, wires)) or [self.centre]
        # The wire that was used last is often a hub, which is best moved along to its partners.
        hub_is_first = abs(sites[0] - self.centre) <= abs(sites[-1] - self.centre)
        anchor = (len(sites) - (not hub_is_first)) // 2
        start = sites[anchor] - anchor
        for rank in reversed(range(anchor)):
            for site in range(sites[rank], start + rank):
                self._swap(site, rightwards=True)
        for rank in range(anchor + 1, len(sites)):
            for site in reversed(range(start + rank, sites[rank])):
                self._swap(site, rightwards=False)
        self.move_centre(start, start + len(sites) - 1)
        return start

    def move_centre(self, first: int, last: int) -> None:
        """Move the centre to the nearest of the sites from ``first`` to ``last``."""
        while self.centre < first:
            site, (left, _, right) = self.centre, self.tensors[self.centre].shape
            isometry, rest = self.cut(self.tensors[site].reshape(-1, right))
            self.tensors[site] = isometry.reshape(left, 2, -1)
            rest = rest @ self.tensors[site + 1].reshape(right, -1)
            self.tensors[site + 1], self.centre = rest.reshape(rest.shape[0], 2, -1), site + 1
        while self.centre > last:
            site, (left, _, right) = self.centre, self.tensors[self.centre].shape
            rest, isometry = self._cut_leftwards(self.tensors[site].reshape(left, -1))
            self.tensors[site] = isometry.reshape(-1, 2, right)
            rest = self.tensors[site - 1].reshape(-1, left) @ rest
            self.tensors[site - 1], self.centre = rest.reshape(-1, 2, rest.shape[1]), site - 1

    def cut(self, matrix: Any) -> tuple[Any, Any]:
        isometry, rest = self._factorise(matrix)
        rows, bond = isometry.shape
        self._work += _CUT_OVERHEAD + _CUT_PRODUCTS * rows * bond * rest.shape[1]
        if bond > self._max_bond or self._work > MAX_WORK:
            raise LimitError("the state is too entangled for a matrix-product state")
        return isometry, rest

    def _cut_leftwards(self, matrix: Any) -> tuple[Any, Any]:
        isometry, rest = self.cut(matrix.transpose((1, 0)))
        return rest.transpose((1, 0)), isometry.transpose((1, 0))

    def _joined(self, start: int, count: int) -> Any:
        first, *others = self.tensors[start : start + count]
        joined = reduce(
            lambda a, b: a.reshape(-1, b.shape[0]) @ b.reshape(b.shape[0], -1), others, first
        )
        return joined.reshape(first.shape[0], *[2] * count, -1)

    def _store(self, start: int, joined: Any, rightwards: bool) -> None:
        """Cut a tensor of several wires into its sites, and leave the centre at one end."""
        left, *wires, right = joined.shape
        sites = range(start, start + len(wires))
        for site in sites[:-1] if rightwards else sites[:0:-1]:
            if rightwards:
                isometry, joined = self.cut(joined.reshape(2 * left, -1))
                self.tensors[site], left = isometry.reshape(left, 2, -1), joined.shape[0]
            else:
                joined, isometry = self._cut_leftwards(joined.reshape(-1, 2 * right))
                self.tensors[site], right = isometry.reshape(-1, 2, right), joined.shape[1]
        self.centre = sites[-1] if rightwards else start
        self.tensors[self.centre] = joined.reshape(left, 2, right)

    def _swap(self, site: int, *, rightwards: bool) -> None:
        self.move_centre(site, site + 1)
        self._store(site, self._joined(site, 2).transpose((0, 2, 1, 3)), rightwards)
        self.wires[site : site + 2] = self.wires[site + 1], self.wires[site]

    def _apply(self, wires: Wires, matrix: Any) -> None:
        came_from, start = self.centre, self.gather(wires)
        present = self.wires[start : start + max(len(wires), 1)]
        joined = self._joined(start, len(present))
        axes = [1 + present.index(wire) for wire in wires]
        axes += [axis for axis in range(len(joined.shape)) if axis not in axes]
        front = joined.transpose(axes)
        moved = (matrix @ front.reshape(matrix.shape[0], -1)).reshape(*front.shape)
        self._store(start, moved.transpose(np.argsort(axes).tolist()), came_from <= start)


class MatrixProductState(HeldState):
    def __init__(self, circuit: Circuit, bits: int) -> None:
        if bits > MAX_CHAIN_BITS:
            raise LimitError("a matrix-product state is limited to 250 digits")
        error = math.ldexp(1, -bits - _CUT_BITS)
        self._bits = bits + _CUT_BITS + GUARD_BITS
        # At these digits a state has more singular values than its trial could see.
        self._chain = TensorChain(
            circuit, self._bits, lambda fixed: fixed, lambda m: factored(m, error), 2 * MAX_BOND
        )

    @staticmethod
    def trial(circuit: Circuit) -> None:
        """Run the circuit in double precision, to refuse at once what is too entangled."""
        TensorChain(
            circuit,
            _TRIAL_BITS,
            Fixed.to_numpy,
            lambda matrix: factored_in_double(matrix, _TRIAL_NOISE),
            MAX_BOND,
        )

    def amplitudes(self, bits: Bits) -> list[Any]:
        each = np.arange(len(bits[0]))
        rows = Fixed.from_floats(np.ones((len(each), 1), np.complex128), self._bits)
        for wire, tensor in zip(self._chain.wires, self._chain.tensors, strict=True):
            rows = (rows @ tensor.reshape(tensor.shape[0], -1)).reshape(len(each), 2, -1)
            rows = rows[each, bits[wire]]
        return list(rows[:, 0].to_mpmath())

    def rounded(self, bits: Bits) -> NDArray[np.complex128]:
        # Each half of the chain depends on half of the bits that vary, so its array stays small.
        sites = [(bits[wire], tensor) for wire, tensor in self._rounded_sites]
        varying = [site for site, (bit, _) in enumerate(sites) if bit.ndim] or [0]
        middle = varying[len(varying) // 2]
        mirrored = [(bit, tensor.T) for bit, tensor in reversed(sites[middle:])]
        left, right = _row_vectors(sites[:middle]), _row_vectors(mirrored)
        return np.asarray(np.einsum("...k,...k->...", left, right))

    def samples(self, random: np.random.Generator, count: int) -> Bits:
        bits, rows = {}, np.ones((count, 1), np.complex128)
        for wire, tensor in self._rounded_sites:
            both = np.tensordot(rows, tensor, 1)
            weights = (np.abs(both) ** 2).sum(2)
            bits[wire] = (random.random(count) * weights.sum(1) < weights[:, 1]).astype(np.int64)
            rows = both[np.arange(count), bits[wire]]
            rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        return [bits[wire] for wire in sorted(bits)]

    def expectation(self, paulis: str) -> Any:
        chain = self._chain
        letters = [paulis[wire] for wire in chain.wires]
        sites = [site for site, letter in enumerate(letters) if letter != "I"] or [chain.centre]
        chain.move_centre(sites[0], sites[-1])
        bond = chain.tensors[sites[0]].shape[0]
        overlap = Fixed.from_floats(np.eye(bond, dtype=np.complex128), self._bits)
        for site in range(sites[0], sites[-1] + 1):
            tensor = chain.tensors[site]
            left, _, right = tensor.shape
            ket = (overlap @ tensor.reshape(left, -1)).reshape(left, 2, right)
            if letters[site] != "I":
                pauli = gate_matrix(Gate(letters[site].lower(), (0,)), self._bits)
                ket = pauli @ ket.transpose((1, 0, 2)).reshape(2, -1)
                ket = ket.reshape(2, left, right).transpose((1, 0, 2))
            overlap = tensor.reshape(-1, right).adjoint @ ket.reshape(-1, right)
        diagonal = np.arange(overlap.shape[0])
        return overlap[diagonal, diagonal].real.sum(0).to_mpmath()[()]

    def factor(self, wires: Wires, *, in_any_basis: bool = False) -> Fixed:
        chain = self._chain
        start = chain.gather(wires)
        chain.move_centre(start, start)
        if not wires:
            return Fixed(chain.tensors[start].reshape(1, -1).limbs)
        left = chain.tensors[start].shape[0]
        rows = Fixed.from_floats(np.eye(left, dtype=np.complex128).reshape(1, -1), self._bits)
        for tensor in chain.tensors[start : start + len(wires)]:
            bond, _, right = tensor.shape
            check_bytes(2 * rows.shape[0] * left * right, self._bits)
            rows = (rows.reshape(-1, bond) @ tensor.reshape(bond, -1)).reshape(-1, left, 2, right)
            rows = rows.transpose((0, 2, 1, 3)).reshape(-1, left * right)
            if in_any_basis:
                rows = chain.cut(rows)[1]
        if in_any_basis:
            return rows
        return gathered(rows, tuple(chain.wires[start : start + len(wires)]), wires)

    @cached_property
    def _rounded_sites(self) -> list[tuple[int, NDArray[np.complex128]]]:
        """Each wire with its tensor, the centre being at the first."""
        self._chain.move_centre(0, 0)
        return list(zip(self._chain.wires, map(Fixed.to_numpy, self._chain.tensors), strict=True))


def _row_vectors(sites: Sequence[tuple[NDArray[Any], NDArray[Any]]]) -> NDArray[Any]:
    rows = np.ones(1, np.complex128)
    for bit, tensor in sites:
        rows = np.where(bit[..., None], rows @ tensor[:, 1], rows @ tensor[:, 0])
    return rows


def _layout(circuit: Circuit) -> list[int]:
    """Order the wires as they are numbered, or by Cuthill and McKee if gates then span less."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    pairs = [pair for gate in tally(circuit.operations) for pair in pairwise(gate.wires)]
    ends = np.array(pairs, np.int32).reshape(-1, 2).T
    graph = csr_array((np.ones(len(pairs)), tuple(ends)), shape=(circuit.qubits,) * 2)
    orders = np.arange(circuit.qubits), reverse_cuthill_mckee(graph)
    best = min(orders, key=lambda order: np.abs(np.diff(np.argsort(order)[ends], axis=0)).sum())
    return list(best.tolist())
