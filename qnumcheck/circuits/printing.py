"""A circuit as the Python that makes it."""

import re

from qnumcheck.circuits.circuit import Circuit
from qnumcheck.circuits.repeat import is_written_longer

_LINE = 88
_MOST_SHOWN = 40


def code(circuit: Circuit) -> list[str]:
    """Return Python to paste, unless the circuit is too long to read."""
    if is_written_longer(circuit.operations, _MOST_SHOWN):
        return [f"({circuit.qubits} qubits, {circuit.size:,} gates)"]

    def qualified(item: object) -> str:
        return re.sub(r"\b(?=(Circuit|Gate|Repeat)\()", "qn.", repr(item))

    if len(qualified(circuit)) <= _LINE:
        return [qualified(circuit)]
    body = [f"    {qualified(operation)}," for operation in circuit.operations]
    return [f"qn.Circuit({circuit.qubits}, [", *body, "])"]
