"""The code under test: the built-in simulators, one to a file, and the loading of a user's."""

from qnumcheck.simulators.loading import BUILT_IN, Simulator, SimulatorLike, load_simulator

__all__ = ["BUILT_IN", "Simulator", "SimulatorLike", "load_simulator"]
