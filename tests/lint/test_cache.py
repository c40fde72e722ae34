"""A file is analysed again when what it read has changed, and only then."""

import json
import subprocess
import sys

import libcst
import pytest

from qnumcheck.lint.project import analyst as analysis

HELPERS = "import numpy as np\ndef wave(t):\n    return np.cos(t)\ndef idle(t):\n    return t\n"


@pytest.fixture
def analysed(project, monkeypatch):
    """Lint, and return the findings and the files that were analysed."""
    names, check = [], analysis.check
    monkeypatch.setattr(
        analysis, "check", lambda m, *rest: names.append(m.file.name) or check(m, *rest)
    )

    def run():
        names.clear()
        return project.found(), names

    return run


def test_a_change_reaches_the_files_that_read_it_and_no_others(project, analysed):
    project.write("a.py", "from hub import wave\ny = 1 - wave(x)")
    project.write("hub.py", "from lib import *")
    assert analysed() == ([], ["a.py", "hub.py"])
    assert analysed() == ([], [])
    library = project.write("lib.py", HELPERS)
    assert analysed() == (["a.py:2 QNC605"], ["a.py", "lib.py"])
    project.write("lib.py", "\n" + HELPERS.replace("return t", "return 2 * t"))
    assert analysed() == (["a.py:2 QNC605"], ["lib.py"])
    project.write("lib.py", HELPERS.replace("cos", "tan"))
    assert analysed() == ([], ["a.py", "lib.py"])
    project.write("lib.py", HELPERS)
    assert analysed()[0] == ["a.py:2 QNC605"]
    library.unlink()
    assert analysed() == ([], ["a.py"])


KIT = """import numpy as np
from units import TICK
SCALE = 1
STEP = TICK * SCALE
def wave(t):
    return np.cos(t)
def pace():
    return abs(SCALE)
class Base:
    tick = 1
class Clock(Base):
    def __init__(self):
        self.width = 0.1
    def rate(self):
        return self.tick
if TICK:
    LATE = 1
"""
USER = """from kit import *
y = 1 - wave(x)
n = int(x / STEP)
n = int(x / pace())
n = int(x / Clock().rate())
n = int(x / Clock().width)
n = int(x / FRESH)
n = int(x / LATE)
"""


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("def pace", "def other(t):\n    return np.sin(t)\ndef pace", None),
        ("SCALE = 1", "import os\nSCALE = 1\nROOT = np.sqrt(2)\nprint(SCALE)", None),
        ("import TICK", "import TICK, TOCK", None),
        ("    def rate", "    def idle(self):\n        self.calls = 0\n    def rate", None),
        ("import numpy as", "import sympy as", [6]),
        ("SCALE = 1", "SCALE = 0.1", [2, 3, 4, 6]),
        ("import TICK", "import TOCK as TICK", [2, 3, 6]),
        ("SCALE = 1", "SCALE = 1\nFRESH = 0.1", [2, 6, 7]),
        ("SCALE = 1", "SCALE = 1\nfrom more import *", [2, 6, 7]),
        ("class Base", "def abs(x):\n    return 0.1\nclass Base", [2, 4, 6]),
        ("class Base", "def wave(t):\n    return t\nclass Base", [6]),
        ("def wave", "@cached\ndef wave", [6]),
        ("tick = 1", "tick = 0.1", [2, 5, 6]),
        ("    def rate", "    tick = 0.1\n    def rate", [2, 5, 6]),
        ("    def rate", "    def grow(self):\n        self.width = 1\n    def rate", [2]),
        ("LATE = 1", "LATE = 0.1", [2, 6, 8]),
    ],
)
def test_an_edit_at_the_top_level_reaches_only_who_reads_its_names(
    project, analysed, old, new, lines
):
    project.write("units.py", "TICK = 1\nTOCK = 0.1")
    project.write("more.py", "FRESH = 0.1")
    project.write("user.py", USER)
    project.write("kit.py", KIT)
    assert analysed()[0] == ["user.py:2 QNC605", "user.py:6 QNC701"]
    project.write("kit.py", KIT.replace(old, new))
    found, names = analysed()
    assert names == (["kit.py", "user.py"] if lines else ["kit.py"])
    assert [int(finding[8]) for finding in found] == (lines or [2, 6])


def test_a_name_that_joins_all_reaches_the_star_imports(project):
    project.write("user.py", "from kit import *\nn = int(x / STEP)")
    for listed, findings in (("", []), ("'STEP'", ["user.py:2 QNC701"])):
        project.write("kit.py", f"__all__ = [{listed}]\nSTEP = 0.1")
        assert project.found() == findings


def test_libcst_is_left_as_it_was(project):
    project.write("a.py", project.RISKY)
    assert project.found()
    assert isinstance(libcst.parse_expression("a, b").elements[0].comma, libcst.Comma)
    with pytest.raises(libcst.CSTValidationError):
        libcst.Name("not a name")


def test_statements_that_change_places_reach_their_readers(project):
    project.write("user.py", "from kit import STEP\nn = int(x / STEP)")
    project.write("kit.py", "TICK = 1\nSTEP = TICK\nTICK = 0.1")
    assert project.found() == []
    project.write("kit.py", "TICK = 1\nTICK = 0.1\nSTEP = TICK")
    assert project.found() == ["user.py:2 QNC701"]


def test_each_user_of_a_shared_constant_depends_on_where_it_comes_from(project):
    project.write("units.py", "TICK = 1")
    project.write("clock.py", "import units\nPERIOD = units.TICK")
    for name in ("a.py", "b.py"):
        project.write(name, "from clock import PERIOD\nn = int(x / PERIOD)")
    assert project.found() == []
    project.write("units.py", "TICK = 0.1")
    assert project.found() == ["a.py:2 QNC701", "b.py:2 QNC701"]


def test_an_unchanged_project_does_not_import_libcst(project):
    project.write("a.py", project.RISKY)
    project.write("broken.py", "def (")
    project.notebook("broken.ipynb", "def (", project.RISKY)
    expected = project.lint()
    code = "import sys, qnumcheck.cli as c; c.main(['lint']); sys.exit('libcst' in sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stdout, run.stderr) == (0, expected.out, expected.err)


def test_a_bug_in_the_linter_is_reported_as_one_and_is_not_cached(project, monkeypatch):
    project.write("a.py", project.RISKY)
    project.write("b.py", project.RISKY)
    check = analysis.check
    with monkeypatch.context() as patch:
        patch.setattr(
            analysis, "check", lambda m, *r: {}[0] if m.file.name == "a.py" else check(m, *r)
        )
        result = project.lint()
        sarif = json.loads(project.lint("--format", "sarif").out)
    assert not sarif["runs"][0]["invocations"][0]["executionSuccessful"]
    assert result.status == 3
    assert result.err.startswith("a.py: internal error. This is a bug in qnumcheck")
    assert "Traceback" in result.err
    assert "KeyError: 0" in result.err
    assert "1 finding in 1 file; 1 not linted" in result.out
    assert project.found() == ["a.py:2 QNC605", "b.py:2 QNC605"]
