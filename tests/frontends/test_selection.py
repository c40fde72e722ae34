"""Which framework a call is judged in."""

import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.frontends import selection

V = np.array([0.2, 0.7])


def square(x):
    return x * x


@pytest.mark.parametrize(
    ("function", "argument", "options", "framework", "dtype"),
    [
        (square, V, {}, "numpy", "float64"),
        (square, np.float32(0.3), {}, "numpy", "float32"),
        (square, jnp.ones(2), {}, "jax", "float32"),
        (square, 0.3, {}, "jax", "float32"),
        (square, 0.3, {"framework": "numpy"}, "numpy", "float64"),
        (square, V, {"framework": "jax"}, "jax", "float32"),
        (square, V, {"target": "cpu"}, "jax", "float32"),
        (square, V, {"result": np.float32(V) ** 2}, "jax", "float32"),
        (jnp.sin, V, {}, "jax", "float32"),
        (lambda x: x.at[0].mul(2), V, {}, "jax", "float32"),
        (np.sin, 0.3, {}, "numpy", "float64"),
        (lambda x: x / 3 if x > 0 else x, 0.3, {}, "numpy", "float64"),
        (lambda n: np.full(n, 0.1).sum(), 5, {}, "numpy", "float64"),
    ],
)
def test_the_framework_of_a_call(function, argument, options, framework, dtype):
    diagnosis = qn.check(function, argument, **options)
    assert (diagnosis.ok, diagnosis.framework, diagnosis.dtype) == (True, framework, dtype)


def test_code_that_does_not_use_jax_is_told_that_it_ran_there():
    assert 'framework="numpy"' in str(qn.check(square, 0.3))
    assert not qn.check(jnp.square, 0.3).notes


def test_an_emulation_does_not_claim_numpys_result():
    with qn.emulate("tpu-v5e"):
        diagnosis = qn.check(np.tanh, V)
    assert (diagnosis.ok, diagnosis.target, diagnosis.emulated) == (True, "cpu", False)


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (np.sin, {"target": "tpu-v5e"}, "target=.* computes in numpy"),
        (square, {"target": "cpu", "framework": "numpy"}, "target="),
        (square, {"framework": "nmupy"}, "Did you mean 'numpy'"),
        (np.sin, {"framework": "jax"}, "JAX cannot trace"),
        (lambda x: float(jnp.sum(x)), {}, "(?s)JAX cannot trace.*Hint: float"),
        (lambda x: np.linalg.inv(np.outer(x, 0 * x)), {}, "raised LinAlgError at .*py:.*Singular"),
        (np.argmax, {}, "no floating-point output"),
        (lambda x: object(), {}, "class object"),
    ],
)
def test_bad_input_is_refused_with_its_cause(function, options, words):
    with pytest.raises(qn.UsageError, match=words):
        qn.check(function, V, **options)


def test_a_missing_torch_says_what_to_install(monkeypatch):
    monkeypatch.setattr(selection, "find_spec", lambda name: None)
    with pytest.raises(qn.UnsupportedError, match=r"qnumcheck\[torch\]"):
        qn.check(square, V, framework="torch")


@pytest.mark.slow
def test_torch_is_not_imported_for_other_code():
    code = "import sys, math, qnumcheck as qn; qn.check(math.sin, 1.); exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
