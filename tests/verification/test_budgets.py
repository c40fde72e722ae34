import math

import numpy as np
import numpy_simulator as honest
import pytest

import qnumcheck as qn
from qnumcheck import Circuit, Gate, Repeat

U = 2.0**-24
BELL = Circuit(2, [Gate("h", (0,)), Gate("cx", (0, 1))])
BELL_STATE = np.array([1, 0, 0, 1]) / np.sqrt(2)
QUANTITIES = {
    "state": {},
    "probabilities": {},
    "expectation": {"observable": {"ZZ": 2.0, "XI": -1.0}},
    "gradient": {"observable": "ZZ"},
    "density_matrix": {"wires": [1]},
    "entropy": {"wires": [0]},
}


def rotations(angle, times):
    return Circuit(1, [Repeat([Gate("rx", (0,), (angle,))], times)])


def test_a_budget_is_the_documented_sum_over_the_gates():
    per_gate = math.sqrt(2) * (2 + math.sqrt(5)) + 2 + 0.3
    assert qn.budget(rotations(0.3, 1000), "complex64") == pytest.approx((1 + 1000 * per_gate) * U)
    assert qn.budget(BELL, np.complex128) == qn.budget(BELL, "complex64") * 2.0**-29
    assert qn.budget(BELL, "complex64", target="tpu") > qn.budget(BELL, "complex64")
    with qn.emulate("tpu"):
        assert qn.budget(BELL, "complex64") == qn.budget(BELL, "complex64", target="tpu-v5e")


def test_the_budget_is_not_slack():
    circuits = [rotations(angle, 1000) for angle in np.linspace(0.1, math.pi, 20)]
    result = qn.verify(honest.run, circuits, dtype="complex64")
    assert result.ok
    assert result.worst.ratio > 1 / 30


@pytest.mark.parametrize("quantity", QUANTITIES)
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_assert_matches_draws_the_line_at_the_budget(quantity, dtype):
    circuit = Circuit(2, [*BELL.operations, Gate("ry", (1,), (0.4,))])
    exact = np.asarray(getattr(qn.oracle, quantity)(circuit, **QUANTITIES[quantity]))
    options = {"quantity": quantity, **QUANTITIES[quantity]}
    step = np.zeros(exact.shape)
    step.flat[0] = qn.budget(circuit, dtype, **options)
    assert qn.assert_matches(exact + 0.8 * step, circuit, dtype=dtype, **options)
    with pytest.raises(AssertionError, match="times the budget"):
        qn.assert_matches(exact + 1.2 * step, circuit, dtype=dtype, **options)


def test_the_entropys_budget_covers_its_steep_rise_from_a_pure_state():
    circuit = Circuit(2, [Repeat([Gate("x", (0,))], 100)])
    shift = qn.budget(circuit, "complex64", quantity="density_matrix", wires=[0]) / 2
    rise = -shift * math.log2(shift) - (1 - shift) * math.log2(1 - shift)
    assert 10 * shift < rise < qn.budget(circuit, "complex64", quantity="entropy", wires=[0])


def test_a_failed_assertion_shows_both_sides_and_the_cause():
    with pytest.raises(AssertionError) as caught:
        qn.assert_matches(BELL_STATE.astype(np.complex64).astype(complex), BELL)
    for part in ("at [0]: got 0.70710676", "exact 0.7071067811865476", "single-precision"):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("value", "circuit", "message"),
    [
        (BELL_STATE * np.nan, BELL, "NaN"),
        (BELL_STATE[:, None], BELL, "shape"),
        (BELL_STATE * 1e300, BELL, "times the budget"),
        (-BELL_STATE, BELL, "global phase"),
        (BELL_STATE.astype(np.float16), BELL, "complex64"),
        (np.complex64([1, 0]), rotations(0.0, 10**6), "inconclusive"),
    ],
)
def test_nothing_passes_by_default(value, circuit, message):
    with pytest.raises(AssertionError, match=message):
        qn.assert_matches(value, circuit)


def test_atol_finer_than_double_precision_is_really_checked():
    with pytest.raises(AssertionError):
        qn.assert_matches(np.asarray(qn.oracle.state(BELL)), BELL, atol=1e-20)
