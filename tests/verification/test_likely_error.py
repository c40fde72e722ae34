import math

import numpy as np
import numpy_simulator as honest
import pytest

import qnumcheck as qn
from qnumcheck import Circuit, Gate, Repeat

RANDOM = np.random.default_rng(0)
VARIED = Circuit(3, [Gate("u3", (i % 3,), RANDOM.uniform(0.3, 3, 3)) for i in range(600)])


def test_an_error_within_the_budget_but_far_beyond_the_likely_is_inconclusive():
    state = honest.run(VARIED).ravel()
    assert qn.assert_matches(state, VARIED)
    state[0] += qn.budget(VARIED, "complex64") / 10
    with pytest.raises(AssertionError, match=r"^inconclusive.*is likely to give"):
        qn.assert_matches(state, VARIED)
    assert qn.assert_matches(state, VARIED, atol=1e-3)


def test_half_precision_shows_in_the_bits_where_repeats_excuse_its_error():
    circuit = Circuit(3, [*VARIED.operations[:3], Repeat([Gate("h", (0,))], 3000)])
    parts = np.asarray(qn.oracle.state(circuit)).view(float)
    assert qn.assert_matches(parts.astype("f4").view("c8"), circuit)
    with pytest.raises(AssertionError, match=r"^inconclusive.*bits of float16"):
        qn.assert_matches(parts.astype("f2").astype("f4").view("c8"), circuit)


@pytest.mark.parametrize(
    "gates",
    [
        [Gate("h", (0,))] * 2000,
        [Gate("t", (0,))] * 2000,
        [Gate("rx", (0,), (64.0 + 2**-18 * 0.99,))] * 500,
        [Gate("rz", (0,), (t,)) for t in RANDOM.uniform(4.0e-4, 4.8e-4, 1000)],
        [Gate("rx", (0,), (t,)) for t in RANDOM.uniform(0, 5e-8, 1000)],
    ],
    ids=["h", "t", "a badly stored angle", "cosines that round to 1", "absorbed angles"],
)
def test_honest_errors_that_add_up_are_not_doubted(gates):
    circuit = Circuit(1, [Gate("u3", (0,), (1.0, 0.7, 0.0)), *gates])
    assert qn.assert_matches(honest.run(circuit), circuit)


@pytest.mark.parametrize(("quantity", "qubits"), [("probabilities", 12), ("density_matrix", 6)])
def test_an_error_spread_thin_is_seen_whole(quantity, qubits):
    circuit, size = Circuit(qubits, [Gate("h", (wire,)) for wire in range(qubits)]), 2**qubits
    right = np.full((size,) * (1 + (quantity == "density_matrix")), 1 / size)
    spread = right if right.ndim == 1 else np.eye(size) / size
    result = qn.verify(lambda circuit: right + 0.01 * spread, circuit, quantity=quantity)
    assert (result.status, math.isclose(result.error, 0.01)) == ("failed", True)
    assert qn.assert_matches(right.astype("f4"), circuit, quantity=quantity)
