import importlib
import itertools
import json
import sys

import pytest

from qnumcheck.pytest_plugin.triage.search import Line, fewest
from qnumcheck.pytest_plugin.triage.sources import PatchedImports

LIBRARY = """import jax, jax.numpy as jnp
STEP = (1 + 2**-8) * jnp.eye(2)
SQUARE = STEP @ STEP

def apply(a, b):
    return jnp.matmul(a, b, precision="default")

def twice(x):
    exact = apply(jnp.eye(2), jnp.eye(2))
    return jax.jit(compiled)(x, exact)

def compiled(x, one):
    one = one @ one
    return jax.lax.fori_loop(0, 1, lambda _, y: jnp.matmul(y, one, precision="default"), x)

def surprise(p):
    return -jnp.log(p) * jnp.cos(0 * p)
"""
SUITE = """
import math, uuid
import jax, jax.numpy as jnp, pytest
import library

@pytest.fixture(scope="module")
def applied():
    return library.apply(library.STEP, jnp.eye(2))

@pytest.mark.parametrize("axis", [0, 1])
def test_eager(applied, axis):
    assert applied[axis, axis] > 1

def test_compiled():
    assert library.twice(library.STEP)[0, 0] > 1

def test_import():
    assert library.SQUARE[0, 0] > 1

def test_function():
    assert library.surprise(0.3) == pytest.approx(-math.log(0.3), rel=1e-6)

def test_double():
    with jax.enable_x64(True):
        assert jnp.ones(2, "float64").sum() == 2

def test_wrong():
    assert library.surprise(1.0) == 1

def test_fickle():
    raise ValueError(uuid.uuid4())

def test_passing():
    pass
"""


@pytest.mark.slow
def test_each_failure_gets_its_cause_and_its_lines_under_xdist(pytester):
    pytester.makepyfile(library=LIBRARY, test_suite=SUITE)
    result = pytester.runpytest_subprocess(
        "-n2", "--qnum-target=tpu", "--qnum-triage", "--qnum-report=r.json"
    )
    result.assert_outcomes(passed=1, failed=8)
    report = json.loads((pytester.path / "r.json").read_text())
    assert {x["test"].partition("::test_")[2]: x["cause"] for x in report["failures"]} == {
        **dict.fromkeys(("eager[0]", "eager[1]", "compiled", "import"), "products"),
        "function": "functions",
        "double": "float64",
        "wrong": "anyway",
        "fickle": "unexplained",
    }
    assert {x["file"] for x in report["lines"]} == {str(pytester.path / "library.py")}
    lines = [(x["line"], x["cause"], len(x["tests"])) for x in report["lines"]]
    assert lines == [
        (6, "products", 2),
        (3, "products", 1),
        (14, "products", 1),
        (17, "functions", 1),
    ]
    result.stdout.fnmatch_lines(
        ["5 tests passed in a rerun with 4 lines changed:", "*2 tests  library.py:6, its products*"]
    )
    result.stdout.fnmatch_lines(["With this patch, and the other*, 4 of the 4 tests*passed*"])
    result.stdout.fnmatch_lines(["--- a/library.py", '+*jnp.matmul(a, b, precision="highest")'])
    result.stdout.fnmatch_lines(["*test_fickle (it fails without emulation too, but not alike*"])


def test_a_rerun_imports_the_patched_source_and_writes_nothing(tmp_path, monkeypatch):
    old, new = b"X = 1\n", b"import os\nX = 2\n"
    (file := tmp_path.resolve() / "to_be_patched.py").write_bytes(old)
    imports = PatchedImports([(str(file), old, new)])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", [imports, *sys.meta_path])
    assert importlib.import_module("to_be_patched").X == 2
    del sys.modules["to_be_patched"]
    assert (imports.line_before(str(file), 2), imports.line_before("other.py", 2)) == (1, 2)
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([tmp_path / file.name], old)


def test_a_suite_that_passes_is_not_rerun(pytester):
    pytester.makepyfile("def test_plain(): pass")
    result = pytester.runpytest_subprocess("--qnum-target=gpu", "--qnum-triage", "--qnum-report=r")
    assert "rerunning" not in result.stdout.str()
    assert json.loads((pytester.path / "r").read_text())["failures"] == []


@pytest.mark.slow
def test_a_test_that_leaves_x64_on_is_named(pytester):
    pytester.makepyfile(
        """
        import jax
        def test_first():
            jax.config.update("jax_enable_x64", True)
        def test_second():
            jax.numpy.ones(2).sum()
        """
    )
    result = pytester.runpytest_subprocess("--qnum-target=tpu", "--qnum-triage")
    result.stdout.fnmatch_lines(["1 test failed for want of float64:", "*test_first left x64 on*"])
    result.stdout.fnmatch_lines(["*leave jax_enable_x64 off*"])


def test_triage_needs_a_target(pytester):
    result = pytester.runpytest("--qnum-triage")
    assert result.ret == pytest.ExitCode.USAGE_ERROR


@pytest.mark.parametrize(
    ("size", "count", "most"), [(30, 1, 6), (30, 2, 12), (7, 4, 15), (5, 5, 11)]
)
def test_the_search_ends_on_just_the_lines_that_are_needed(size, count, most):
    lines = [Line("f", number, "products") for number in range(size)]
    for needed in map(frozenset, itertools.combinations(lines, count)):
        search, passed, passing, trials = fewest(lines), None, frozenset(lines), 0
        with pytest.raises(StopIteration):  # noqa: PT012
            while True:
                trial = search.send(passed)
                passed, trials = needed <= trial, trials + 1
                passing = trial if passed else passing
        assert passing == needed
        assert trials <= most
