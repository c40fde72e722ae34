import jax.numpy as jnp
import pytest
from hypothesis import given, settings
from simulator import GATES, apply, matrix, simulate

import qnumcheck as qn
from qnumcheck import strategies as qst

CIRCUITS = qst.circuits(qubits=3, gates=GATES, max_depth=50)


def test_the_simulator_is_as_accurate_as_complex64_promises():
    assert qn.verify(simulate, CIRCUITS, seed=0)


@pytest.mark.qnum(dtypes=["complex64", "complex128"])
@settings(max_examples=25, derandomize=True)
@given(circuit=CIRCUITS)
def test_states_match_in_each_dtype(circuit, qnum):
    qn.assert_matches(simulate(circuit, qnum.dtype), circuit)


def test_a_loss_keeps_its_digits():
    def loss(angle):
        state = apply(jnp.full((2, 2), 0.5), matrix("ry", angle), (0,))
        return jnp.sum(state[1] ** 2)

    qn.assert_accurate(loss, 0.7)
