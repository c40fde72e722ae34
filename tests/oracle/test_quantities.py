import math
from functools import reduce

import cirq
import mpmath
import numpy as np
import pytest
from hypothesis import given
from numpy_simulator import FIXED

from qnumcheck import Circuit, Gate, Repeat, oracle
from qnumcheck import strategies as qst
from qnumcheck.circuits.repeat import written
from qnumcheck.circuits.table import GATES

CIRQ_CHANNELS = {
    "depolarizing": cirq.depolarize,
    "amplitude_damping": cirq.amplitude_damp,
    "phase_damping": cirq.phase_damp,
    "bit_flip": cirq.bit_flip,
    "phase_flip": cirq.phase_flip,
}
OBSERVABLE = {"ZIX": 1.5, "YYI": -0.25, "III": 3.0, "IXZ": 0.5}


def cirq_density(circuit):
    qubits = cirq.LineQubit.range(circuit.qubits)
    program = cirq.Circuit(
        (
            CIRQ_CHANNELS[gate.name](*gate.params)
            if gate.is_channel
            else cirq.MatrixGate(gate.matrix())
        ).on(*(qubits[wire] for wire in gate.wires))
        for gate in circuit.gates()
    )
    simulator = cirq.DensityMatrixSimulator(dtype=np.complex128)
    return simulator.simulate(program, qubit_order=qubits).final_density_matrix


def pauli_matrix(paulis):
    return reduce(np.kron, [FIXED["id" if letter == "I" else letter.lower()] for letter in paulis])


@given(qst.circuits(qubits=3, max_depth=25, gates=["u3", "cx", "rxx", *CIRQ_CHANNELS]))
def test_every_quantity_agrees_with_cirq(circuit):
    density = cirq_density(circuit)
    part = cirq.partial_trace(density.reshape((2,) * 6), [2, 0]).reshape(4, 4)
    matrix = sum(weight * pauli_matrix(paulis) for paulis, weight in OBSERVABLE.items())
    pairs = [
        (oracle.density_matrix(circuit), density),
        (oracle.density_matrix(circuit, [2, 0]), part),
        (oracle.probabilities(circuit, [2, 0]), part.diagonal().real),
        (oracle.expectation(circuit, OBSERVABLE), np.trace(matrix @ density).real),
        (oracle.entropy(circuit, [2, 0]), cirq.von_neumann_entropy(part, validate=False)),
        (oracle.fidelity(circuit, Circuit(3)), density[0, 0].real),
    ]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


def test_an_observable_may_be_written_in_any_form():
    circuit = Circuit(2, [Gate("ry", (0,), (0.5,))])
    forms = [
        "2*ZI - .5 XI",
        {"ZI": 2, "XI": -0.5},
        [(2, "ZI"), (-0.5, "XI")],
        [("ZI", 2), ("XI", -0.5)],
    ]
    for form in forms:
        value = float(oracle.expectation(circuit, form))
        assert value == pytest.approx(2 * math.cos(0.5) - 0.5 * math.sin(0.5), abs=1e-15)


def test_entropy_and_fidelity_keep_their_digits_near_a_pure_state():
    def flipped(probability):
        return Circuit(
            2, [Gate("bit_flip", (0,), (probability,)), Gate("h", (0,)), Gate("cx", (0, 1))]
        )

    with mpmath.workdps(70):
        p, q = mpmath.mpf(1e-20), mpmath.mpf(0.25)
        entropy = -p * mpmath.log(p, 2) - (1 - p) * mpmath.log(1 - p, 2)
        fidelity = (mpmath.sqrt(p * q) + mpmath.sqrt((1 - p) * (1 - q))) ** 2
        assert abs(oracle.entropy(flipped(1e-20), [0, 1], digits=50).to_mpmath() - entropy) < 1e-50
        found = oracle.fidelity(flipped(1e-20), flipped(0.25), digits=50)
        assert abs(found.to_mpmath() - fidelity) < 1e-50


def shift_rule(circuit, observable):
    """Differentiate by the four-term rule, which is exact for the frequencies 1/2 and 1.

    The shifts are 1 and 2, and not multiples of π/2, so that the shifted angles are exact.
    """
    gates = list(circuit.gates())
    sines = mpmath.matrix([[2 * mpmath.sin(w * s) for s in (1, 2)] for w in (0.5, 1)])
    weights = mpmath.lu_solve(sines, mpmath.matrix([0.5, 1]))

    def shifted(at, index, shift):
        params = list(gates[at].params)
        params[index] += shift
        changed = [*gates[:at], Gate(gates[at].name, gates[at].wires, params), *gates[at + 1 :]]
        return oracle.expectation(Circuit(circuit.qubits, changed), observable).to_mpmath()

    return [
        sum(
            weight * (shifted(at, index, shift) - shifted(at, index, -shift))
            for at, use in enumerate(gates)
            if use is gate
            for weight, shift in zip(weights, (1, 2), strict=True)
        )
        for gate, _ in written(circuit.operations)
        for index in range(len(gate.angles))
    ]


def assert_gradient(circuit, observable):
    with mpmath.workdps(40):
        expected = shift_rule(circuit, observable)
        found = oracle.gradient(circuit, observable).to_mpmath()
        assert mpmath.norm([a - b for a, b in zip(found, expected, strict=True)]) < 1e-22


@pytest.mark.parametrize("name", [name for name, kind in GATES.items() if kind.scales])
def test_each_gates_gradient_obeys_the_shift_rule(name):
    angles = (0.375, -1.25, 2.5, 1e6)[: len(GATES[name].scales)]
    spread = [
        Gate("h", (0,)),
        Gate("t", (0,)),
        Gate("sx", (2,)),
        Gate("ch", (0, 2)),
        Gate("h", (1,)),
    ]
    gate = Gate(name, (2, 0)[: GATES[name].wires], angles)
    assert_gradient(Circuit(3, [*spread, gate, Gate("ch", (2, 0))]), OBSERVABLE)


@pytest.mark.parametrize("noise", [[], [Gate("amplitude_damping", (0,), (0.25,))]])
@pytest.mark.parametrize("qubits", [3, 5])
def test_a_repeated_angle_counts_once(qubits, noise):
    inner = Repeat([Gate("rx", (0,), (0.5,)), *noise, Gate("cry", (0, 2), (1.25,))], 2)
    line = [Gate("cx", (wire, wire + 1)) for wire in range(qubits - 1)]
    outer = Repeat([Gate("u2", (1,), (0.75, -2.0)), inner, *line], 3)
    circuit = Circuit(
        qubits, [outer, Repeat([Gate("rz", (0,), (1.0,))], 0), Gate("ry", (2,), (0.25,))]
    )
    assert_gradient(circuit, {paulis.ljust(qubits, "Z"): w for paulis, w in OBSERVABLE.items()})


def test_the_gradient_of_a_very_long_repeat_keeps_its_digits():
    circuit = Circuit(1, [Repeat([Gate("ry", (0,), (0.3,))], 10**8)])
    with mpmath.workdps(50):
        (slope,) = oracle.gradient(circuit, "Z").to_mpmath()
        assert abs(slope + 10**8 * mpmath.sin(10**8 * mpmath.mpf(0.3))) < 1e-25 * 10**8
