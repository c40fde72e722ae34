"""Exact answers for circuits. mpmath builds every matrix; fixed-point products apply them."""

from qnumcheck.oracle.answers import (
    amplitudes,
    density_matrix,
    entropy,
    expectation,
    fidelity,
    gradient,
    probabilities,
    state,
)

__all__ = [
    "amplitudes",
    "density_matrix",
    "entropy",
    "expectation",
    "fidelity",
    "gradient",
    "probabilities",
    "state",
]
