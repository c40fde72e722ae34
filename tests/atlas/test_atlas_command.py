import json

import pytest

from qnumcheck.atlas import measure
from qnumcheck.cli import main

DIES_ON_U3 = """
print("imported")

def run(circuit, dtype):
    print("chatter")
    if has(circuit, "u3") and dtype == "complex128":
        os.kill(os.getpid(), signal.SIGKILL)
    return state(circuit, dtype)
"""


@pytest.mark.slow
def test_a_quick_atlas_outlives_a_simulator_that_dies(
    simulator_file, tmp_path, capsys, monkeypatch, assert_kept, assert_keys_kept
):
    # A NumPy simulator's emulated columns would be started only to be left out.
    monkeypatch.setattr("qnumcheck.atlas.columns._may_use_jax", lambda name: False)
    name, page = simulator_file(DIES_ON_U3, "<b>mine.py"), tmp_path / "atlas.html"
    assert main(["atlas", "--quick", "--simulator", name, "-o", str(page), "--json"]) == 0
    printed = capsys.readouterr()
    document = json.loads(printed.out)
    cells = {(cell["row"], cell["column"]): cell for cell in document["cells"]}
    assert document["version"] == 1
    assert "100%" in printed.err
    assert_keys_kept("atlas", document)
    facts = [f"row {row['key']}" for row in document["rows"]]
    assert_kept("atlas", facts + [f"status {cell['status']}" for cell in document["cells"]])

    assert cells["general", f"{name} complex128"]["status"] == "crashed"
    assert "the process died (Killed" in cells["general", f"{name} complex128"]["reason"]
    assert cells["entangling", f"{name} complex128"]["digits"] > 15
    assert cells["general", f"{name} complex64"]["digits"] > 6
    assert cells["expectation", f"{name} complex64"]["status"] == "unsupported"
    assert "&lt;b&gt;mine.py" in page.read_text("utf-8")
    assert "<b>mine.py" not in page.read_text("utf-8")

    # Each row is right in double precision, as it stands or by its rewrite.
    for row in document["rows"]:
        cell = cells[row["key"], "complex128"]
        assert (cell["cure"] or cell)["digits"] > 11, row["key"]
    # JAX's expm is known to be 0.11 from exp(-500iX) in complex64.
    assert cells["expm-large", "complex64"]["samples"][-1]["error"] == pytest.approx(0.11, rel=0.1)
    # With a step of 1e-7, a difference in single precision is all rounding.
    assert cells["forward-difference", "complex64"]["digits"] < 1
    assert cells["forward-difference", "complex64"]["cure"]["change"] == "use parameter shift"


@pytest.fixture
def instead(monkeypatch, tmp_path):
    """Work in an empty folder, with a function in place of the measuring."""
    monkeypatch.chdir(tmp_path)
    return lambda function: monkeypatch.setattr(measure, "measure", lambda *_: function())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "nowhere/atlas.html"], "cannot write nowhere/atlas.html: No such file"),
        (["-o", "."], "it is a folder"),
        (["-o", "new/"], "it is a folder"),
        (["-o", "x" * 300], "name too long"),
        (["--json", "nowhere/atlas.json"], "cannot write nowhere/atlas.json"),
        (["-o", "same", "--json", "./same"], "cannot both go to same"),
        (["--simulator", "absent.py:run"], "there is no file absent.py"),
    ],
)
def test_bad_usage_is_reported_before_the_work(instead, tmp_path, capsys, words, message):
    instead(lambda: pytest.fail("the work began"))
    assert main(["atlas", "--quick", *words]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_an_interrupted_run_leaves_the_earlier_page_whole(instead, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    instead(interrupt)
    (tmp_path / "atlas.html").write_text("earlier")
    assert main(["atlas", "--quick"]) == 130
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_the_conclusions_are_printed_and_both_files_written(instead, atlas, tmp_path, capsys):
    instead(lambda: atlas)
    assert main(["atlas", "--quick", "-o", "a.html", "--json", "a.json"]) == 0
    printed = capsys.readouterr().out
    document = json.loads((tmp_path / "a.json").read_text())
    for conclusion in document["conclusions"]:
        assert conclusion["headline"] in printed
    assert printed.endswith("Wrote a.html and a.json.\n")
    assert {cell["column"] for cell in document["cells"] if cell["emulated"]} == {
        "TPU default",
        "TPU highest",
    }
    assert (tmp_path / "a.html").read_text("utf-8").startswith("<!DOCTYPE html>")
