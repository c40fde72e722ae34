"""A Cirq circuit. Its qubits become wires in sorted order, which is Cirq's own."""

import cmath
import math
from collections.abc import Iterable, Mapping
from typing import Any

import cirq

from qnumcheck.circuits import modifiers
from qnumcheck.circuits.circuit import Circuit
from qnumcheck.circuits.frameworks.refusals import unbound, unmeasured, unsupported
from qnumcheck.circuits.gate import Gate, Operation
from qnumcheck.circuits.limits import MAX_GATE_WIRES, check_qubits
from qnumcheck.circuits.repeat import Repeat

_CHANNELS = {
    cirq.DepolarizingChannel: ("depolarizing", "p"),
    cirq.BitFlipChannel: ("bit_flip", "p"),
    cirq.PhaseFlipChannel: ("phase_flip", "p"),
    cirq.AmplitudeDampingChannel: ("amplitude_damping", "gamma"),
    cirq.PhaseDampingChannel: ("phase_damping", "gamma"),
}
_ROTATIONS = {cirq.Rx: "rx", cirq.Ry: "ry", cirq.Rz: "rz"}
# For each family G**t: the fixed gates by exponent, and the gate of angle πt with its global shift.
_POWERS: dict[type, tuple[dict[float, str], str | None, float]] = {
    cirq.XPowGate: ({1: "x", 0.5: "sx", -0.5: "sxdg"}, "rx", -0.5),
    cirq.YPowGate: ({1: "y"}, "ry", -0.5),
    cirq.ZPowGate: ({1: "z", 0.5: "s", -0.5: "sdg", 0.25: "t", -0.25: "tdg"}, "p", 0),
    cirq.CZPowGate: ({1: "cz"}, "cp", 0),
    cirq.XXPowGate: ({}, "rxx", -0.5),
    cirq.ZZPowGate: ({}, "rzz", -0.5),
    cirq.HPowGate: ({1: "h"}, None, 0),
    cirq.CXPowGate: ({1: "cx", 0.5: "csx"}, None, 0),
    cirq.CCXPowGate: ({1: "ccx"}, None, 0),
    cirq.SwapPowGate: ({1: "swap"}, None, 0),
}


def wire_labels(circuit: Any) -> list[Any]:
    return sorted(circuit.all_qubits())


def read(circuit: Any) -> Circuit:
    if cirq.is_parameterized(circuit):
        raise unbound(cirq.parameter_names(circuit))
    qubits = wire_labels(circuit)
    check_qubits(len(qubits))
    for qubit in qubits:
        if qubit.dimension != 2:
            raise unsupported(f"on {qubit}", "only qubits are, and no qudits")
    wire_of = {qubit: wire for wire, qubit in enumerate(qubits)}
    return Circuit(len(qubits), _body(circuit.all_operations(), wire_of, set(), True))


def _body(
    given: Iterable[Any], wire_of: Mapping[Any, int], measured: set[int], is_first: bool = False
) -> list[Operation]:
    operations: list[Operation] = []
    for operation in given:
        wires = {wire_of[qubit] for qubit in operation.qubits}
        if isinstance(operation.gate, cirq.MeasurementGate):
            measured.update(wires)
        elif type(operation.gate) in _CHANNELS and wires <= measured:
            continue  # Noise after a final measurement changes no outcome.
        elif isinstance(operation.gate, cirq.ResetChannel) and is_first:
            if not wires.isdisjoint(modifiers.wires_of(operations)):
                raise unsupported(str(operation), "it resets a qubit that a gate has acted on")
        else:
            converted = _operation(operation.untagged, wire_of, measured)
            operations += unmeasured(converted, measured, type(operation.gate).__name__)
    return operations


def _operation(operation: Any, wire_of: Mapping[Any, int], measured: set[int]) -> list[Operation]:
    gate, wires = operation.gate, [wire_of[qubit] for qubit in operation.qubits]
    if cirq.control_keys(operation):
        raise unsupported(str(operation), "it branches on a classical value")
    if isinstance(operation, cirq.CircuitOperation):
        once = operation.replace(repetitions=1, repetition_ids=None).mapped_circuit()
        body = _body(once.all_operations(), wire_of, measured)
        if abs(operation.repetitions) > 1:
            unmeasured(body, measured, "a repeated subcircuit")
        forward = body if operation.repetitions >= 0 else modifiers.inverse(body)
        return [Repeat(forward, abs(operation.repetitions))]
    if (
        isinstance(gate, cirq.ControlledGate)
        and len(settings := [*gate.control_values.expand()]) == 1
    ):
        count = gate.num_controls()
        inner = _operation(gate.sub_gate.on(*operation.qubits[count:]), wire_of, measured)
        return modifiers.controlled(inner, wires[:count], settings[0])
    if (known := _known(gate, wires)) is not None:
        return known
    if len(wires) <= MAX_GATE_WIRES and cirq.has_unitary(operation):
        return [Gate.from_matrix(cirq.unitary(operation), wires)]
    if (parts := cirq.decompose_once(operation, None)) is None:
        raise unsupported(str(operation))
    return _body(parts, wire_of, measured)


def _known(gate: Any, wires: list[int]) -> list[Operation] | None:
    """Return the table's gates for one of Cirq's, or ``None`` if there are none."""
    if type(gate) in _CHANNELS and len(wires) == 1:
        name, attribute = _CHANNELS[type(gate)]
        return [Gate(name, wires, [getattr(gate, attribute)])]
    if type(gate) in _ROTATIONS:
        # The exponent is the angle over π, rounded; only this holds the angle itself.
        return [Gate(_ROTATIONS[type(gate)], wires, [float(gate._json_dict_()["rads"])])]
    if isinstance(gate, cirq.IdentityGate | cirq.WaitGate):
        return [Gate("id", (wire,)) for wire in wires]
    if isinstance(gate, cirq.CSwapGate):
        return [Gate("cswap", wires)]
    if isinstance(gate, cirq.GlobalPhaseGate):
        return [Gate("gphase", (), [cmath.phase(complex(gate.coefficient))])]
    family = next((row for base, row in _POWERS.items() if isinstance(gate, base)), None)
    if family is None:
        return None
    fixed, rotation, shift = family
    exponent = float(gate.exponent)
    if exponent in fixed and (gate.global_shift == 0 or rotation is None):
        result, shift = Gate(fixed[exponent], wires), 0
    elif rotation is not None:
        result = Gate(rotation, wires, [_radians(exponent)])
    else:
        return None
    phase = _radians(exponent * (gate.global_shift - shift))
    return [result, Gate("gphase", (), [phase])] if phase else [result]


def _radians(half_turns: float) -> float:
    """Whole periods are dropped first, which is exact, so that a large exponent loses nothing."""
    return math.pi * math.fmod(half_turns, 4)
