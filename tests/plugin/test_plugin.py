import json
from pathlib import Path

import pytest

SUITE = """
import jax, jax.numpy as jnp, numpy as np, pytest
from hypothesis import given, strategies as st

STEP = jnp.eye(2) * (1 + 2**-8)
AT_IMPORT = STEP @ STEP
square = jax.jit(lambda x: x @ x)

@pytest.fixture(scope="module")
def squared():
    return square(jnp.eye(3) * (1 + 2**-8))

def test_import():
    assert AT_IMPORT[0, 0] > 1

def test_fixture(squared):
    assert squared[0, 0] > 1

def test_body():
    assert square(jnp.eye(4) * (1 + 2**-8))[0, 0] > 1

def test_conftest(early):
    assert early > 1
"""
CONFTEST = """
import jax.numpy as jnp, pytest
EARLY = (jnp.eye(5) * (1 + 2**-8)) @ jnp.eye(5)

@pytest.fixture
def early():
    return EARLY[0, 0]
"""
MARKED = """
import time
import jax, jax.numpy as jnp, numpy as np, pytest
from hypothesis import given
import qnumcheck as qn
from qnumcheck import strategies as qst
from qnumcheck.simulators.jax import run

@pytest.fixture
def rounded():
    return (jnp.eye(2, dtype="float32") * (1 + 2**-8) @ jnp.eye(2, dtype="float32"))[0, 0] == 1

@pytest.mark.qnum(dtypes=["complex64", "complex128"], targets=["cpu", "tpu"])
def test_pairs(rounded, qnum):
    assert jnp.zeros(1, complex).dtype == qnum.dtype
    assert rounded == (qnum.target == "tpu-v5e")
    circuit = qn.Circuit(1, [qn.Gate("h", (0,))])
    qn.assert_matches(np.complex64([1, 1]) / np.sqrt(np.float32(2)), circuit)

@pytest.mark.qnum(dtypes=["complex128"])
@given(circuit=qst.circuits(qubits=1, gates=["rx"], max_depth=3))
def test_given(circuit, qnum):
    time.sleep(0.25)
    qn.assert_matches(run(circuit, dtype=qnum.dtype), circuit)

@pytest.mark.qnum(targets=["tpu"])
def test_accurate():
    qn.assert_accurate(lambda x: x @ x, jnp.full((2, 2), 1.1))

@pytest.mark.qnum(dtypes=["complex64"], targets=["gpu"])
def test_without_jax():
    pass

def test_restored(rounded):
    assert not rounded and not jax.config.jax_enable_x64
    assert qn.verify("jax", qst.circuits(qubits=1, gates=["rx"]), seed=0).examples == 3
"""


def test_a_target_reaches_imports_fixtures_and_tests(pytester):
    pytester.makeconftest(CONFTEST)
    pytester.makepyfile(test_suite=SUITE)
    result = pytester.runpytest_subprocess("--qnum-target=tpu-v5e")
    result.assert_outcomes(failed=4)
    output = result.stdout.str()
    assert "qnumcheck: JAX runs with the emulated arithmetic of tpu-v5e" in output
    in_fixture = output.partition("_ test_fixture _")[2].partition("_ test_body _")[0]
    assert "float32 (3, 3) by (3, 3) in 1 bfloat16 pass" in in_fixture
    assert "test_suite.py:5: float32 (2, 2)" in in_fixture
    assert "(4, 4)" not in in_fixture


def test_a_target_that_met_no_jax_says_so(pytester):
    pytester.makepyfile("def test_plain(): pass")
    result = pytester.runpytest_subprocess("--qnum-target=gpu")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*Nothing was emulated for gpu*"])


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_marker_the_summary_and_the_report(pytester, workers):
    pytester.makepyfile(test_marked=MARKED)
    result = pytester.runpytest_subprocess(
        "-n", workers, "--qnum-examples=3", "--qnum-report=r.json"
    )
    result.assert_outcomes(passed=5, failed=2)
    result.stdout.fnmatch_lines_random(
        [
            "FAILED *test_pairs?complex128-cpu?*",
            "FAILED *test_accurate?complex64-tpu-v5e?*",
            "*qnumcheck: nearest their budget, of 8 checks*",
            "*passed, complex64, tpu-v5e (emulated): *test_pairs*",
            "*nothing was emulated in *test_without_jax*",
        ]
    )
    report = json.loads((pytester.path / "r.json").read_text())
    assert (report["version"], len(report["checks"])) == (1, 8)
    assert report["checks"][0]["test"] == "test_marked.py::test_pairs[complex128-cpu]"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dtype=['complex64']", "Did you mean 'dtypes'"),
        ("dtypes=['int8']", "unknown dtype 'int8'"),
        ("dtypes=[]", "at least one"),
        ("targets=['tpu-v9']", "unknown target 'tpu-v9'"),
        ("dtypes=['complex128'], targets=['tpu']", "no pair exists"),
    ],
)
def test_a_bad_marker_argument_is_named(pytester, arguments, message):
    pytester.makepyfile(f"import pytest\n@pytest.mark.qnum({arguments})\ndef test_it(): pass")
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(errors=1)
    assert message in result.stdout.str()


@pytest.mark.parametrize("option", ["--qnum-target=tpv", "--qnum-examples=0", "--qnum-report=no/r"])
def test_a_bad_option_is_a_usage_error(pytester, option):
    result = pytester.runpytest_subprocess(option)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "qnumcheck: " in result.stderr.str()


def test_lint_items_cover_the_project_beyond_its_tests(pytester):
    pytester.makepyprojecttoml('[tool.pytest.ini_options]\ntestpaths = ["tests"]')
    pytester.makepyfile(
        **{
            "src/risky": "import numpy as np\ndef f(x):\n    return np.exp(x) - 1",
            "src/broken": "def f(:",
            "tests/test_fine": "def test_fine(): pass",
        }
    )
    result = pytester.runpytest_subprocess("--qnum-lint")
    result.assert_outcomes(passed=2, failed=2)
    result.stdout.fnmatch_lines(["*src/risky.py:3:12: QNC601*"])


def test_a_broken_cell_fails_only_its_own_notebook(pytester):
    pytester.makefile(".ipynb", broken='{"cells": [{"cell_type": "code", "source": "def ("}]}')
    pytester.makepyfile(fine="x = 1")
    result = pytester.runpytest_subprocess("--qnum-lint")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["broken.ipynb:cell 1:1:5: syntax error*"])


def test_unused_it_loads_no_library_and_prints_nothing(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # Other plugins may load NumPy.
    pytester.makepyfile(
        """
        import sys

        def test_light():
            assert "qnumcheck.pytest_plugin" in sys.modules
            assert not {"jax", "libcst", "numpy", "mpmath"} & set(sys.modules)
        """
    )
    result = pytester.runpytest_subprocess("-q", "-p", "qnumcheck")
    result.assert_outcomes(passed=1)
    assert "qnumcheck" not in result.stdout.str()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_report_on_a_full_disk_gives_one_line(pytester):
    pytester.makepyfile("def test_plain(): pass")
    (pytester.path / "r.json").symlink_to("/dev/full")
    result = pytester.runpytest_subprocess("--qnum-report=r.json")
    result.assert_outcomes(passed=1)
    assert result.ret == 2
    assert "cannot write" in result.stderr.str()
    assert "Traceback" not in result.stderr.str()
