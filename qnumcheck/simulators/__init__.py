"""The code under test. Importing this loads no framework, nor even NumPy."""

from qnumcheck.simulators.built_in import BUILT_IN
from qnumcheck.simulators.spec import SIMULATORS, Simulator, SimulatorLike, load_simulator, register

__all__ = ["SIMULATORS", "Simulator", "SimulatorLike", "load_simulator", "register"]

for _simulator in BUILT_IN:
    register(_simulator)
