"""The observables of Qiskit, Cirq and PennyLane as weighted Pauli strings, in our wire order."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from numbers import Integral
from typing import Any

from qnumcheck.circuits.circuit import Circuit
from qnumcheck.circuits.frameworks import framework_of
from qnumcheck.circuits.limits import check_qubits
from qnumcheck.core.errors import LimitError, UsageError

# Multiplying operators leaves real weights imaginary parts of about this size.
_IMAGINARY_RESIDUE = 1e-14

#: A weight, and the letter on each of the framework's qubits.
_Term = tuple[complex, Mapping[Any, str]]


def as_pauli_terms(observable: Any, circuit: object = None) -> Any:
    """Convert a framework's observable for the circuit that it came with. Leave any other alone."""
    packages = {base.__module__.partition(".")[0] for base in type(observable).__mro__}
    try:
        if "qiskit" in packages:
            return _real(_of_qiskit(observable))
        if "cirq" in packages:
            return _real(_placed(_of_cirq(observable), circuit, "cirq"))
        if "pennylane" in packages:
            operator = getattr(observable, "obs", observable)  # That of a measurement.
            return _real(_placed(_of_pennylane(operator), circuit, "pennylane"))
    except (LimitError, UsageError):
        raise
    except Exception as error:
        cause = f"cannot read the {type(observable).__name__} as a sum of Pauli strings: {error}"
        raise UsageError(cause) from error
    return observable


def _real(terms: list[tuple[complex, str]]) -> list[tuple[float, str]]:
    largest = max(abs(weight) for weight, _ in terms)
    for weight, letters in terms:
        if abs(weight.imag) > _IMAGINARY_RESIDUE * largest:
            raise UsageError(f"the observable is not Hermitian: {letters} has the weight {weight}")
    return [(float(weight.real), letters) for weight, letters in terms]


def _of_qiskit(observable: Any) -> list[tuple[complex, str]]:
    """Qiskit writes qubit 0 last."""
    pauli_sum = import_module("qiskit.quantum_info").SparsePauliOp
    is_sparse = type(observable).__name__ == "SparseObservable"
    terms = pauli_sum.from_sparse_observable(observable) if is_sparse else pauli_sum(observable)
    return [(weight, letters[::-1]) for letters, weight in terms.to_list()]


def _of_cirq(observable: Any) -> list[_Term]:
    return [
        (complex(string.coefficient), {qubit: str(pauli) for qubit, pauli in string.items()})
        for string in import_module("cirq").PauliSum.wrap(observable)
    ]


def _of_pennylane(observable: Any) -> list[_Term]:
    from qnumcheck.circuits.frameworks.pennylane import pauli_sentence

    return [(weight, dict(word)) for word, weight in pauli_sentence(observable).items()]


def _placed(terms: list[_Term], circuit: object, framework: str) -> list[tuple[complex, str]]:
    """Give each qubit the wire that it has in its circuit, or else that of its own number."""
    used = {qubit for _, letters in terms for qubit in letters}
    own = framework_of(circuit)
    labels = import_module(f"{__package__}.{own}").wire_labels(circuit) if own else ()
    if own == framework:
        wire_of = {label: wire for wire, label in enumerate(labels)}
    else:
        wire_of = dict(_numbered(used))
    width = circuit.qubits if isinstance(circuit, Circuit) else len(labels)
    width = width or max(wire_of.values(), default=0) + 1
    check_qubits(width)
    for qubit in used:
        if not 0 <= wire_of.get(qubit, -1) < width:
            raise UsageError(
                f"the observable acts on {qubit!r}, which is no wire of the circuit. Pass the "
                "circuit as its own framework holds it, with that qubit in it"
            )
    placed = []
    for weight, letters in terms or [(0, {})]:
        on_wire = {wire_of[qubit]: letter for qubit, letter in letters.items()}
        placed.append((weight, "".join(on_wire.get(wire, "I") for wire in range(width))))
    return placed


def _numbered(qubits: Iterable[Any]) -> Iterable[tuple[Any, int]]:
    numbers = ((qubit, getattr(qubit, "x", qubit)) for qubit in qubits)
    return ((qubit, int(number)) for qubit, number in numbers if isinstance(number, Integral))
