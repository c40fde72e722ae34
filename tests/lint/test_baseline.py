import json

import pytest

OLD = "import numpy as np\ndef old(x):\n    return 1 - np.cos(x)\n"


@pytest.fixture
def adopted(project):
    project.write("src/a.py", OLD)
    result = project.lint("--baseline", "known.json")
    assert (result.status, result.err) == (0, "Wrote 1 finding to the baseline known.json.\n")
    return project


def test_an_accepted_finding_stays_quiet_when_it_moves_or_is_reformatted(adopted, monkeypatch):
    adopted.write(
        "src/a.py", "import numpy as np\n\n\ndef renamed(x):\n  return 1-np.cos(\n  x,\n)\n"
    )
    monkeypatch.chdir("src")
    assert (
        adopted.lint("--baseline", "../known.json").out
        == "No findings in 1 file; 1 in the baseline.\n"
    )


def test_a_new_copy_of_an_accepted_finding_is_the_one_reported_and_fixed(adopted):
    file = adopted.write("src/a.py", OLD.replace("old", "new") + OLD)
    assert adopted.found("--baseline", "known.json") == ["src/a.py:3 QNC605"]
    adopted.lint("--baseline", "known.json", "--fix")
    assert file.read_text().endswith(OLD)


def test_an_update_keeps_the_entries_of_files_that_were_not_linted(adopted):
    adopted.write("b.py", OLD)
    adopted.write("pyproject.toml", '[tool.qnumcheck]\nbaseline = "known.json"')
    assert adopted.found() == ["b.py:3 QNC605"]
    assert adopted.lint("b.py", "--update-baseline").status == 0
    stored = json.loads((adopted.folder / "known.json").read_text())
    assert (stored["version"], [item["path"] for item in stored["findings"]]) == (
        1,
        ["b.py", "src/a.py"],
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [("[1]", "not a baseline"), ("{", "not a baseline"), ('{"version": 2}', "of version 2")],
)
def test_another_file_is_neither_read_nor_overwritten_as_a_baseline(adopted, content, message):
    file = adopted.write("known.json", content)
    for words in ([], ["--update-baseline"]):
        result = adopted.lint("--baseline", "known.json", *words)
        assert (result.status, file.read_text()) == (2, content)
        assert message in result.err


def test_a_baseline_named_in_the_settings_is_never_written_unasked(project):
    project.write("a.py", OLD)
    project.write("pyproject.toml", '[tool.qnumcheck]\nbaseline = "missing.json"')
    assert "no such baseline" in project.lint().err


@pytest.mark.parametrize("variable", ["CI", "TF_BUILD"])
def test_in_ci_a_missing_baseline_is_an_error_unless_it_is_asked_for(
    project, monkeypatch, variable
):
    project.write("a.py", OLD)
    monkeypatch.setenv(variable, "True")
    result = project.lint("--baseline", "knwon.json")
    assert (result.status, (project.folder / "knwon.json").exists()) == (2, False)
    assert "knwon.json: no such baseline" in result.err
    assert project.lint("--baseline", "known.json", "--update-baseline").status == 0


def test_an_update_neither_drops_nor_doubles_the_entries_of_a_broken_notebook(project):
    project.notebook("a.ipynb", OLD, "z = 1 - np.exp(t)")
    project.lint("--baseline", "known.json")
    before = (project.folder / "known.json").read_text()
    project.notebook("a.ipynb", OLD, "z = 1 - np.exp(t")
    project.lint("--baseline", "known.json", "--update-baseline")
    assert (project.folder / "known.json").read_text() == before
