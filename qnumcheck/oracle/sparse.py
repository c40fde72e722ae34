"""A state as a dictionary of its few amplitudes that are not zero."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qnumcheck.circuits import Circuit, Gate
from qnumcheck.circuits.table import Rows
from qnumcheck.core.errors import LimitError
from qnumcheck.exact import Fixed
from qnumcheck.oracle.classical import Bits, packed, unpacked, whole_numbers
from qnumcheck.oracle.evolution import check_bytes, exact_context
from qnumcheck.oracle.state import HeldState, drawn
from qnumcheck.oracle.steps import Wires

MAX_AMPLITUDES = 1024
# Gates × amplitudes: a few seconds of mpmath.
_MOST_WORK = 400_000
# An amplitude costs about 2⁹ times as much here as in a whole state.
_SLOWER_BITS = 9
# In a trial in double precision, less than this is what rounding leaves of a zero.
_TRIAL_NOISE = 1e-14


class SparseState(HeldState):
    """Each gate may drop amplitudes so small that all of them together stay below the error."""

    def __init__(self, circuit: Circuit, bits: int) -> None:
        self._qubits = circuit.qubits
        self._bits = bits + circuit.size.bit_length() + MAX_AMPLITUDES.bit_length()
        self._mp = mp = exact_context(self._bits + MAX_AMPLITUDES.bit_length())
        negligible = mp.ldexp(1, -self._bits)
        self._state = _final(circuit, lambda gate: gate.exact_block(mp), negligible)

    @staticmethod
    def trial(circuit: Circuit) -> None:
        """Run the circuit in double precision, to refuse at once what has too many amplitudes."""

        def block(gate: Gate) -> Rows:
            size = 1 << gate.kind.targets
            return list(gate.matrix()[-size:, -size:].tolist())

        _final(circuit, block, _TRIAL_NOISE)

    def amplitudes(self, bits: Bits) -> list[Any]:
        return [self._state.get(index, 0) for index in whole_numbers(bits)]

    def rounded(self, bits: Bits) -> NDArray[np.complex128]:
        known, wanted = np.array(sorted(self._state)), packed(bits)
        values = np.array([complex(self._state[index]) for index in known.tolist()])
        places = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
        return np.where(known[places] == wanted, values[places], 0)

    def samples(self, random: np.random.Generator, count: int) -> Bits:
        indices, values = list(self._state), np.array([*map(complex, self._state.values())])
        return unpacked([indices[place] for place in drawn(random, values, count)], self._qubits)

    def expectation(self, paulis: str) -> Any:
        flipped = int(paulis.translate(str.maketrans("IXYZ", "0110")), 2)
        signed = int(paulis.translate(str.maketrans("IXYZ", "0011")), 2)
        total = self._mp.fsum(
            self._mp.conj(self._state.get(index ^ flipped, 0))
            * (-amplitude if (index & signed).bit_count() % 2 else amplitude)
            for index, amplitude in self._state.items()
        )
        return (total * (1, 1j, -1, -1j)[paulis.count("Y") % 4]).real

    def factor(self, wires: Wires, *, in_any_basis: bool = False) -> Fixed:
        shifts = [self._qubits - 1 - wire for wire in wires]
        rows = [_read(index, shifts) for index in self._state]
        mask = sum(1 << shift for shift in shifts)
        columns = _ranks([index & ~mask for index in self._state])
        if in_any_basis:
            rows = _ranks(rows)
        shape = max(rows) + 1 if in_any_basis else 1 << len(wires), max(columns) + 1
        bits = self._bits + MAX_AMPLITUDES.bit_length()
        check_bytes(shape[0] * shape[1], bits)
        factor = Fixed.zeros(shape, bits)
        factor[rows, columns] = Fixed.from_mpmath([list(self._state.values())], bits)[0]
        return factor


def _final(circuit: Circuit, block_of: Callable[[Gate], Rows], negligible: Any) -> dict[int, Any]:
    @cache
    def action(gate: Gate) -> tuple[int, int, dict[int, list[tuple[int, Any]]]]:
        """Return the masks of the controls and the targets, and what each basis state becomes."""
        masks = [1 << circuit.qubits - 1 - wire for wire in gate.wires]
        controls, targets = masks[: gate.kind.controls], masks[gate.kind.controls :]
        spelt = [0]
        for mask in targets:
            spelt = [index | bit for index in spelt for bit in (0, mask)]
        columns = zip(*block_of(gate), strict=True)
        images = [[pair for pair in zip(spelt, each, strict=True) if pair[1]] for each in columns]
        return sum(controls), sum(targets), dict(zip(spelt, images, strict=True))

    state: dict[int, Any] = {0: 1}
    work, most = 0, min(_MOST_WORK, max(circuit.size << circuit.qubits >> _SLOWER_BITS, 1 << 14))
    for done, gate in enumerate(circuit.gates()):
        if len(state) > MAX_AMPLITUDES or work + circuit.size - done > most:
            raise LimitError("too many amplitudes are not zero")
        work += len(state)
        controls, targets, images = action(gate)
        moved: dict[int, Any] = defaultdict(int)
        for index in [index for index in state if index & controls == controls]:
            amplitude = state.pop(index)
            for image, entry in images[index & targets]:
                moved[index & ~targets | image] += entry * amplitude
        state.update(item for item in moved.items() if abs(item[1]) > negligible)
    return state


def _read(index: int, shifts: list[int]) -> int:
    return sum((index >> shift & 1) << place for place, shift in enumerate(reversed(shifts)))


def _ranks(keys: list[int]) -> list[int]:
    """Number the distinct keys from 0."""
    ranks: dict[int, int] = {}
    return [ranks.setdefault(key, len(ranks)) for key in keys]
