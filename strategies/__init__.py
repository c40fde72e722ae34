"""Hypothesis strategies for angles, gates and circuits."""

from qnumcheck.strategies._angles import angles
from qnumcheck.strategies._chains import chains
from qnumcheck.strategies._matrices import density_matrices, states, unitaries
from qnumcheck.strategies.family import circuits
from qnumcheck.strategies.gate_sets import gates

__all__ = ["angles", "chains", "circuits", "density_matrices", "gates", "states", "unitaries"]
