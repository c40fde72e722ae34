"""The circuits of Qiskit, Cirq and PennyLane as a ``Circuit``, one reader to a framework."""

from importlib import import_module

from qnumcheck.circuits.circuit import Circuit
from qnumcheck.core.errors import UsageError

# A framework's circuits are known by a base class, so that no framework is imported to ask.
_BASES = {
    ("qiskit", "QuantumCircuit"): "qiskit",
    ("cirq", "AbstractCircuit"): "cirq",
    ("pennylane", "QuantumScript"): "pennylane",
}


def framework_of(value: object) -> str | None:
    """Name the framework of which ``value`` is a circuit, if there is one."""
    for base in type(value).__mro__:
        if framework := _BASES.get((base.__module__.partition(".")[0], base.__name__)):
            return framework
    return None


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
