"""PennyLane's ``lightning.qubit``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pennylane as qml
from numpy.typing import DTypeLike

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.observable import ObservableLike
from qnumcheck.simulators.pennylane import qnode, written_angles


def run(
    circuit: Circuit,
    *,
    dtype: DTypeLike = np.complex64,
    quantity: str = "state",
    observable: ObservableLike = "",
    wires: Sequence[int] = (),
) -> Any:
    """Compute a quantity of a circuit. Gradients are by the adjoint method."""
    device = qml.device("lightning.qubit", wires=circuit.qubits, c_dtype=np.dtype(dtype).type)
    angles = written_angles(circuit)
    if quantity != "gradient":
        return qnode(circuit, device, quantity, observable, wires, diff_method=None)(angles)
    node = qnode(circuit, device, quantity, observable, wires, diff_method="adjoint")
    return qml.grad(node)(qml.numpy.array(angles, requires_grad=True))
