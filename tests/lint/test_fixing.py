import codecs
import os
import subprocess

import pytest

from qnumcheck.core.hazards import HAZARDS

CODE = "# coding: {}\n\fimport numpy as np\n\ndef f(x):   # é\n\treturn 'é', {}  \n\f\nz=1"
MARKED = [f"utf-{form} marked" for form in ("8", "16-le", "16-be", "32-le", "32-be")]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "cp1252", *MARKED, "utf-16-be"])
def test_a_fix_keeps_every_other_byte(project, encoding, newline):
    def content(formula):
        text = CODE.format("utf-8" if "utf" in encoding else encoding, formula)
        mark = "\ufeff" if encoding in MARKED else ""
        return (mark + text.replace("\n", newline)).encode(encoding.removesuffix(" marked"))

    file = project.write("a.py", content("1 - np.exp(-x *\n 2)"))
    assert project.found() == ["a.py:5 QNC601"]
    assert project.lint("--fix").status == 0
    assert file.read_bytes() == content("-np.expm1(-x *\n 2)")


def test_nested_fixes_are_all_made_and_a_second_run_changes_nothing(project):
    file = project.write("a.py", "import math\ny = 1 - math.exp(math.log(1 + x))\n")
    assert project.lint("--fix").err == "Made 2 fixes.\n"
    assert file.read_text() == "import math\ny = -math.expm1(math.log1p(x))\n"
    assert project.lint("--fix", "--unsafe-fixes").err == ""


def test_an_unsafe_fix_must_be_asked_for(project):
    file = project.write("a.py", "n = int(t / dt)\n")
    assert project.lint("--fix").status == 1
    assert project.lint("--fix", "--unsafe-fixes").status == 0
    assert file.read_text() == "n = int(round(float(t / dt), 9))\n"


def test_a_fix_keeps_the_mode_and_the_link_and_leaves_nothing_behind(project):
    file = project.write("real/a.py", project.RISKY)
    file.chmod(0o750)
    (project.folder / "link.py").symlink_to(file)
    project.lint("--fix", "link.py")
    assert (project.folder / "link.py").is_symlink()
    assert (file.read_text(), file.stat().st_mode & 0o777) == (project.FIXED, 0o750)
    assert list(file.parent.iterdir()) == [file]


def test_a_failed_write_leaves_the_file_and_its_finding(project, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    file = project.write("src/a.py", project.RISKY)
    monkeypatch.setattr(os, "fsync", full)
    result = project.lint("--fix")
    assert (result.status, result.err) == (
        2,
        "src/a.py: cannot be written: No space left on device\n",
    )
    assert "QNC605" in result.out
    assert [path.read_text() for path in file.parent.iterdir()] == [project.RISKY]


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_a_diff_changes_nothing_and_git_can_apply_it(project, mark):
    file = project.write("a.py", mark + project.RISKY.replace("\n", "\r\n").rstrip().encode())
    before = file.read_bytes()
    result = project.lint("--diff")
    assert (result.status, file.read_bytes()) == (1, before)
    subprocess.run(
        ["git", "apply", "-p0"], input=result.out.encode(), check=True, capture_output=True
    )
    assert file.read_bytes() == mark + project.FIXED.replace("\n", "\r\n").rstrip().encode()
    assert project.lint("--diff").status == 0


def test_a_fix_that_brings_a_finding_is_withdrawn_and_the_others_are_made(project, monkeypatch):
    monkeypatch.setitem(HAZARDS["one-minus-cos"].rewrites, "1 - cos(x)", "{log}(1 + {x})")
    lines = ["import numpy as np", "a = np.exp(x) - 1", "b = 1 - np.cos(x)", "c = np.exp(y) - 1"]
    file = project.write("a.py", "\n".join(lines))
    result = project.lint("--fix", "--no-cache")
    assert (result.err, result.out.splitlines()[-1]) == ("Made 2 fixes.\n", "1 finding in 1 file.")
    assert file.read_text().splitlines()[1:] == ["a = np.expm1(x)", lines[2], "c = np.expm1(y)"]
