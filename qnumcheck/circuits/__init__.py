"""Gates, repeats and circuits, and the readers that make them."""

from qnumcheck.circuits.circuit import Circuit, load
from qnumcheck.circuits.frameworks import as_circuit
from qnumcheck.circuits.gate import Gate, Operation
from qnumcheck.circuits.repeat import Repeat

__all__ = ["Circuit", "Gate", "Operation", "Repeat", "as_circuit", "load"]
