"""``advise`` takes its arguments, and gives its result, as every other check does."""

import jax.numpy as jnp
import numpy as np
import pytest

import qnumcheck as qn

CIRCUIT = qn.Circuit(4, [qn.Gate("rx", (0,), (0.7,))])


def test_scalars_of_numpy_and_jax_are_numbers():
    advice = qn.advise(CIRCUIT, atol=jnp.float32(0.125), max_work=np.float32(1e9))
    assert (type(advice.tolerance), advice.tolerance) == (float, 0.125)
    shots = qn.advise(CIRCUIT, shots=jnp.int32(100)).shots
    assert (type(shots), shots) == (int, 100)


@pytest.mark.parametrize("value", [True, np.True_])
def test_a_bool_is_no_tolerance(value):
    with pytest.raises(qn.UsageError, match="atol must be a finite number from 0 up"):
        qn.advise(CIRCUIT, atol=value)


def test_the_advice_has_an_error_beside_its_limit_and_tells_of_its_progress():
    steps = []
    advice = qn.advise(CIRCUIT, atol=1e-5, progress=lambda *step: steps.append(step))
    assert (advice.error, advice.limit) == (advice.best.error, 1e-5)
    assert 0 < advice.ratio == advice.best.ratio <= 1 / advice.margin
    assert advice.options[0].ratio > 1
    assert steps == [(option.name, i, 13) for i, option in enumerate(advice.options)]
