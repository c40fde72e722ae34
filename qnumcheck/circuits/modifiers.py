"""The inverse, the controlled form and the powers of a list of operations."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from qnumcheck.circuits.gate import MULTI_CONTROLLED, UNITARY, Gate, Operation
from qnumcheck.circuits.limits import MAX_GATE_WIRES
from qnumcheck.circuits.numpy_simulation import matrix_of
from qnumcheck.circuits.repeat import Repeat, rewritten, tally
from qnumcheck.circuits.table import GATES
from qnumcheck.core.errors import LimitError, UsageError

# An eigenvalue this near to -1 is -1 but for rounding, and its phase is taken as +π.
_BRANCH_CUT = 1e-12
# The relative-phase Toffoli gates as one-qubit gates, each on its last wire under the others.
_RELATIVE_PHASE = {
    "rccx": (("z", (0, 2)), ("x", (0, 1, 2)), ("s", (0, 1))),
    "rc3x": (("s", (0, 1)), ("z", (0, 1, 3)), ("x", (0, 1, 2, 3)), ("s", (0, 1, 2))),
}


def inverse(operations: Sequence[Operation]) -> list[Operation]:
    """Return the operations that undo these."""
    return rewritten(operations, _inverse, reverse=True)


def controlled(
    operations: Sequence[Operation], controls: Sequence[int], values: Sequence[int] | None = None
) -> list[Operation]:
    """Return operations that act only where the controls hold ``values``, by default all 1."""
    if not controls:
        return list(operations)
    pairs = zip(controls, [1] * len(controls) if values is None else values, strict=True)
    flips = [Gate("x", (wire,)) for wire, value in pairs if not value]
    return [*flips, *rewritten(operations, lambda gate: _controlled(gate, controls)), *flips]


def power(operations: Sequence[Operation], exponent: float) -> list[Operation]:
    """Return a power. A fractional one is the principal value, computed in double precision."""
    if exponent == math.floor(exponent):
        body = inverse(operations) if exponent < 0 else list(operations)
        return body if abs(exponent) == 1 else [Repeat(body, abs(math.floor(exponent)))]
    from scipy.linalg import schur

    wires = wires_of(operations)
    if len(wires) > MAX_GATE_WIRES:
        raise LimitError(f"a fractional power is past the limit of {MAX_GATE_WIRES} wires")
    triangle, basis = schur(matrix_of(operations, wires), output="complex")
    phases = [
        math.pi if abs(value + 1) < _BRANCH_CUT else cmath.phase(value)
        for value in np.diag(triangle)
    ]
    if not wires:
        return [Gate("gphase", (), (exponent * phases[0],))]
    roots = np.exp(1j * exponent * np.array(phases))
    return [Gate.from_matrix(basis * roots @ basis.conj().T, wires)]


def split_controls(gate: Gate) -> list[tuple[tuple[int, ...], Gate]]:
    """Write a gate as uncontrolled gates, each with the wires that control it."""
    if gate.is_channel or not gate.kind.controls:
        return [((), gate)]
    if gate.name == "cu":
        return [part for half in _halves_of_cu(gate) for part in split_controls(half)]
    if gate.name in _RELATIVE_PHASE:
        parts = [(name, [gate.wires[i] for i in at]) for name, at in _RELATIVE_PHASE[gate.name]]
        return [(tuple(wires[:-1]), Gate(name, wires[-1:])) for name, wires in parts]
    controls, targets = gate.wires[: gate.kind.controls], gate.wires[gate.kind.controls :]
    return [(controls, Gate(_relatives(gate)[len(targets)], targets, gate.params))]


def wires_of(operations: Sequence[Operation]) -> tuple[int, ...]:
    """Return the wires that the operations touch, in ascending order."""
    return tuple(sorted({wire for gate in tally(operations) for wire in gate.wires}))


def renumbered(operations: Sequence[Operation], wires: Sequence[int]) -> list[Operation]:
    """Number some wires from 0, and leave out the gates that touch any other."""
    places = {wire: place for place, wire in enumerate(wires)}

    def moved(gate: Gate) -> list[Gate]:
        own = [places[wire] for wire in gate.wires if wire in places]
        return [Gate(gate.name, own, gate.params)] if len(own) == len(gate.wires) else []

    return rewritten(operations, moved)


def _inverse(gate: Gate) -> list[Gate]:
    if gate.is_channel:
        raise UsageError(f"the noise channel {gate.name} has no inverse")
    if gate.name == UNITARY:
        return [Gate.from_matrix(gate.matrix().conj().T, gate.wires)]
    if gate.kind.inverse is None:
        return [Gate(gate.name, gate.wires, [-angle for angle in gate.params])]
    prefix = "" if gate.name in GATES else MULTI_CONTROLLED
    return [Gate(prefix + name, gate.wires, p) for name, p in gate.kind.inverse(*gate.params)]


def _controlled(gate: Gate, controls: Sequence[int]) -> list[Gate]:
    if gate.name == "gphase":
        phase = Gate("p", controls[-1:], gate.params)
        return _controlled(phase, controls[:-1]) if controls[:-1] else [phase]
    if gate.name == "cu":
        return [result for part in _halves_of_cu(gate) for result in _controlled(part, controls)]
    wires = (*controls, *gate.wires)
    family = _relatives(gate)
    if len(wires) in family:
        return [Gate(family[len(wires)], wires, gate.params)]
    if gate.kind.targets in family:
        return [Gate(MULTI_CONTROLLED + family[gate.kind.targets], wires, gate.params)]
    if len(wires) > MAX_GATE_WIRES:
        raise LimitError(f"a controlled {gate.name} is past the limit of {MAX_GATE_WIRES} wires")
    matrix = np.eye(1 << len(wires), dtype=np.complex128)
    size = 1 << len(gate.wires)
    matrix[-size:, -size:] = gate.matrix()
    return [Gate.from_matrix(matrix, wires)]


def _halves_of_cu(gate: Gate) -> tuple[Gate, Gate]:
    return Gate("p", gate.wires[:1], gate.params[3:]), Gate("cu3", gate.wires, gate.params[:3])


def _relatives(gate: Gate) -> dict[int, str]:
    """Name, by their widths, the table's gates that differ from this one in controls alone."""
    block = gate.kind.block
    return {kind.wires: name for name, kind in reversed(GATES.items()) if kind.block is block}
