"""The release's pytest plugin: its options, its marker, its fixture and its report."""

import json

SUITE = """
import jax.numpy as jnp
import numpy as np
import pytest
import qnumcheck as qn

FLIP = qn.Circuit(1, [qn.Gate("x", (0,))])

@pytest.mark.qnum(dtypes=["complex64", "complex128"], targets=["cpu", "tpu-v5e"])
def test_marked(qnum, request):
    assert isinstance(qnum.dtype, np.dtype)
    assert request.node.name == f"test_marked[{qnum.dtype}-{qnum.target}]"
    qn.assert_matches(np.array([0, 1], qnum.dtype), FLIP)

def test_the_target_of_the_run(qnum):
    assert qnum.target == "gpu"

def test_every_kind_of_check():
    assert not qn.verify(lambda circuit: jnp.ones(2) * jnp.nan, FLIP)
    qn.assert_accurate(jnp.square, 0.5)
    one = np.ones((1, 1), np.complex64)
    qn.assert_chains_match(one, [["a"]], {"a": one}, one[0])
"""


def test_a_suite_written_for_the_release(pytester, assert_keys_kept, assert_kept, monkeypatch):
    monkeypatch.setenv("QNUMCHECK_CACHE_DIR", str(pytester.path / ".cache"))
    pytester.makepyfile(test_suite=SUITE)
    options = "--qnum-target=gpu --qnum-examples=3 --qnum-report=report.json --qnum-lint"
    pytester.runpytest_subprocess("--strict-markers", *options.split()).assert_outcomes(passed=6)
    report = json.loads((pytester.path / "report.json").read_text("utf-8"))
    assert report["version"] == 1
    assert_keys_kept("report", report)
    assert_kept("checks", (f"{check['check']} {check['status']}" for check in report["checks"]))
