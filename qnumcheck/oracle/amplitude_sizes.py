"""The sizes that an error in a few amplitudes is compared with.

A state's budget says nothing of an amplitude of 2⁻⁵⁰: it would let zero pass. So the error of some
amplitudes is judged relative to their own norm. But an amplitude may be small because large terms
cancel, and those leave a rounding error that is relative to the state's larger amplitudes.

The *usual* size is that of the largest of 16 amplitudes drawn as a measurement would draw them. It
alone counts for gates on at most 20 wires, and for amplitudes that are all exactly zero.
"""

import math
import random
from functools import cached_property
from itertools import islice

import numpy as np

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.limits import NARROW_QUBITS
from qnumcheck.circuits.modifiers import wires_of
from qnumcheck.core.formats import FLOAT64
from qnumcheck.exact import Exact
from qnumcheck.oracle.classical import unpacked
from qnumcheck.oracle.factored_state import FactoredState

_DEFAULT_INDICES = 32


class AmplitudeSizes:
    def __init__(self, circuit: Circuit, exact: Exact) -> None:
        self._circuit, self._count = circuit, len(exact)
        self._are_zero = not any(exact.to_mpmath())
        self.own = math.hypot(*np.abs(np.asarray(exact)))

    @cached_property
    def usual(self) -> float:
        """The norm of as many of the larger amplitudes that a measurement would come upon."""
        state = FactoredState(self._circuit, in_double=True)
        largest = np.abs(state.rounded(unpacked(state.likely_indices, state.qubits))).max()
        return max(self.own, min(math.sqrt(self._count) * float(largest), 1.0))

    @cached_property
    def scale(self) -> float:
        """What a state's budget is multiplied by. A narrow circuit is judged as its state is."""
        is_narrow = len(wires_of(self._circuit.operations)) <= NARROW_QUBITS
        return self.usual if is_narrow or self._are_zero else self.own

    @property
    def underflows(self) -> bool:
        """Whether no error relative to the scale can be told in double precision."""
        return self.scale * FLOAT64.roundoff < FLOAT64.tiny


def default_indices(circuit: Circuit) -> list[int]:
    """Return all of a few indices; else likely outcomes, the first, the last and some others."""
    size = 1 << circuit.qubits
    if size <= _DEFAULT_INDICES:
        return list(range(size))
    likely = FactoredState(circuit, in_double=True).likely_indices
    others = random.Random(0)
    anywhere = [others.randrange(size) for _ in range(4 * _DEFAULT_INDICES)]
    return sorted(islice(dict.fromkeys([*likely, 0, size - 1, *anywhere]), _DEFAULT_INDICES))
