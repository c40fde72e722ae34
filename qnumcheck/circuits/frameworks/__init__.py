"""The circuits of Qiskit, Cirq and PennyLane as a ``Circuit``, one reader to a framework."""

from importlib import import_module

from qnumcheck.circuits.circuit import Circuit
from qnumcheck.core.errors import UsageError
from qnumcheck.core.loading import is_instance

# The module and the name of the base class of each framework's circuits.
_BASES = {
    "qiskit": ("qiskit.circuit", "QuantumCircuit"),
    "cirq": ("cirq", "AbstractCircuit"),
    "pennylane": ("pennylane.tape", "QuantumScript"),
}


def framework_of(value: object) -> str | None:
    """Name the framework of which ``value`` is a circuit, if there is one."""
    return next((name for name, base in _BASES.items() if is_instance(value, *base)), None)


def as_circuit(circuit: object) -> Circuit:
    """Convert a Qiskit circuit, a Cirq circuit or a PennyLane tape, global phase included."""
    if isinstance(circuit, Circuit):
        return circuit
    framework = framework_of(circuit)
    if framework is None:
        raise UsageError(
            "expected a Circuit, a Qiskit or Cirq circuit or a PennyLane tape, "
            f"not {type(circuit).__name__}; qnumcheck.load reads OpenQASM files"
        )
    converted: Circuit = import_module(f"{__name__}.{framework}").read(circuit)
    return converted
