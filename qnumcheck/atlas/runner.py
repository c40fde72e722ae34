"""One column of the atlas at work: a simulator in one arithmetic."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.core.errors import UnsupportedError
from qnumcheck.core.formats import DTYPES
from qnumcheck.dtypes import rounded
from qnumcheck.setups import Setup
from qnumcheck.simulators import Simulator
from qnumcheck.verification.values import numbers


@dataclass(frozen=True)
class Runner:
    """Runs circuits, once its setup is in force. What it lacks raises ``UnsupportedError``."""

    simulator: Simulator
    setup: Setup

    def __call__(self, circuit: Circuit, quantity: Quantity) -> NDArray[Any]:
        if quantity.name != "state" and "quantity" not in self.simulator.options:
            raise UnsupportedError("the simulator has no quantity argument, so gives only states")
        value = numbers(self.simulator(circuit, quantity, self.setup.dtype))
        is_double = value.real.dtype == np.float64
        if "dtype" not in self.simulator.options and is_double != (self.dtype == np.complex128):
            raise UnsupportedError(f"the simulator has no dtype argument, and gives {value.dtype}")
        return value

    @property
    def dtype(self) -> np.dtype[Any]:
        """The complex dtype that is computed in."""
        return np.dtype(DTYPES[self.setup.dtype].computed_in)

    def angle(self, theta: float) -> NDArray[Any]:
        """Return an angle as this arithmetic holds it."""
        return rounded(np.array(theta, np.finfo(self.dtype).dtype), DTYPES[self.setup.dtype].angles)

    def stored(self, matrix: Any) -> NDArray[Any]:
        """Return a gate's matrix as this arithmetic holds it."""
        return rounded(matrix, DTYPES[self.setup.dtype].storage)
