"""Answers for circuits that are too wide to hold whole."""

import math
import random

import mpmath
import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck import Circuit, Gate, Repeat, oracle
from qnumcheck.circuits.table import GATES
from qnumcheck.oracle import classical, groups
from qnumcheck.oracle.dense import DenseState
from qnumcheck.oracle.matrix_product import MatrixProductState
from qnumcheck.oracle.sparse import SparseState


@pytest.fixture(autouse=True)
def _enough_digits():
    with mpmath.workdps(60):
        yield


def gap(first, second):
    a, b = (np.ravel(x.to_mpmath() if hasattr(x, "to_mpmath") else x) for x in (first, second))
    return mpmath.norm([x - y for x, y in zip(a, b, strict=True)])


def random_gates(seed, qubits, count, names=tuple(GATES)):
    rng = random.Random(seed)
    return [
        Gate(
            name,
            rng.sample(range(qubits), GATES[name].wires),
            [rng.uniform(-3, 3) for _ in GATES[name].scales],
        )
        for name in rng.choices(names, k=count)
    ]


def ghz(qubits):
    return Circuit(qubits, [Gate("h", (0,)), *(Gate("cx", (w, w + 1)) for w in range(qubits - 1))])


def brickwork(qubits, layers):
    rng, gates = random.Random(0), []
    for layer in range(layers):
        gates += [Gate("ry", (wire,), (rng.uniform(0, 3),)) for wire in range(qubits)]
        gates += [Gate("cx", (wire, wire + 1)) for wire in range(layer % 2, qubits - 1, 2)]
    return Circuit(qubits, [*gates, *(Gate("h", (wire,)) for wire in range(qubits))])


def string(qubits, letters):
    return "".join(letters.get(wire, "I") for wire in range(qubits))


@pytest.mark.parametrize("form", [SparseState, MatrixProductState])
def test_a_compact_form_agrees_with_the_whole_state(form):
    # The weak gates leave singular values of 1e-9, 1e-18 and 1e-27, which must not be cut.
    weak = [Gate("rxx", (wire, 6 - wire), (1e-9,)) for wire in range(3)]
    spread = [Gate("ry", (wire,), (1.0 + wire,)) for wire in range(7)]
    circuit = Circuit(7, [*spread, *weak, *random_gates(1, 7, 14), Gate("gphase", (), (0.3,))])
    compact, whole = form(circuit, 110), DenseState(circuit, 120)
    bits = classical.unpacked(range(128), 7)
    assert gap(compact.amplitudes(bits), whole.amplitudes(bits)) < 2**-110
    assert np.allclose(compact.rounded(bits), whole.rounded(bits), rtol=0, atol=1e-15)
    assert gap(compact.reduced((5, 0, 3)), whole.reduced((5, 0, 3))) < 2**-105
    for paulis in ("IXIYZII", "YYYIIIX", "IIIIIII"):
        assert abs(compact.expectation(paulis) - whole.expectation(paulis)) < 2**-105
    ours, theirs = (
        np.linalg.eigvalsh(state.with_spectrum_of((1, 4)).to_numpy())[-2:]
        for state in (compact, whole)
    )
    assert np.allclose(ours, theirs, rtol=0, atol=1e-14)


@pytest.mark.parametrize("seed", range(8))
def test_taking_a_circuit_apart_changes_no_answer(seed, monkeypatch):
    names = [name for name in GATES if GATES[name].wires < 5] + ["x", "h", "ry"] * 5
    gates = random_gates(seed, 7, 22, names)
    circuit = Circuit(
        8, [*gates[:14], Repeat([gates[14], Repeat(gates[15:17], 2)], 3), *gates[17:]]
    )
    noisy = Circuit(5, [*random_gates(seed, 5, 5, ["ry", "cx"]), Gate("bit_flip", (1,), (0.1,))])
    observable = "0.5*ZIIIIIXI - IYZIIIIZ + 2*IIIIIIII"

    def answers():
        return [
            oracle.state(circuit),
            oracle.amplitudes(circuit, range(256)),
            oracle.probabilities(circuit, [7, 2, 4]),
            oracle.density_matrix(circuit, [5, 0]),
            oracle.entropy(circuit, [1, 3]),
            oracle.expectation(circuit, observable),
            oracle.gradient(circuit, observable),
            oracle.density_matrix(noisy, [3, 1]),
            oracle.gradient(noisy, "IZIZI"),
        ]

    whole = answers()
    monkeypatch.setattr(groups, "FEW_WIRES", 0)
    for first, second in zip(whole, answers(), strict=True):
        assert gap(first, second) < 1e-24


def test_a_ghz_state_of_a_thousand_qubits():
    circuit, half = ghz(1000), mpmath.sqrt(0.5)
    assert gap(oracle.amplitudes(circuit, [0, 2**500, 2**1000 - 1]), [half, 0, half]) < 1e-25
    assert list(oracle.amplitudes(circuit, [1])) == [0]
    assert gap(oracle.probabilities(circuit, [999, 3]), [0.5, 0, 0, 0.5]) < 1e-25
    assert gap(oracle.expectation(circuit, "YY" + "X" * 998), -1) < 1e-25
    assert gap(oracle.entropy(circuit, range(500)), 1) < 1e-25
    assert gap(oracle.fidelity(circuit, Circuit(1000, [Gate("u2", (0,), (0, 0))])), 0.25) < 1e-25


def test_a_fourier_transform_of_a_basis_state():
    qubits, number, index = 40, 0x9A3F1C77D1, 0x51D2E00B63
    gates = [Gate("x", (wire,)) for wire in range(qubits) if number >> qubits - 1 - wire & 1]
    for wire in range(qubits):
        gates.append(Gate("h", (wire,)))
        gates += [
            Gate("cp", (wire, w), (math.pi / 2 ** (w - wire),)) for w in range(wire + 1, qubits)
        ]
    gates += [Gate("swap", (wire, qubits - 1 - wire)) for wire in range(qubits // 2)]
    (amplitude,) = oracle.amplitudes(Circuit(qubits, gates), [index])
    turn = np.exp(2j * np.pi * (number * index % 2**qubits) / 2**qubits)
    assert abs(amplitude * 2**20 - turn) < 1e-13


def test_a_tiny_amplitude_has_digits_of_its_own():
    circuit = Circuit(2000, [Gate("ry", (wire,), (0.1,)) for wire in range(200)])
    (amplitude,) = oracle.amplitudes(circuit, [2**2000 - 2**1800]).to_mpmath()
    assert abs(amplitude / mpmath.sin(mpmath.mpf(0.1) / 2) ** 200 - 1) < 1e-25


def test_a_cluster_state_between_hadamards_is_a_matrix_product():
    qubits = 30
    hadamards = [Gate("h", (wire,)) for wire in range(qubits)]
    line = [wire * 7 % qubits for wire in range(qubits)]
    links = [Gate("cz", line[place : place + 2]) for place in range(qubits - 1)]
    circuit = Circuit(qubits, [*hadamards, *links, *hadamards])
    # Summing (-1)^(x₁x₂ + x₂x₃ + …) over all bits gives 2^(n/2) for an even n.
    assert gap(oracle.amplitudes(circuit, [0]), mpmath.mpf(2) ** -15) < 1e-30
    assert gap(oracle.entropy(circuit, line[10:25]), 2) < 1e-24


def test_a_local_observable_needs_only_its_light_cone():
    layer = [Gate("rxx", (w, w + 1), (0.2,)) for start in (0, 1) for w in range(start, 199, 2)]
    circuit = Circuit(200, [Repeat(layer, 2)])
    observable = {string(200, {wire: "Z"}): 1 for wire in (50, 150)}
    # The gates commute, and each of a wire's two neighbours turns it by 0.4 in all.
    angle = 2 * mpmath.mpf(0.2)
    assert gap(oracle.expectation(circuit, observable), 2 * mpmath.cos(angle) ** 2) < 1e-24
    slope = -2 * mpmath.sin(angle) * mpmath.cos(angle)
    expected = [slope if {50, 150} & {*gate.wires} else 0 for gate in layer]
    assert gap(oracle.gradient(circuit, observable), expected) < 1e-24


def test_noise_on_a_wide_circuit():
    flips = [Gate("bit_flip", (wire,), (0.25,)) for wire in range(60)]
    assert float(oracle.expectation(Circuit(60, flips), "Z" * 60)) == 0.5**60


def test_a_matrix_that_is_not_quite_unitary_is_not_left_out():
    circuit = Circuit(50, [Gate.from_matrix(np.eye(2) * (1 + 2.0**-20), (7,))])
    assert oracle.probabilities(circuit, [0])[0] == (1 + 2.0**-20) ** 2


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: oracle.amplitudes(brickwork(30, 40), [0]), "30 wires.*light cone.*qubits=30"),
        (lambda: oracle.state(ghz(25)), "limit of 24 qubits.*amplitudes"),
        (lambda: oracle.probabilities(ghz(5000)), "5,000 qubits.*a few wires"),
        (lambda: oracle.gradient(ghz(40), "Z" * 40), "no gradient"),
        (lambda: oracle.amplitudes(ghz(3), [0, 8]), r"index 8 \(indices\[1\]\).*2\*\*3 - 1"),
        (lambda: oracle.amplitudes(ghz(3), [-1]), "index -1 "),
        (lambda: oracle.amplitudes(ghz(3), [10**5000]), "index of 16,610 bits"),
        (lambda: oracle.amplitudes(ghz(3), [1.0]), r"indices\[0\] must be a whole number"),
        (lambda: oracle.amplitudes(ghz(3), "101"), "whole number"),
        (lambda: oracle.amplitudes(ghz(3), []), "at least one"),
        (lambda: oracle.amplitudes(ghz(3), None), "needs indices"),
        (lambda: oracle.amplitudes(ghz(99), range(2**99)), "limit of 100,000"),
    ],
)
def test_what_has_no_cheap_answer_is_refused_with_what_to_ask(ask, message):
    with pytest.raises(qn.Error, match=message):
        ask()
