"""The estimate may accuse and never acquits."""

import math
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.accuracy import rounding_modes
from qnumcheck.accuracy.replay import limits

pytestmark = pytest.mark.skipif(not rounding_modes.DIRECTED, reason="an unknown processor")


def unseen(function, dtype=None):
    """Hide a function from the record. With a dtype, a wider one is no witness either."""

    def hidden(x):
        plain = np.frombuffer(x.tobytes(), x.dtype)
        return function(plain if dtype is None else plain.astype(dtype))

    return hidden


def rounds_to_nearest():
    one, tiny = 1.0, 2.0**-60
    return one + tiny == one - tiny


def moments(x):
    return (x * x).mean() - x.mean() ** 2


@pytest.mark.parametrize("fixed", [None, np.float64])
def test_cancellation_is_accused_with_about_its_error(fixed):
    samples = 1e5 + np.array([0.1, 0.4, 0.3])
    diagnosis = qn.check(unseen(moments, fixed), samples)
    assert (diagnosis.verdict, diagnosis.estimated) == ("unstable", True)
    assert 0.1 < diagnosis.error / abs(moments(samples) - np.var(samples)) < 30
    assert rounds_to_nearest()


def test_the_report_says_estimate_and_claims_no_exact_value():
    diagnosis = qn.check(unseen(np.sqrt), np.array([0.3]))
    assert (diagnosis.verdict, diagnosis.stable) == ("unchecked", False)
    assert 0 < diagnosis.error < 1e-15
    assert np.isnan(diagnosis.worst.exact).all()
    assert "is an estimate" in str(diagnosis)
    assert "not known" in next(x for x in str(diagnosis).splitlines() if "result[0]" in x)


def many_turns(t):
    state, turn = np.complex64(1), np.exp(1j * t[0])
    for _ in range(2000):
        state = state * turn / abs(turn)
    return state


BLAMELESS = {
    "a large phase": (lambda t: np.sin(np.float32(1e5) * t), [0.3]),
    "a huge phase": (lambda t: np.sin(np.float32(1e9) * t), [0.3]),
    "close arguments": (lambda x: np.float32(1.1) * x[0] - np.float32(1.1) * x[1], [1.00001, 1]),
    "a zero": (lambda t: np.cos(t) ** 2 + np.sin(t) ** 2 - 1, [0.3, 0.8]),
    "fresh draws": (lambda x: x + np.random.default_rng().normal(size=1), [0.3]),
    "one shot": (lambda x: x * random.SystemRandom().choice([1, 2]), [0.3]),
}


@pytest.mark.parametrize("fixed", [None, np.float32])
@pytest.mark.parametrize("name", BLAMELESS)
def test_what_is_no_fault_of_the_code_is_not_accused(name, fixed):
    function, argument = BLAMELESS[name]
    diagnosis = qn.check(unseen(function, fixed), np.float32(argument))
    assert (diagnosis.verdict, diagnosis.estimated) == ("unchecked", True)


def test_the_drift_of_directed_rounding_is_not_accused():
    assert qn.check(unseen(many_turns, np.float32), np.float32([0.01])).verdict == "unchecked"


def test_nan_is_accused():
    assert qn.check(unseen(lambda x: np.sqrt(-x)), np.array([0.3])).verdict == "non-finite"


def test_a_callback_is_accused_by_a_wider_dtype():
    diagnosis = qn.check(lambda t: jax.pure_callback(lambda x: 1 - np.cos(x), t, t), 1e-4)
    assert (diagnosis.framework, diagnosis.verdict) == ("jax", "unstable")
    assert diagnosis.error == pytest.approx(5e-9, rel=1e-3)
    assert "pure_callback" in diagnosis.blame[0].cause


WEIGHTS = np.array([0.1, 0.2, 0.3])


class Library:
    weights = np.array([0.1, 0.2, 0.3])


def versines(weights, t):
    return 1 - jnp.cos(jax.pure_callback(np.sin, t, t) * weights)


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit], ids=["eager", "jitted"])
def test_a_numpy_constant_is_widened_too(transform, capfd):
    function, weights = transform(lambda t: versines(WEIGHTS, t)), WEIGHTS
    diagnosis = qn.check(function, 0.003)
    true = 2 * np.sin(np.sin(0.003) * WEIGHTS / 2) ** 2
    assert diagnosis.verdict == "unstable"
    assert diagnosis.error == pytest.approx(abs(diagnosis.worst.value - true).max(), rel=1e-3)
    assert WEIGHTS is weights
    assert function(jnp.float32(0.003)).dtype == np.float32
    assert "Mismatch" not in capfd.readouterr().err


def test_a_numpy_constant_out_of_reach_logs_nothing(capfd):
    assert qn.check(lambda t: versines(Library.weights, t), 0.003).estimated
    assert "Mismatch" not in capfd.readouterr().err


def test_jaxs_other_draws_in_a_wider_dtype_are_not_accused():
    def noisy(t):
        return jax.pure_callback(np.sin, t, t) + jax.random.uniform(jax.random.key(0))

    assert qn.check(noisy, 0.3).verdict == "unchecked"


def test_a_program_past_the_limits_is_estimated(monkeypatch):
    monkeypatch.setattr(limits, "ENTRIES", 3)
    angles = np.full(4, 1e-4, np.float32)
    for library in (np, jnp):
        diagnosis = qn.check(lambda t: 1 - library.cos(t), angles)  # noqa: B023
        assert (diagnosis.verdict, diagnosis.estimated) == ("unstable", True)
        assert "past the limit" in str(diagnosis)


def test_a_loop_past_the_limit_is_estimated():
    diagnosis = qn.check(lambda x: jax.lax.fori_loop(0, 4_000_000, lambda _, v: v + x, 0.0), 0.1)
    assert (diagnosis.verdict, diagnosis.estimated) == ("unstable", True)
    assert diagnosis.error == pytest.approx(abs(diagnosis.worst.value - 400_000), rel=1e-3)


@pytest.mark.slow
def test_torch_is_estimated_too():
    torch = pytest.importorskip("torch", reason="torch is not installed: see docs/torch.md")
    angle = torch.tensor([1e-4])
    diagnosis = qn.check(lambda t: 1 - torch.from_numpy(np.cos(t.numpy())), angle)
    assert (diagnosis.framework, diagnosis.verdict) == ("torch", "unstable")
    assert (diagnosis.estimated, diagnosis.error) == (True, pytest.approx(5e-9, rel=1e-3))


@pytest.mark.parametrize("mode", rounding_modes.DIRECTED)
def test_the_mode_is_restored_after_an_exception(mode):
    assert not rounding_modes.rounding(mode, rounds_to_nearest, 10)
    with pytest.raises(ValueError, match=r"domain|nonnegative"):
        rounding_modes.rounding(mode, lambda: math.sqrt(-1), 10)
    assert rounds_to_nearest()


def test_a_loop_that_ends_only_when_rounding_to_nearest_is_stopped():
    def wait():
        while not rounds_to_nearest():
            pass

    with pytest.raises(TimeoutError):
        rounding_modes.rounding(rounding_modes.DIRECTED[0], wait, 0.05)
    assert rounds_to_nearest()


def test_the_first_line_names_the_framework_and_owns_to_an_estimate():
    report = str(qn.check(lambda x: np.array([float(repr(float(x[0])))]) * 2, np.array([0.3])))
    assert "(numpy, estimated):" in report.splitlines()[0]
