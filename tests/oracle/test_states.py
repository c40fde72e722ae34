import mpmath
import numpy as np
import plain_mpmath
import pytest
from hypothesis import given

import qnumcheck as qn
from qnumcheck import Circuit, Gate, Repeat, oracle
from qnumcheck import strategies as qst
from qnumcheck.strategies.choices import Seeded
from qnumcheck.strategies.family import Family
from qnumcheck.strategies.gate_sets import DEFAULT_GATES


def distance(exact, expected):
    return mpmath.norm([a - b for a, b in zip(exact.to_mpmath(), expected, strict=True)])


def random_gates(qubits, count):
    gates, seeded = (
        Family((qubits,), DEFAULT_GATES, None, (), None).gate_set(qubits),
        Seeded(qubits),
    )
    spread = [gates.choose(seeded, "u3", [wire]) for wire in range(qubits)]
    return spread + [gates.choose(seeded) for _ in range(count)]


@given(qst.circuits(max_depth=300))
def test_states_agree_with_a_plain_mpmath_loop(circuit):
    with mpmath.workdps(45):
        assert distance(oracle.state(circuit), plain_mpmath.state(circuit)) < 1e-25


@pytest.mark.slow
@pytest.mark.parametrize(("qubits", "count", "digits"), [(10, 60, 25), (14, 3, 25), (9, 25, 300)])
def test_large_states_agree_with_a_plain_mpmath_loop(qubits, count, digits):
    circuit = Circuit(qubits, [*random_gates(qubits, count), Gate("gphase", (), (0.3,))])
    with mpmath.workdps(digits + 10):
        error = distance(oracle.state(circuit, digits=digits), plain_mpmath.state(circuit))
        assert error < mpmath.mpf(10) ** -digits


@pytest.mark.parametrize(("qubits", "times"), [(3, 7), (6, 2), (6, 300), (9, 3)])
def test_a_repeat_is_its_body_written_out(qubits, times):
    body = random_gates(qubits, 4)
    circuit = Circuit(qubits, [Repeat([body[0], Repeat(body[1:], 2), Repeat(body, 0)], times)])
    spelt_out = oracle.state(Circuit(qubits, circuit.gates()))
    with mpmath.workdps(40):
        assert distance(oracle.state(circuit), spelt_out.to_mpmath()) < 1e-25


@pytest.mark.parametrize("digits", [1, 25, 2000])
@pytest.mark.parametrize(
    ("angle", "times"), [(0.3, 10**8), (1e300, 1), (-1e15, 99_999), (1e-12, 3)]
)
def test_depth_and_huge_angles_cost_no_digits(angle, times, digits):
    circuit = Circuit(1, [Repeat([Gate("rx", (0,), (angle,))], times)])
    state = oracle.state(circuit, digits=digits)
    with mpmath.workdps(digits + 400):
        half = mpmath.mpf(angle) * times / 2
        assert (
            distance(state, [mpmath.cos(half), -1j * mpmath.sin(half)]) < mpmath.mpf(10) ** -digits
        )


def test_repeats_nest_up_to_their_limit():
    gate = nested = Gate("ry", (0,), (1.0,))
    for _ in range(100):
        nested = Repeat([nested], 1)
    assert list(oracle.gradient(Circuit(1, [nested]), "Z")) == list(
        oracle.gradient(Circuit(1, [gate]), "Z")
    )
    with pytest.raises(qn.LimitError, match="100 levels"):
        Repeat([nested], 1)


def test_a_tiny_angle_does_not_vanish():
    circuit = Circuit(1, [Gate("ry", (0,), (1e-150,))])
    assert oracle.state(circuit)[1] == 5e-151
    assert oracle.probabilities(circuit)[1] == pytest.approx(2.5e-301, rel=1e-15, abs=0)


def test_mpmaths_own_precision_is_neither_used_nor_changed():
    circuit = Circuit(1, [Gate("ry", (0,), (1.0,))])
    with mpmath.workprec(10):
        value = oracle.expectation(circuit, "Z", digits=50).to_mpmath()
        assert mpmath.mp.prec == 10
    with mpmath.workdps(60):
        assert abs(value - mpmath.cos(1)) < 1e-50


def test_wire_0_is_the_most_significant_bit():
    circuit = Circuit(2, [Gate("x", (0,))])
    assert list(oracle.probabilities(circuit)) == [0, 0, 1, 0]
    assert list(oracle.probabilities(circuit, wires=[1, 0])) == [0, 1, 0, 0]
    assert [float(oracle.expectation(circuit, paulis)) for paulis in ("ZI", "IZ")] == [-1, 1]


def test_an_error_is_taken_before_the_answer_is_rounded():
    state = oracle.state(Circuit(1, [Gate("h", (0,))]))
    with mpmath.workdps(40):
        expected = float(mpmath.mpf(0.5**0.5) - mpmath.sqrt(0.5))
    assert state.error_of(np.asarray(state))[0] == pytest.approx(expected, rel=1e-9, abs=0)


def test_a_state_too_large_for_its_digits_is_refused():
    with pytest.raises(qn.LimitError, match="4 GB"):
        oracle.state(Circuit(24), digits=1000)


def test_the_work_limit_is_refused_first_and_can_be_raised():
    circuit = Circuit(12, [Repeat([Gate("x", (0,))], 10**7 + 1)])
    with pytest.raises(qn.LimitError, match="max_work"):
        oracle.state(circuit)
    assert oracle.state(circuit, max_work=1e11)[2**11] == 1


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: oracle.state(Circuit(1), digits=0), "digits"),
        (lambda: oracle.state(Circuit(1, [Gate("bit_flip", (0,), (0.1,))])), "no state vector"),
        (lambda: oracle.expectation(Circuit(2), "Z"), "each of 2 qubits"),
        (lambda: oracle.expectation(Circuit(1), "Q"), "cannot read 'Q'"),
        (lambda: oracle.expectation(Circuit(1), {"Z": 1j}), "real weights"),
        (lambda: oracle.entropy(Circuit(2), [2]), "outside"),
        (lambda: oracle.entropy(Circuit(2), [0, 0]), "distinct"),
        (lambda: oracle.density_matrix(Circuit(13)), "limit of 12 qubits"),
        (lambda: oracle.entropy(Circuit(16, random_gates(16, 99)), range(8)), "limit of 7 qubits"),
        (lambda: oracle.fidelity(Circuit(1), Circuit(2)), "equal widths"),
    ],
)
def test_bad_input_is_named(ask, message):
    with pytest.raises(qn.Error, match=message):
        ask()
