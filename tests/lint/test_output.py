import json
import re
import subprocess
import sys

import pytest

from qnumcheck.cli import main
from qnumcheck.lint import lint_paths
from qnumcheck.rules import RULES


def test_text_shows_the_message_the_line_and_a_caret(project):
    project.write("a.py", "import numpy as np\nif x:\n\tθ = '量' * (1 - np.cos(x))\n")
    result = project.lint()
    heading, source, caret, _, summary = result.out.splitlines()
    assert result.status == 1
    assert heading.startswith("a.py:3:13: QNC605 [one-minus-cos] cos(x) and 1 cancel")
    assert source == "    3 |     θ = '量' * (1 - np.cos(x))"
    assert caret == "      |                 ^^^^^^^^^^^^^"
    assert summary == "1 finding in 1 file; 1 fixable with --fix."


def test_a_clean_project_passes_and_an_empty_one_says_so(project):
    assert "no Python file" in project.lint().err
    project.write("a.py", project.FIXED)
    assert vars(project.lint()) == {"status": 0, "out": "No findings in 1 file.\n", "err": ""}


def test_json_has_the_promised_fields(project):
    project.write("a.py", project.RISKY)
    [item] = json.loads(project.lint("--format", "json").out)
    assert item.pop("message")
    assert item == {
        "code": "QNC605",
        "rule": "one-minus-cos",
        "path": "a.py",
        "line": 2,
        "column": 5,
    }


def test_sarif_links_each_result_to_its_rule_and_reports_unread_files(project):
    project.write("my code.py", project.RISKY)
    project.write("broken.py", "def (")
    log = json.loads(project.lint("--format", "sarif").out)
    [run] = log["runs"]
    [result] = run["results"]
    assert log["version"] == "2.1.0"
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "QNC605"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20code.py"},
        "region": {"startLine": 2, "startColumn": 5, "endLine": 2, "endColumn": 18},
    }
    assert run["invocations"][0]["executionSuccessful"] is False


def test_github_gets_one_command_for_each_finding(project):
    project.write("a,b%.py", project.RISKY)
    [line] = project.lint("--format", "github").out.splitlines()
    assert line.startswith(
        "::error file=a%2Cb%25.py,line=2,col=5,endLine=2,endColumn=18,title=QNC605"
    )


@pytest.mark.parametrize(
    "words", [["--format", f] for f in ("text", "json", "sarif", "github")] + [["--diff"]]
)
def test_text_from_files_stays_text(project, words):
    code = "s = '''\n::warning::x\n'''\ny = 1 - np.cos(x)  # \x1b[2J \u202e ##[group]\n"
    project.write("::warning::\x1b[31m\n::warning::.py", code)
    project.write("::warning::\x1b.py", "def (")
    result = project.lint(*words)
    printed = result.out + result.err
    assert "np.cos" in printed or "QNC605" in printed
    assert not re.search(r"\x1b|\u202e|##\[|^\s*::warning", printed, re.M)


def test_standard_input_takes_the_settings_of_the_file_it_stands_for(project):
    assert project.lint("-", stdin=project.RISKY).out.startswith("-:2:5: QNC605")
    project.write("pyproject.toml", '[tool.qnumcheck.per-file-ignores]\n"old/*" = ["QNC6"]')
    assert project.lint("-", "--stdin-filename", "old/a.py", stdin=project.RISKY).status == 0
    assert project.lint("-", "--fix", stdin=project.RISKY).out == project.FIXED


def test_the_library_call_returns_findings_and_unreadable_files(project):
    project.write("a.py", project.RISKY)
    project.write("b.py", "def (")
    report = lint_paths([project.folder], RULES)
    assert not report
    assert [finding.code for finding in report.findings] == ["QNC605"]
    assert "b.py:1:5: syntax error" in str(report)


def test_explain_lists_the_rules_and_shows_a_page(capsys):
    assert main(["explain"]) == 0
    assert capsys.readouterr().out.count("QNC") == len(RULES)
    assert main(["explain", "one-minus-cos"]) == 0
    assert capsys.readouterr().out.startswith("## QNC605 one-minus-cos")
    assert main(["explain", "one-minus-cosine"]) == 2
    assert "Did you mean 'one-minus-cos'?" in capsys.readouterr().err


def test_linting_loads_no_numerical_library_and_runs_no_code(project):
    project.write("a.py", "open('ran', 'w')\n" + project.RISKY)
    script = (
        "import sys; from qnumcheck.cli import main; assert main(['lint']) == 1;"
        "assert not {'jax', 'numpy', 'mpmath', 'hypothesis', 'a'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert not (project.folder / "ran").exists()
