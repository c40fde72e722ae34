"""The manual is true: its code runs, its commands parse, its links lead somewhere."""

import re
import runpy
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import qnumcheck as qn
from qnumcheck import cli

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def commands(page):
    lines = (line for block in blocks(page, "console") for line in block.splitlines())
    return [
        shlex.split(line, comments=True)[2:] for line in lines if line.startswith("$ qnumcheck")
    ]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_of_a_page_runs(page, tmp_path, monkeypatch):
    code = "\n".join(blocks(page, "python"))
    if "import torch" in code:
        pytest.importorskip("torch", reason="torch is not installed: see docs/torch.md")
    (tmp_path / "test_page.py").write_text(code, "utf-8")
    monkeypatch.chdir(tmp_path)
    if "@pytest.mark" not in code:
        runpy.run_path(str(tmp_path / "test_page.py"), run_name="__main__")
        return
    done = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda p: p.name)
def test_the_commands_of_a_page_parse(page):
    for words in commands(page):
        assert callable(cli._parser(words[0]).parse_args(words).run)


@pytest.mark.slow
def test_the_readmes_failure_is_what_the_command_prints(capsys):
    (shown,) = (block for block in blocks(PAGES[0], "console") if "failed:" in block)
    for step, status in zip(shown.split("$ qnumcheck ")[1:], (1, 0), strict=True):
        command, *lines = step.splitlines()
        assert cli.main(command.split()) == status
        printed = capsys.readouterr().out
        # Which circuits are drawn varies with Hypothesis, so the next test has their figures.
        for line in lines:
            assert re.split(r"error \d|qn.Circuit", line)[0].strip("…") in printed
    claimed, measured = (float(re.search(r"([\d.]+)% of", text)[1]) for text in (step, printed))
    assert claimed / 2 < measured < claimed * 2


def test_the_readmes_figures_are_those_of_its_circuit():
    (shown,) = (block for block in blocks(PAGES[0], "console") if "failed:" in block)
    circuit = eval(re.search(r"qn\.Circuit.*", shown)[0], {"qn": qn})
    assert f"failed: {qn.verify('jax', circuit, target='tpu-v5e').worst}\n" in shown
    error, percent, budget = re.search(r"(\S+) is (\S+)% of the budget (\S+)", shown).groups()
    assert 100 * float(error) / float(budget) == pytest.approx(float(percent), rel=0.01)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_the_links_of_a_page_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.M)
            slugs = [re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in slugs, f"{path}#{anchor}"


@pytest.mark.parametrize("module", ["", ".oracle", ".strategies", ".chains"])
def test_the_public_names_are_those_of_the_reference(module):
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    section = text.partition(f"## `qnumcheck{module}`\n")[2].partition("\n## ")[0]
    cells = re.findall(r"^\| (`.*?`) \|", section, re.M)
    package = import_module(f"qnumcheck{module}")
    assert sorted(re.findall(r"\w+", " ".join(cells))) == sorted(package.__all__)
    assert all(getattr(package, name).__doc__ for name in package.__all__)
