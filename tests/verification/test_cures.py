import jax
import jax.numpy as jnp
import pytest

import qnumcheck as qn

CIRCUIT = qn.Circuit(2, [qn.Gate("ry", (0,), (1.0,))])
with jax.enable_x64(False):
    EARLY = {"ry": jnp.asarray(CIRCUIT.operations[0].matrix())}


def simulator(precision=None, finish=lambda state: state):
    def simulate(circuit, dtype):
        start = jnp.zeros((2, 2), dtype).at[0, 0].set(1)
        return finish(jnp.matmul(circuit.operations[0].matrix(dtype), start, precision=precision))

    return simulate


@pytest.mark.parametrize(
    ("simulate", "hazard", "words"),
    [
        (simulator(), "matmul-precision-default", "tried: with --precision highest it passes"),
        (simulator("default"), "matmul-precision-pinned", "ignores the global setting"),
        (
            simulator(None, lambda x: jnp.tanh(jnp.atanh(x.real)) + 0j),
            "approximate-function",
            "tanh",
        ),
    ],
)
def test_verify_advises_highest_only_if_that_was_enough(simulate, hazard, words):
    result = qn.verify(simulate, CIRCUIT, target="tpu")
    assert [cause.hazard for cause in result.causes] == [hazard]
    assert words in str(result)
    assert ("jax.config.update" in str(result)) == (hazard == "matmul-precision-default")


def test_constants_from_before_x64_are_named():
    def simulate(circuit, dtype):
        return EARLY["ry"] @ jnp.zeros((2, 2), dtype).at[0, 0].set(1)

    [cause] = qn.verify(simulate, CIRCUIT, dtype="complex128").causes
    assert cause.cause.endswith(f"before x64 was switched on: {__name__}.EARLY")


def test_verify_names_what_was_not_modelled_though_it_passes():
    simulate = simulator("highest", lambda x: jnp.fft.ifft(jnp.fft.fft(x)))
    result = qn.verify(simulate, CIRCUIT, target="tpu")
    assert result.ok
    assert "fft (Fourier transform)" in str(result)


@pytest.mark.parametrize(
    ("precision", "words"), [(None, "it is accurate."), ("default", "that cure is not enough")]
)
def test_check_tries_highest(precision, words):
    gate = CIRCUIT.operations[0].matrix("complex64")
    diagnosis = qn.check(lambda a: jnp.matmul(a @ a, a, precision=precision), gate, target="tpu")
    assert words in str(diagnosis)
