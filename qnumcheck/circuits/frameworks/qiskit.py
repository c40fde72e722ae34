"""A Qiskit circuit. Qubit ``i`` becomes wire ``i``."""

from collections.abc import Sequence
from typing import Any

from qiskit.circuit import (
    AnnotatedOperation,
    BoxOp,
    ControlledGate,
    ControlModifier,
    ForLoopOp,
    InverseModifier,
)
from qiskit.circuit.library import PauliEvolutionGate, get_standard_gate_name_mapping
from qiskit.quantum_info import SparseObservable, SparsePauliOp

from qnumcheck.circuits import modifiers
from qnumcheck.circuits.circuit import Circuit
from qnumcheck.circuits.frameworks.refusals import unbound, unmeasured, unsupported
from qnumcheck.circuits.gate import Gate, Operation
from qnumcheck.circuits.limits import MAX_GATE_WIRES, check_qubits
from qnumcheck.circuits.repeat import Repeat
from qnumcheck.circuits.table import GATES, OPT_IN

_STANDARD = {gate.base_class: name for name, gate in get_standard_gate_name_mapping().items()}
_RENAMED = {"c3sx": "c3sqrtx", "rcccx": "rc3x", "global_phase": "gphase"}


def wire_labels(circuit: Any) -> list[Any]:
    return list(circuit.qubits)


def read(circuit: Any) -> Circuit:
    if circuit.parameters:
        raise unbound(circuit.parameters)
    check_qubits(circuit.num_qubits)
    return Circuit(circuit.num_qubits, _body(circuit, range(circuit.num_qubits), set(), True))


def _body(
    circuit: Any, wires: Sequence[int], measured: set[int], is_first: bool = False
) -> list[Operation]:
    phase = float(circuit.global_phase)
    operations: list[Operation] = [Gate("gphase", (), (phase,))] if phase else []
    for instruction in circuit.data:
        operation = instruction.operation
        on = [wires[circuit.find_bit(qubit).index] for qubit in instruction.qubits]
        resets = is_first and operation.name in ("initialize", "reset")
        if resets and set(on).isdisjoint(modifiers.wires_of(operations)):
            if operation.name == "reset":
                continue
            operation = operation.definition.data[-1].operation  # Its resets have nothing to undo.
        if operation.name == "measure":
            measured.update(on)
        elif instruction.is_directive() and operation.name.startswith("set_"):
            raise unsupported(operation.name, "it replaces the state; use initialize")
        elif operation.name != "delay" and not instruction.is_directive():
            operations += unmeasured(_operation(operation, on, measured), measured, operation.name)
    return operations


def _operation(operation: Any, wires: Sequence[int], measured: set[int]) -> list[Operation]:
    standard = _STANDARD.get(getattr(operation, "base_class", None), "")
    name = _RENAMED.get(standard, standard)
    is_controlled = isinstance(operation, ControlledGate)
    is_closed = not is_controlled or operation.ctrl_state + 1 == 1 << operation.num_ctrl_qubits
    if name in GATES and name not in OPT_IN and is_closed:
        return [Gate(name, wires, map(float, operation.params))]
    if isinstance(operation, AnnotatedOperation):
        return _modified(operation.base_op, operation.modifiers, wires)
    if isinstance(operation, BoxOp):
        return _body(operation.body, wires, measured)
    if isinstance(operation, ForLoopOp):
        return _loop(operation, wires, measured)
    # cu has a phase that its base gate lacks, and some controlled gates borrow further wires.
    if is_controlled and len(operation.params) == len(operation.base_gate.params):
        control = ControlModifier(operation.num_ctrl_qubits, operation.ctrl_state)
        fits = control.num_ctrl_qubits + operation.base_gate.num_qubits == len(wires)
        is_cu = operation.base_gate.name == "u" and len(operation.params) == 4
        if fits and len(wires) <= MAX_GATE_WIRES and not is_cu:
            return _modified(operation.base_gate, [control], wires)
    is_trotterised = isinstance(operation, PauliEvolutionGate) and not _commutes(operation.operator)
    # A standard gate's definition is exact; one that is synthesised from a matrix is not.
    has_own_matrix = is_trotterised or (not standard and hasattr(operation, "__array__"))
    if has_own_matrix and len(wires) <= MAX_GATE_WIRES:
        return [Gate.from_matrix(operation.to_matrix(), wires[::-1])]
    if is_trotterised:
        raise unsupported(operation.name, "it is too wide for its matrix; decompose it first")
    if getattr(operation, "definition", None) is None:
        raise unsupported(operation.name)
    return _body(operation.definition, wires, measured)


def _loop(loop: Any, wires: Sequence[int], measured: set[int]) -> list[Operation]:
    values, variable, body = loop.params
    if variable is None or variable not in body.parameters:
        once = _body(body, wires, measured)
        return [
            Repeat(unmeasured(once, measured, "a loop") if len(values) > 1 else once, len(values))
        ]
    bodies = (body.assign_parameters({variable: value}) for value in values)
    return [operation for each in bodies for operation in _body(each, wires, measured)]


def _commutes(operator: Any) -> bool:
    """Tell whether all terms of an evolution commute, so that its product formula is exact."""
    parts = [
        SparsePauliOp.from_sparse_observable(part) if isinstance(part, SparseObservable) else part
        for part in (operator if isinstance(operator, list) else [operator])
    ]
    return len(SparsePauliOp.sum(parts).group_commuting()) <= 1


def _modified(base: Any, changes: Sequence[Any], wires: Sequence[int]) -> list[Operation]:
    """Apply modifiers, of which the last is outermost and has the first control wires."""
    if not changes:
        return _operation(base, wires, set())
    *inner, change = changes
    if not isinstance(change, ControlModifier):
        exponent = -1 if isinstance(change, InverseModifier) else change.power
        return modifiers.power(_modified(base, inner, wires), exponent)
    count = change.num_ctrl_qubits
    values = [change.ctrl_state >> bit & 1 for bit in range(count)]
    return modifiers.controlled(_modified(base, inner, wires[count:]), wires[:count], values)
