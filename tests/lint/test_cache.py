"""A file is analysed again when what it read has changed, and only then."""

import subprocess
import sys

import pytest

from qnumcheck.lint.project import project as analysis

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
    assert result.status == 3
    assert result.err.startswith("a.py: internal error. This is a bug in qnumcheck")
    assert "Traceback" in result.err
    assert "KeyError: 0" in result.err
    assert "1 finding in 1 file; 1 not linted" in result.out
    assert project.found() == ["a.py:2 QNC605", "b.py:2 QNC605"]
