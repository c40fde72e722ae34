"""The noise of a number of shots, as a tolerance.

For an observable it is √(Σw²(1 - ⟨P⟩²)/N). Of several measurements, the least noise counts.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qnumcheck.advisor.readouts import Readout, whole_state
from qnumcheck.circuits import Circuit
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.exact import Exact

Oracle: TypeAlias = Callable[[Circuit, Quantity], Exact]


def shot_noise(readout: Readout, shots: int, exact: Oracle) -> float:
    """Return the standard error of an estimate that gives each Pauli string this many shots.

    An outcome that is certain has no noise, so it is held to the weight of one shot instead.
    """
    circuit, (quantity,) = readout.circuit, readout.quantities
    if quantity.name == "probabilities":
        probabilities = np.asarray(exact(circuit, quantity))
        return math.sqrt(max(1 - probabilities @ probabilities, 1 / shots) / shots)
    final = np.asarray(exact(circuit, *whole_state(circuit).quantities))
    terms = quantity.observable(circuit).terms
    measured = [term for term in terms if term[1].strip("I")] or terms
    deviations = (w * math.sqrt(max(1 - _mean(final, p) ** 2, 1 / shots)) for w, p in measured)
    return math.hypot(*deviations) / math.sqrt(shots)


def _mean(final: NDArray[Any], paulis: str) -> float:
    """Return the expectation of a Pauli string in a state or a density matrix."""
    flips, signs = (int("".join("01"[p in some] for p in paulis), 2) for some in ("XY", "YZ"))
    index = np.arange(len(final))
    pairs = final[index, index ^ flips] if final.ndim == 2 else final * final[index ^ flips].conj()
    phases = 1j ** paulis.count("Y") * (-1.0) ** np.bitwise_count(index & signs)
    return float((phases @ pairs).real)
