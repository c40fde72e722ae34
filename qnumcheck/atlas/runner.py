"""One column of the atlas at work: a simulator, and the library that comes with it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
from numpy.typing import NDArray

from qnumcheck.atlas import formulas
from qnumcheck.atlas.setups import Setup
from qnumcheck.circuits import Circuit
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.core.errors import UnsupportedError
from qnumcheck.core.formats import DTYPES, Format
from qnumcheck.simulators import Simulator


def _pennylane(name: str, as_array: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda *arrays: getattr(import_module("pennylane.math"), name)(*map(as_array, arrays))


def _cirq_fidelity(rho: Any, sigma: Any) -> Any:
    return import_module("cirq").fidelity(rho, sigma, qid_shape=(len(rho),), validate=False)


def _qiskit_fidelity(rho: Any, sigma: Any) -> Any:
    return import_module("qiskit.quantum_info").state_fidelity(rho, sigma, validate=False)


def _qiskit_expm(exponent: Any) -> Any:
    return import_module("qiskit.circuit.library").HamiltonianGate(1j * exponent, 1).to_matrix()


# What a user of each simulator would call for the things that are not a circuit's quantities.
_LIBRARIES: dict[str, dict[str, Any]] = {
    "jax": {"fidelity": formulas.textbook_fidelity, "expm": jax.scipy.linalg.expm},
    "pennylane": {name: _pennylane(name, jnp.asarray) for name in ("fidelity", "expm")},
    "lightning": {name: _pennylane(name, np.asarray) for name in ("fidelity", "expm")},
    "cirq": {"fidelity": _cirq_fidelity},
    "aer": {"fidelity": _qiskit_fidelity, "expm": _qiskit_expm},
}


@dataclass(frozen=True)
class Runner:
    """Runs circuits, once its setup is in force. What it lacks raises ``UnsupportedError``."""

    simulator: Simulator
    setup: Setup

    def __call__(self, circuit: Circuit, quantity: Quantity) -> NDArray[Any]:
        if quantity.name != "state" and "quantity" not in self.simulator.options:
            raise UnsupportedError("the simulator has no quantity argument, so gives only states")
        value = np.asarray(self.simulator(circuit, quantity, self.setup.dtype))
        if value.dtype.kind not in "iufc":
            raise TypeError("the result is not an array of numbers")
        is_double = value.real.dtype == np.float64
        if "dtype" not in self.simulator.options and is_double != (self.dtype == np.complex128):
            raise UnsupportedError(f"the simulator has no dtype argument, and gives {value.dtype}")
        return value

    @property
    def dtype(self) -> np.dtype[Any]:
        """The complex dtype that is computed in."""
        return np.dtype(DTYPES[self.setup.dtype].computed_in)

    def library(self, name: str) -> Callable[..., Any]:
        """Return the simulator's own ``fidelity`` or ``expm``."""
        function: Callable[..., Any] | None = _LIBRARIES.get(self.simulator.name, {}).get(name)
        if function is None:
            raise UnsupportedError(f"the simulator has no {name} of its own")
        return function

    def angle(self, theta: float) -> NDArray[Any]:
        """Return an angle as this arithmetic holds it."""
        return _through(
            DTYPES[self.setup.dtype].angles, np.array(theta, np.finfo(self.dtype).dtype)
        )

    def stored(self, matrix: Any) -> NDArray[Any]:
        """Return a gate's matrix as this arithmetic holds it."""
        half, array = DTYPES[self.setup.dtype].storage, np.asarray(matrix)
        return np.asarray(_through(half, array.real) + 1j * _through(half, array.imag))


def _through(half: Format | None, array: NDArray[Any]) -> NDArray[Any]:
    return array if half is None else array.astype(jnp.dtype(half.name)).astype(array.dtype)
