"""PennyLane's ``default.qubit``, or with noise ``default.mixed``, through JAX."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from numpy.typing import DTypeLike

from qnumcheck.circuits import Circuit, Gate, Operation, Repeat
from qnumcheck.circuits.frameworks.pennylane import NAMES
from qnumcheck.circuits.gate import UNITARY
from qnumcheck.circuits.modifiers import split_controls
from qnumcheck.circuits.observable import ObservableLike, as_observable
from qnumcheck.circuits.repeat import expanded, written

_CLASSES = {ours: getattr(qml, theirs) for theirs, ours in NAMES.items()} | {
    "u": qml.U3,
    "iswap": qml.ISWAP,
    "ryy": qml.IsingYY,
    "rzx": partial(qml.PauliRot, pauli_word="ZX"),
    "ecr": qml.ECR,
}
_ADJOINTS = {"sdg": qml.S, "tdg": qml.T, "sxdg": qml.SX}


def run(
    circuit: Circuit,
    *,
    dtype: DTypeLike = np.complex64,
    quantity: str = "state",
    observable: ObservableLike = "",
    wires: Sequence[int] = (),
) -> Any:
    """Compute a quantity of a circuit. Gradients are by backpropagation."""
    device = qml.device(
        "default.mixed" if circuit.is_noisy else "default.qubit", wires=circuit.qubits
    )
    real = np.zeros(0, dtype).real.dtype
    angles = [jnp.asarray(np.array(angle, real)) for angle in written_angles(circuit)]
    node = qnode(
        circuit, device, quantity, observable, wires, interface="jax", diff_method="backprop"
    )
    with warnings.catch_warnings():
        # PennyLane asks JAX for complex128 throughout, and without x64 is given complex64.
        warnings.filterwarnings("ignore", "Explicitly requested dtype")
        return jnp.array(jax.grad(node)(angles)) if quantity == "gradient" else node(angles)


def fidelity(rho: Any, sigma: Any) -> Any:
    return qml.math.fidelity(jnp.asarray(rho), jnp.asarray(sigma))


def expm(exponent: Any) -> Any:
    return qml.math.expm(jnp.asarray(exponent))


def written_angles(circuit: Circuit) -> list[float]:
    return [angle for gate, _ in written(circuit.operations) for angle in gate.angles]


def qnode(
    circuit: Circuit,
    device: Any,
    quantity: str,
    observable: ObservableLike,
    wires: Sequence[int],
    **options: str | None,
) -> Any:
    """Return a QNode that takes the circuit's angles as written."""

    def function(angles: Sequence[Any]) -> Any:
        for gate, values in expanded(_with_angles(circuit.operations, iter(angles))):
            parts = split_controls(gate)
            # cu comes apart into its last angle's phase, and the rest.
            shares = [values[3:], values[:3]] if gate.name == "cu" else [values] * len(parts)
            for (controls, base), share in zip(parts, shares, strict=True):
                if controls:
                    qml.ctrl(_under_control, controls)(base, share)
                else:
                    _operation(base, share)
        return _measurement(quantity, observable, list(wires or range(circuit.qubits)))

    return qml.QNode(function, device, **options)


def _with_angles(operations: Sequence[Operation], angles: Iterator[Any]) -> Iterator[Any]:
    for operation in operations:
        if isinstance(operation, Repeat):
            yield Repeat(_with_angles(operation.operations, angles), operation.times)
        else:
            yield operation, [next(angles) for _ in operation.angles]


def _under_control(gate: Gate, angles: Sequence[Any]) -> None:
    """No device has a controlled U3, and PennyLane's own decomposition of it drops small angles."""
    if gate.name not in ("u", "u2", "u3"):
        _operation(gate, angles)
        return
    theta, phi, lam = (np.pi / 2, *angles)[-3:]
    qml.PhaseShift(lam, gate.wires)
    qml.RY(theta, gate.wires)
    qml.PhaseShift(phi, gate.wires)


def _operation(gate: Gate, angles: Sequence[Any]) -> Any:
    if gate.name == UNITARY:
        if not gate.wires:
            return qml.GlobalPhase(-np.angle(gate.matrix()[0, 0]))
        return qml.QubitUnitary(gate.matrix(), gate.wires)
    if gate.name == "gphase":
        return qml.GlobalPhase(-angles[0])
    if gate.name in ("id", "u0"):
        return qml.Identity(gate.wires)
    if gate.name in _ADJOINTS:
        return qml.adjoint(_ADJOINTS[gate.name](gate.wires))
    return _CLASSES[gate.name](*(gate.params if gate.is_channel else angles), wires=gate.wires)


def _measurement(quantity: str, observable: ObservableLike, wires: list[int]) -> Any:
    if quantity in ("expectation", "gradient"):
        weights, strings = zip(*as_observable(observable).terms, strict=True)
        return qml.expval(qml.dot(weights, [qml.pauli.string_to_pauli_word(s) for s in strings]))
    if quantity == "probabilities":
        return qml.probs(wires)
    if quantity == "density_matrix":
        return qml.density_matrix(wires)
    return qml.vn_entropy(wires, log_base=2) if quantity == "entropy" else qml.state()
