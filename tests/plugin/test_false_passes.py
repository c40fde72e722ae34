import json

import pytest

SUITE = """
from threading import Thread
import jax, jax.numpy as jnp, numpy as np, pytest
from hypothesis import given, settings, strategies as st
import qnumcheck as qn

MADE = []
both = pytest.mark.qnum(dtypes="complex64", targets=["cpu", "tpu"])

def is_rounded():
    step = np.float32(1 + 2**-8) * np.eye(2, dtype="float32")
    return bool(jnp.matmul(step, step)[0, 0] == 1)

@pytest.fixture(scope="session")
def shared():
    return is_rounded()

@pytest.fixture(scope="session")
def plain():
    MADE.append(1)

def test_before(shared, plain):
    assert not shared

@both
def test_fixture(shared, plain, qnum):
    assert (shared, MADE) == (qnum.target != "cpu", [1])

def test_after(shared, request):
    assert not shared and "qnum" not in request.fixturenames

@pytest.mark.qnum(targets=["cpu", "tpu"])
def test_thread(qnum):
    seen = []
    thread = Thread(target=lambda: seen.extend([is_rounded(), jax.config.jax_enable_x64]))
    thread.start(), thread.join()
    assert seen == [qnum.target != "cpu", qnum.dtype == "complex128"]

@pytest.mark.qnum(dtypes="complex128")
def test_single():
    with pytest.raises(AssertionError):
        qn.assert_accurate(lambda t: jnp.sin(t.astype("float32")), 0.3)

def test_dropped():
    used = qn.check(lambda t: 1 - jnp.cos(t), 1e-4)
    assert not used
    unused = qn.check(lambda t: 1 - jnp.cos(t), 1e-4)
    qn.check(lambda t: 1 - jnp.cos(t), 1e-4)
    qn.check(jnp.cos, 1e-4)

class TestMethods:
    @both
    @settings(max_examples=1)
    @given(scale=st.just(2.0))
    def test_given(self, scale):
        assert qn.check(lambda t: scale * t, st.just(0.5), examples=1)

@both
def test_unmodelled():
    jnp.fft.fft(2 * jnp.ones(2))
"""


@pytest.mark.slow
def test_a_marked_test_has_its_setting_everywhere_and_no_other_test_has(pytester):
    pytester.makepyfile(test_suite=SUITE)
    result = pytester.runpytest_subprocess("--qnum-report=r.json")
    result.assert_outcomes(passed=13, warnings=2)
    result.stdout.fnmatch_lines_random(
        [
            "*test_suite.py:46*never used*",
            "*test_suite.py:47*never used*",
            "*not modelled*1 test: fft*",
        ]
    )
    [unmodelled] = json.loads((pytester.path / "r.json").read_text())["unmodelled"]
    assert unmodelled["test"].endswith("test_unmodelled[complex64-tpu-v5e]")


@pytest.mark.slow
def test_a_mixed_suite_says_how_many_tests_ran_no_jax(pytester):
    pytester.makepyfile(
        """
        import jax.numpy as jnp, pytest
        @pytest.mark.parametrize("uses_jax", [True, False, True, True, False])
        def test_it(uses_jax):
            assert not uses_jax or (jnp.ones(2) + 1).all()
        """
    )
    result = pytester.runpytest_subprocess("--qnum-target=tpu")
    result.stdout.fnmatch_lines(["qnumcheck: 2 tests ran no JAX arithmetic*"])
