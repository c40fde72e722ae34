"""Exact answers for circuits. mpmath builds every matrix; fixed-point products apply them.

Fixed point suits states, because no entry exceeds 1. Neighbouring gates are fused into matrices of
up to five wires, and a ``Repeat`` on few wires is squared. The oracle stays out of XLA, whose fused
multiply-adds silently break extended-precision arithmetic.

The sparse and matrix-product forms are first tried in double precision, so that most refusals come
at once. Past 24 qubits, a given matrix outside the light cone is left out if it is unitary to
double precision.
"""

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
