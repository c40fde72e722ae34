"""What a repair sees through, and how its patch reads. NumPy code is the cheapest to try."""

import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.core.loading import load_function
from qnumcheck.repairs.source.layout import wrapped

NUMPY = "import numpy as np\n\n\n"
DECAY = "def f(t):\n    # née\n    return 1 - np.exp(-t)\n"
TINY = np.float64(1e-14)
slow = pytest.mark.slow

METHOD = """
class Atom:
    rate = 2.0

    def kept(self, t, scale=1):
        return np.exp(-self.rate * t) * scale

    def lost(self, t):
        return 1 - self.kept(t)

f = Atom().lost
"""
NESTED = "def f(t):\n    def kept(s):\n        return np.exp(-s)\n\n    return 1 - kept(t)\n"
PAIR = "def f(t):\n    kept, n = np.exp(-t), 3\n    return np.subtract(1, kept) / n\n"
IN_PLACE = "def f(t):\n    y = np.exp(t)\n    y -= 1\n    return y\n"
GLOBAL = "def f(t):\n    global last\n    last = np.exp(t)\n    return last - 1\n"


@pytest.mark.parametrize(
    ("code", "ending"),
    [
        pytest.param(METHOD, "return -np.expm1(-self.rate * t)\n\nf = Atom().lost\n", marks=slow),
        (NESTED, "def f(t):\n    return -np.expm1(-t)\n"),
        pytest.param(PAIR, "def f(t):\n    n = 3\n    return -np.expm1(-t) / n\n", marks=slow),
        pytest.param(IN_PLACE, "def f(t):\n    y = np.expm1(t)\n    return y\n", marks=slow),
        pytest.param(GLOBAL, "last = np.exp(t)\n    return np.expm1(t)\n", marks=slow),
    ],
    ids=["method", "nested", "pair", "in place", "global"],
)
def test_what_is_seen_through_is_removed_only_if_unused(written, code, ending):
    qn.repair(written(code, NUMPY), TINY).apply()
    assert Path("model.py").read_text().endswith(ending)


@slow
def test_a_helper_of_another_file_is_seen_through(written):
    Path("survivals.py").write_text("import numpy\n\ndef kept(t):\n    return numpy.exp(-t)\n")
    head = f"from survivals import kept\n{NUMPY}"
    function = written("def f(t):\n    return 1 - kept(t)\n", head)
    assert "+    return -np.expm1(-t)" in qn.repair(function, TINY).diff
    del sys.modules["survivals"]


def test_a_series_in_a_lambda_gets_a_function_that_serves_double_precision(written):
    function = written("f = lambda x: (np.sinh(x) - x) / x**3\n", NUMPY)
    repair = qn.repair(function, np.float32(1e-3))
    repair.apply()
    lines = Path("model.py").read_text().splitlines()
    assert lines[-1] == "f = lambda x: _stable_f(x)"
    assert max(map(len, lines)) <= 88
    for mended in (repair.function, load_function("model.py:f")):
        assert mended(0.49) == pytest.approx(function(0.49), rel=1e-13)


def test_a_long_expression_is_broken_at_its_loosest_operators():
    assert wrapped("(a + b) * c - d / e + g(x)", 80, "") == "(\n    (a + b) * c - d / e + g(x)\n)"
    assert wrapped("(a * b - c)", 80, "") == "(\n    a * b - c\n)"
    lines = wrapped("(é + b) * c - d / e + g(x)", 80, "  ", is_bracketed=True)
    assert lines == "(é + b) * c\n  - d / e\n  + g(x)"


@slow
def test_code_of_the_math_module_branches_with_if(written):
    function = written("def f(p, n):\n    return 1 - math.pow(1 - p, n)\n", "import math\n")
    repair = qn.repair(function, 1e-15, 4)
    assert "numpy" not in repair.diff
    assert (repair.function(1.0, 4), repair.function(3.0, 2)) == (1, -3)


@pytest.mark.parametrize(
    "content",
    [
        (NUMPY + DECAY).replace("    ", "\t").rstrip().encode("utf-8-sig"),
        pytest.param(f"# coding: latin-1\n{NUMPY}{DECAY}".encode("latin-1"), marks=slow),
    ],
    ids=["mark, tabs, no last newline", "latin-1"],
)
def test_a_linked_file_keeps_its_other_bytes_and_its_mode(written, content):
    (real := Path("real.py")).write_bytes(content)
    real.chmod(0o750)
    Path("link.py").symlink_to(real)
    repair = qn.repair(load_function("link.py:f"), TINY)
    git = subprocess.run(["git", "apply", "--check"], input=repair.diff.encode(), check=False)
    assert bool(git.returncode) == (b"latin" in content) == ("git cannot" in repair.notes[-1])
    repair.apply()
    assert real.read_bytes() == content.replace(b"1 - np.exp(", b"-np.expm1(")
    assert (Path("link.py").is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o750)


def test_a_file_that_was_edited_after_its_import_is_named(written):
    function = written(DECAY, NUMPY)
    Path("model.py").write_text(f"\n{NUMPY}{DECAY}", "utf-8")
    repair = qn.repair(function, TINY)
    assert not repair.diff
    assert "changed since it was imported" in repair.notes[-1]
