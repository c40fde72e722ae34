"""Defects of three frameworks that the strategies find unaided, each within 200 examples.

Needs the extras pennylane, cirq and qiskit. Where a framework has mended its defect, it says so.
"""

import random
import warnings

import cirq
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from hypothesis import Phase, find, settings
from hypothesis.errors import NoSuchExample
from qiskit.quantum_info import DensityMatrix, entanglement_of_formation

from qnumcheck import strategies as qst


def formation_is_wrong(density):
    """A pure state whose halves are maximally mixed has an entanglement of formation of 1."""
    half = np.einsum("ijkj->ik", density.reshape(2, 2, 2, 2))
    is_pure = np.abs(density @ density - density).max() < 1e-14
    if not is_pure or np.abs(half - np.eye(2) / 2).max() > 1e-14:
        return False
    return not abs(entanglement_of_formation(DensityMatrix(density)) - 1) < 1e-6


def special_is_nan(unitary):
    return np.isnan(cirq.to_special(unitary)).any()


def fidelity_is_off(density):
    """A state's fidelity with itself is 1."""
    single = jnp.asarray(density)
    return abs(qml.math.fidelity(single, single) - 1) > 1e-4


HUNTS = {
    "Qiskit's entanglement_of_formation is wrong": (qst.density_matrices(2), formation_is_wrong),
    "cirq.to_special gives NaN": (qst.unitaries(1), special_is_nan),
    "PennyLane's float32 fidelity is off by more than 1e-4": (
        qst.density_matrices(2, dtype="complex64"),
        fidelity_is_off,
    ),
}


def hunt(strategy, is_wrong, seed=0):
    """Return an input that shows the defect, or None."""
    effort = settings(max_examples=200, database=None, derandomize=False, phases=[Phase.generate])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return find(strategy, is_wrong, settings=effort, random=random.Random(seed))
        except NoSuchExample:
            return None


if __name__ == "__main__":
    for defect, arguments in HUNTS.items():
        found = hunt(*arguments)
        print(f"not found: {defect}\n" if found is None else f"found: {defect} for\n{found}\n")
