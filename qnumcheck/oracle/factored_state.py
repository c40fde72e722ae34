"""A pure state of any width, as separate groups of wires that monomial gates then mix.

Each amplitude is one amplitude of each group, times one entry of each mixing gate.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qnumcheck.circuits import Circuit, Gate
from qnumcheck.circuits.limits import MAX_STATE_QUBITS
from qnumcheck.core.errors import LimitError
from qnumcheck.core.formats import FLOAT64
from qnumcheck.exact import mp_context
from qnumcheck.oracle import classical, forms
from qnumcheck.oracle.classical import Bits, Monomial, monomial
from qnumcheck.oracle.evolution import exact_context
from qnumcheck.oracle.groups import FEW_WIRES, Group, is_kept_whole, separated, whole
from qnumcheck.oracle.state import HeldState

# A group's amplitude may be far below its norm. These bits are added in turn until it shows.
_EXTRA_BITS = (64, 240, 800)
_SAMPLES = 16
_DOUBLE_BITS = 64


class FactoredState:
    """With ``in_double``, large groups are computed in complex128."""

    def __init__(self, circuit: Circuit, in_double: bool = False) -> None:
        self.qubits = circuit.qubits
        if is_kept_whole(circuit):
            self.groups, self._mixing = [whole(circuit)], list[Gate]()
        else:
            self.groups, self._mixing = _taken_apart(circuit)
        self._in_double = in_double
        self._held: dict[int, tuple[int, HeldState]] = {}

    def check(self, max_work: float) -> None:
        forms.check_forms(self.groups, max_work, self._in_double)

    def amplitudes(self, indices: Sequence[int], bits: int) -> list[Any]:
        """Return amplitudes to ``bits`` bits of the largest of them, however small that is."""
        bits += (len(indices) * (len(self.groups) + len(self._mixing))).bit_length()
        mp = exact_context(bits)
        before = classical.unpacked(indices, self.qubits)
        phases = [mp.mpc(1)] * len(indices)
        for gate, action, rows in self._unmix(before):
            if (action.phases != 1).any():
                entries = _exact_phases(gate, action, mp)
                rows = np.broadcast_to(rows, len(indices))
                phases = [phase * entries[row] for phase, row in zip(phases, rows, strict=True)]
        factors: list[list[Any]] = [[0]] * len(self.groups)
        for extra in _EXTRA_BITS:
            noise = mp.ldexp(1, -bits - extra)
            for number, group in enumerate(self.groups):
                is_sharp = min(map(abs, factors[number])) > mp.ldexp(1, -_EXTRA_BITS[0])
                if extra == _EXTRA_BITS[0] or (not is_sharp and self._is_quick(group)):
                    own = self._state(number, bits + extra).amplitudes(_of(group, before))
                    factors[number] = [mp.mpc(x) if abs(x) > noise else 0 for x in own]
            columns = list(zip(phases, *factors, strict=True))
            amplitudes = [mp.mpc(mp.fprod(column)) for column in columns]
            doubt = max(_doubt(column, noise, mp) for column in columns)
            if doubt <= mp.ldexp(max(map(abs, amplitudes)), -bits):
                break
        else:
            self._check_zeros(factors)
        return amplitudes

    def rounded(self, bits: Bits) -> NDArray[np.complex128]:
        """Return the amplitudes of an array of basis states, in double precision."""
        before = list(bits)
        factors = [a.phases[rows] for _, a, rows in self._unmix(before) if (a.phases != 1).any()]
        for number, group in enumerate(self.groups):
            factors.append(self._state(number, _DOUBLE_BITS).rounded(_of(group, before)))
        return np.asarray(reduce(np.multiply, sorted(factors, key=np.ndim)))

    @property
    def rounding(self) -> float:
        """The error that ``rounded`` adds: it rounds each factor, and then their products."""
        widths = (len(group.wires) for group in self.groups)
        factors = len(self._mixing) + sum(1 if width <= FEW_WIRES else width for width in widths)
        return (factors + math.sqrt(5) * (factors - 1)) * FLOAT64.roundoff

    @cached_property
    def likely_indices(self) -> list[int]:
        """Some outcomes of measuring the state, the same every time."""
        random = np.random.default_rng(0)
        drawn: dict[int, NDArray[np.int64]] = {}
        for number, group in enumerate(self.groups):
            samples = self._state(number, _DOUBLE_BITS).samples(random, _SAMPLES)
            drawn.update(zip(group.wires, samples, strict=True))
        bits = [drawn[wire] for wire in range(self.qubits)]
        for gate in self._mixing:
            classical.permute(bits, gate.wires, np.argsort(_action(gate).sources))
        return classical.whole_numbers(bits)

    def _unmix(self, bits: list[NDArray[np.int64]]) -> Iterator[tuple[Gate, Monomial, Any]]:
        """Take the bits back through each mixing gate, and yield it with the rows that it used."""
        for gate in reversed(self._mixing):
            action = _action(gate)
            yield gate, action, classical.permute(bits, gate.wires, action.sources)

    def _state(self, number: int, bits: int) -> HeldState:
        if self._held.get(number, (0,))[0] < bits:
            circuit = self.groups[number].circuit
            self._held[number] = bits, forms.held(circuit, bits, self._in_double)
        return self._held[number][1]

    def _is_quick(self, group: Group) -> bool:
        """Say whether a group is worth computing again with ten times the digits."""
        is_small = forms.whole_work(group.circuit) <= forms.QUICK_WORK >> 7
        return is_small or forms.is_compact(group.circuit, self._in_double)

    def _check_zeros(self, factors: list[list[Any]]) -> None:
        """Refuse to call amplitudes zero if ordinary ones of their group would not show either."""
        for number, group in enumerate(self.groups):
            if len(group.wires) > _EXTRA_BITS[-1] and not any(factors[number]):
                state = self._held[number][1]
                usual = state.amplitudes(state.samples(np.random.default_rng(0), 1))[0]
                if abs(usual) < math.ldexp(1, -_EXTRA_BITS[-1] // 2):
                    raise LimitError(
                        f"the amplitudes of {len(group.wires):,} entangled wires are too small to "
                        "resolve; ask for an expectation or the probabilities of a few wires"
                    )


@lru_cache(maxsize=2)
def _taken_apart(circuit: Circuit) -> tuple[list[Group], list[Gate]]:
    first, last = classical.split_mixing(classical.without_known_controls(circuit).operations)
    homes: dict[int, int | None] = {
        wire: group.wires[0]
        for group in separated(first, [0])
        if len(group.wires) <= MAX_STATE_QUBITS
        for wire in group.wires
    }
    # A gate within a whole state is applied there once, and not to each amplitude that is asked.
    mixing = []
    for gate in last:
        places = {homes.get(wire) for wire in gate.wires}
        if len(places) == 1 and None not in places:
            first.append(gate)
        else:
            mixing.append(gate)
            homes.update(dict.fromkeys(gate.wires))
    return separated(first, range(circuit.qubits)), mixing


def _of(group: Group, bits: Bits) -> Bits:
    return [bits[wire] for wire in group.wires]


def _action(gate: Gate) -> Monomial:
    action = monomial(gate)
    assert action is not None
    return action


def _exact_phases(gate: Gate, action: Monomial, mp: Any) -> list[Any]:
    block = gate.exact_block(mp)
    skipped = len(action.sources) - len(block)
    columns = action.sources[skipped:] - skipped
    return [1] * skipped + [row[column] for row, column in zip(block, columns, strict=True)]


def _doubt(factors: Sequence[Any], noise: Any, mp: Any) -> Any:
    """Bound the error of a product, to first order, if each factor errs by ``noise``."""
    sizes = [mp_context(53).mpf(abs(factor)) + noise for factor in factors]
    return mp.fprod(sizes) * noise / min(sizes)
