"""The release's linter: its rules, its output, its hook, and what users stored with it.

``project/`` holds settings and a baseline as the release wrote it. Its files end in ``.txt`` so
that no tool takes them for this repository's own.
"""

import json
import re
from pathlib import Path

import pytest


@pytest.fixture
def project(command):
    for file in (Path(__file__).parent / "project").iterdir():
        Path(file.stem).write_bytes(file.read_bytes())


def released_codes():
    return (Path(__file__).parent / "recorded" / "rules.txt").read_text("utf-8").split()


def findings(command, options=""):
    """The findings of the released rules; a later rule may find more."""
    status, text = command(f"lint --format json {options}")
    found = json.loads(text)
    assert status == bool(found)
    return {(f["path"], f["line"], f["code"]) for f in found if f["code"] in released_codes()}


def test_every_rule_keeps_its_code_and_its_name(command, assert_kept):
    status, listing = command("explain")
    assert status == 0
    assert_kept("rules", map(" ".join, re.findall(r"(QNC\d{3})\W+([a-z][a-z0-9-]+)", listing)))


@pytest.mark.usefixtures("project")
def test_the_stored_baseline_excuses_the_same_findings(command, assert_kept):
    stored = Path("baseline.json").read_bytes()
    assert findings(command) == set()
    assert Path("baseline.json").read_bytes() == stored

    Path("none.json").write_text('{"version": 1, "findings": []}')
    excused = findings(command, "--baseline none.json")
    assert_kept("findings", (f"{path}:{line} {code}" for path, line, code in excused))

    source = Path("model.py").read_text("utf-8")
    Path("model.py").write_text(f"\n{source}\nagain = lambda t: 1 - np.cos(t)\n", "utf-8")
    assert findings(command) == {("model.py", source.count("\n") + 3, "QNC605")}


@pytest.mark.usefixtures("project")
def test_the_stored_settings_silence_the_same_findings(command):
    before = findings(command)
    Path("pyproject.toml").write_text('[tool.qnumcheck]\nbaseline = "baseline.json"\n')
    silenced = {(path, code) for path, _, code in findings(command) - before}
    assert silenced >= {("old_pb2.py", "QNC605"), ("loose.py", "QNC601"), ("model.py", "QNC606")}


@pytest.mark.usefixtures("project")
def test_the_json_and_the_sarif(command, assert_keys_kept):
    Path("pyproject.toml").write_text("")
    assert_keys_kept("lint", json.loads(command("lint --format json")[1]))
    sarif = json.loads(command("lint --format sarif")[1])
    assert sarif["version"] == "2.1.0"
    assert_keys_kept("sarif", sarif)


def test_the_text_the_annotations_and_the_fixes(command):
    source = "import numpy as np\ngrowth = lambda x: np.exp(x) - 1\n"
    Path("a.py").write_text(source)
    assert command("lint a.py")[1].startswith("a.py:2:20: QNC601 [exp-minus-one] ")
    assert re.match(r"::\w+ .*file=a\.py,line=2\b", command("lint a.py --format github")[1])
    assert command("lint a.py --select QNC3 --no-cache")[0] == 0
    assert command("lint a.py --select QNC3 --extend-select exp-minus-one")[0] == 1
    assert command("lint a.py --select ALL --ignore QNC6")[0] == 0
    assert command("lint a.py --baseline new.json --update-baseline")[0] == 0
    assert command("lint a.py --diff --unsafe-fixes")[0] == 1
    assert Path("a.py").read_text() == source
    assert command("lint a.py --fix --force-exclude")[0] == 0
    assert Path("a.py").read_text() == source.replace("np.exp(x) - 1", "np.expm1(x)")


def test_the_hook_keeps_its_id(root):
    hooks = (root / ".pre-commit-hooks.yaml").read_text("utf-8")
    assert re.search(r"^- id: qnumcheck\n(  .*\n)*?  entry: qnumcheck lint\b", hooks, re.MULTILINE)
