from pathlib import Path

from qnumcheck.pytest_plugin.triage import _patch_report
from qnumcheck.pytest_plugin.triage.reruns import Line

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


def test_triage_patches_each_product_that_is_written_on_its_lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text(CODE)
    lines = [Line(str(tmp_path / "model.py"), number, "products") for number in (5, 6, 9, 11)]
    report = list(_patch_report(lines))
    highest = 'precision="highest"'
    assert [line[1:].strip() for line in report[3:] if line.startswith("+")] == [
        "import jax.numpy as jnp",
        f"c = jnp.matmul(jnp.matmul(a + b, b.dot((a), {highest}), {highest}), a, {highest})",
        f"d = lax.dot(a, b, {highest})",
        "jnp.matmul(c,  # first",
        f"d, {highest})",
    ]
    assert report[-1].startswith("No patch for 1 line")
