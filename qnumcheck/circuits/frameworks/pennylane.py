"""A PennyLane tape. Whole-number labels are wires as they are; others count in order of use."""

from collections.abc import Iterable, Mapping
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from scipy.sparse import issparse

from qnumcheck.circuits import modifiers
from qnumcheck.circuits.circuit import Circuit
from qnumcheck.circuits.frameworks.refusals import unbound, unsupported
from qnumcheck.circuits.gate import Gate, Operation
from qnumcheck.circuits.limits import MAX_GATE_WIRES, check_qubits
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.tensors import without_tensors

# PennyLane's gates and channels that are the table's, with the same wires and parameters.
NAMES = {
    "PauliX": "x",
    "PauliY": "y",
    "PauliZ": "z",
    "Hadamard": "h",
    "S": "s",
    "T": "t",
    "SX": "sx",
    "RX": "rx",
    "RY": "ry",
    "RZ": "rz",
    "U1": "u1",
    "PhaseShift": "p",
    "U2": "u2",
    "U3": "u3",
    "SWAP": "swap",
    "IsingXX": "rxx",
    "IsingZZ": "rzz",
    "DepolarizingChannel": "depolarizing",
    "BitFlip": "bit_flip",
    "PhaseFlip": "phase_flip",
    "AmplitudeDamping": "amplitude_damping",
    "PhaseDamping": "phase_damping",
}
_IDLE = ("Identity", "Barrier", "Snapshot", "WireCut")
# A matrix on n wires is a sum of up to 4ⁿ Pauli words.
_MAX_MATRIX_WIRES = 6


def wire_labels(tape: Any) -> list[Any]:
    labels = list(tape.wires)
    if all(isinstance(label, Integral) and int(label) >= 0 for label in labels):
        check_qubits(max(labels, default=0) + 1)
        return list(range(max(labels, default=0) + 1))
    return labels


def read(tape: Any) -> Circuit:
    labels = wire_labels(tape)
    wire_of = {label: wire for wire, label in enumerate(labels)}
    return Circuit(len(labels), _body(tape.operations, wire_of, is_first=True))


def pauli_sentence(observable: Any) -> Any:
    """Return an observable as a sum of Pauli words."""
    if (sentence := observable.pauli_rep) is None:
        sentence = _decomposed(observable)
    return qml.pauli.PauliSentence({word: complex(_array(w)) for word, w in sentence.items()})


def _decomposed(observable: Any) -> dict[Any, float]:
    """PennyLane's own decomposition of a matrix drops the terms below 1e-8."""
    wires = list(observable.wires)
    if len(wires) > _MAX_MATRIX_WIRES:
        raise LimitError(f"an observable's matrix is past the limit of {_MAX_MATRIX_WIRES} wires")
    matrix = _array(qml.matrix(observable, wire_order=wires))
    if not np.allclose(matrix, matrix.conj().T, rtol=0, atol=1e-6 * abs(matrix).max()):
        raise UsageError(f"the observable {observable.name} is not Hermitian")
    paulis = np.array([Gate(name, (0,)).matrix() for name in ("id", "x", "y", "z")])
    weights = matrix.reshape(1, len(matrix), -1)
    for _ in wires:
        count, half = len(weights), weights.shape[1] // 2
        blocks = weights.reshape(count, 2, half, 2, half)
        weights = np.einsum("pba,naxby->npxy", paulis / 2, blocks).reshape(-1, half, half)
    words = (dict(zip(wires, word, strict=True)) for word in product("IXYZ", repeat=len(wires)))
    terms = zip(map(qml.pauli.PauliWord, words), weights.real.flat, strict=True)
    return {word: weight for word, weight in terms if weight}


def _body(
    given: Iterable[Any], wire_of: Mapping[Any, int], is_first: bool = False
) -> list[Operation]:
    operations: list[Operation] = []
    with qml.QueuingManager.stop_recording():
        for operation in given:
            operations += _operation(_in_double(operation), wire_of, is_first and not operations)
    return operations


def _in_double(operation: Any) -> Any:
    """Widen the parameters, so that whatever is computed from them keeps its digits."""
    if not operation.data:
        return operation
    if any(qml.math.is_abstract(value) for value in operation.data):
        raise unbound([f"those of {operation.name}, which are being traced"])
    if operation.batch_size is not None:
        raise unsupported(operation.name, "its parameters are a batch; convert one at a time")
    if symbols := [value for value in operation.data if _array(value).dtype.kind not in "biufc"]:
        raise unbound(symbols)
    # As a pytree, since bind_new_parameters fails on the evolution of a weighted sum.
    leaves, structure = qml.pytrees.flatten(operation)
    return qml.pytrees.unflatten(list(map(_widened, leaves)), structure)


def _array(value: Any) -> NDArray[Any]:
    """Return a parameter as an array, in double precision if it holds floats."""
    plain = value.toarray() if issparse(value) else without_tensors(value)
    array = np.asarray(qml.math.unwrap([plain])[0])
    # To NumPy, bfloat16 is of the kind V.
    return array.astype(np.result_type(array, float)) if array.dtype.kind in "fcV" else array


def _widened(leaf: Any) -> Any:
    return _array(leaf) if hasattr(leaf, "dtype") else leaf


def _operation(operation: Any, wire_of: Mapping[Any, int], is_first: bool) -> list[Operation]:
    name, wires = operation.name, [wire_of[label] for label in operation.wires]
    if name in _IDLE:
        return []
    if name in NAMES:
        return [Gate(NAMES[name], wires, operation.data)]
    if name == "GlobalPhase":
        return [Gate("gphase", (), [-operation.data[0]])]
    if isinstance(operation, qml.ops.Conditional):
        raise unsupported(name, "it branches on a classical value")
    if isinstance(operation, qml.ops.Controlled):
        controls = [wire_of[label] for label in operation.control_wires]
        body = _body([operation.base], wire_of)
        return modifiers.controlled(body, controls, operation.control_values)
    if isinstance(operation, qml.ops.Adjoint):
        return modifiers.inverse(_body([operation.base], wire_of))
    is_narrow = len(wires) <= MAX_GATE_WIRES
    if isinstance(operation, qml.StatePrep) and is_first and is_narrow:
        return [Gate.from_matrix(_preparation(np.ravel(operation.state_vector())), wires)]
    # A decomposition by angles is exact and keeps them for gradients; one of a matrix is neither.
    by_angles = not isinstance(operation, qml.ops.SymbolicOp) and not any(
        map(np.ndim, operation.data)
    )
    has_matrix = operation.has_matrix and is_narrow
    if operation.has_decomposition and (by_angles or not has_matrix):
        return _body(operation.decomposition(), wire_of, is_first)
    if has_matrix:
        return [Gate.from_matrix(operation.matrix(), wires)]
    raise unsupported(name)


def _preparation(state: NDArray[Any]) -> NDArray[np.complex128]:
    """Return a unitary whose first column is the state."""
    basis = np.linalg.qr(state.astype(np.complex128)[:, None], mode="complete").Q
    basis[:, 0] = state
    return basis
