"""The reports and the magic, in a real kernel."""

import nbformat
import pytest
from nbclient import NotebookClient

CELLS = {
    "start": """%load_ext qnumcheck
import asyncio, jax.numpy as jnp, qnumcheck as qn
a = (1 + 2**-8) * jnp.eye(2)
def is_rounded():
    return bool((a @ a)[0, 0] == 1)""",
    "define": """def infidelity(t):
    return 1 - jnp.cos(t)  # <script>alert(1)</script>""",
    "check": "qn.check(infidelity, 1e-4)",
    "cell": "%%emulate tpu\nb = a @ a\nis_rounded()",
    "after the cell": "is_rounded()",
    "on": "%emulate tpu",
    "later": "await asyncio.sleep(0)\nis_rounded()",
    "later check": "qn.check(jnp.sin, 0.5).target",
    "failing": "%%emulate gpu\n1 / 0",
    "off": "%emulate off\nis_rounded()",
    "import": "import numpy as np\ndef grown(x):\n    return np.exp(x) - 1",
    "repair": "qn.repair(infidelity, 1e-4)",
    "repair beside an import": "qn.repair(grown, np.float32(1e-6)).diff",
    "unknown": "%%emulate tpu-v9\nprint('ran')",
    "nameless": "%emulate",
    "raising": "def broken(x):\n    return x.missing\nqn.check(broken, np.ones(2))",
    "verification": "qn.verify('jax', qn.Circuit(1, []))",
}


@pytest.fixture(scope="module")
def outputs():
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    NotebookClient(notebook, allow_errors=True, timeout=300).execute()
    return {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}


def texts(outputs, kind="text/plain"):
    return [output.data[kind] for output in outputs if kind in output.get("data", ())]


def test_a_diagnosis_names_the_cell_and_escapes_its_source(outputs):
    [page] = texts(outputs["check"], "text/html")
    assert "<strong>infidelity is unstable" in page
    assert "cell In[2], line 2" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "monospace" in page


def test_a_function_in_a_cell_is_repaired(outputs):
    [page] = texts(outputs["repair"], "text/html")
    assert "--- a/cell In[2]" in page
    assert (
        "+    return 2 * jnp.sin(t / 2) ** 2  # &lt;script&gt;alert(1)&lt;/script&gt;</span>"
        in page
    )
    assert "+    return np.expm1(x)" in texts(outputs["repair beside an import"])[0]


def test_the_cell_magic_holds_for_its_cell_and_shows_the_log(outputs):
    result, log = texts(outputs["cell"])
    assert result == "True"
    assert "cell In[4], line 2: float32 (2, 2) by (2, 2) in 1 bfloat16 pass" in log
    assert texts(outputs["after the cell"]) == ["False"]
    assert outputs["failing"][0].ename == "ZeroDivisionError"


def test_the_line_magic_holds_until_it_is_switched_off(outputs):
    assert texts(outputs["later"])[0] == "True"
    assert texts(outputs["later check"])[0] == "'tpu-v5e'"
    assert texts(outputs["off"]) == ["False"]


def test_an_unknown_target_stops_the_cell(outputs):
    [error] = outputs["unknown"]
    assert "unknown target 'tpu-v9'" in error.text
    assert "name a target" in outputs["nameless"][0].text


def test_an_error_shows_only_the_users_lines(outputs):
    call, inner, message = outputs["raising"][-1].traceback
    assert call.endswith("line 3: qn.check(broken, np.ones(2))")
    assert inner.endswith("line 2: return x.missing")
    assert message.startswith("UsageError: the function raised AttributeError")


def test_a_verdict_below_the_heading_stands_out(outputs):
    assert "<strong>passed" in texts(outputs["verification"], "text/html")[0]
