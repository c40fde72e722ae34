from pathlib import Path

from qnumcheck.pytest_plugin.triage.patches import patch_report
from qnumcheck.pytest_plugin.triage.reruns import Failure, Line, Rerun

CODE = """\
from jax import lax


def f(a, b):
    c = (a + b) @ b.dot((a)) @ a
    d = lax.dot(a, b, precision=lax.Precision.DEFAULT)
    e = (
        c  # first
        @ d
    )
    return simulate(e)
"""


def report_of(folder, failure):
    """The report on a test that needs four lines changed, and whose rerun ends in ``failure``."""
    Path("model.py").write_text(CODE)
    lines = [Line(str(folder / "model.py"), number, "products") for number in (5, 6, 9, 11)]

    def rerun(tests):
        assert tests["test"].lines == {lines[-1]}
        assert b"highest" in tests["test"].sources[0][2]
        return {"test": Rerun(failure)}

    return list(patch_report({"test": frozenset(lines)}, rerun))


def test_a_patch_that_fails_its_rerun_is_not_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = report_of(tmp_path, Failure(None, "still wrong"))
    assert all(line.startswith("No patch") for line in report)
    assert "no test passed with it" in report[0]


def test_triage_patches_each_product_that_is_written_on_its_lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = report_of(tmp_path, None)
    highest = 'precision="highest"'
    assert [line[1:].strip() for line in report[3:] if line.startswith("+")] == [
        "import jax.numpy as jnp",
        f"c = jnp.matmul(jnp.matmul(a + b, b.dot((a), {highest}), {highest}), a, {highest})",
        f"d = lax.dot(a, b, {highest})",
        "jnp.matmul(c,  # first",
        f"d, {highest})",
    ]
    assert report[-1].startswith("No patch for 1 line")
