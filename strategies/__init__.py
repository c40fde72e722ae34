"""Hypothesis strategies for angles, gates and circuits."""

from qnumcheck.strategies._angles import angles
from qnumcheck.strategies._chains import chains
from qnumcheck.strategies._circuits import circuits
from qnumcheck.strategies._gates import gates
from qnumcheck.strategies._matrices import density_matrices, states, unitaries

__all__ = ["angles", "chains", "circuits", "density_matrices", "gates", "states", "unitaries"]
