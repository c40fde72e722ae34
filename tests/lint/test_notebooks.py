import json

import pytest

TEXT = {"cell_type": "markdown", "source": ["1 - np.cos(x)"]}


def places(project):
    items = json.loads(project.lint("--format", "json").out)
    return [(item["cell"], item["line"], item["column"]) for item in items]


def test_cells_share_their_names_and_magics_are_tolerated(project):
    project.notebook(
        "a.ipynb",
        "%matplotlib inline\n!pip install \\\n  numpy\nfrom numpy import cos as c\nnp.cos?",
        TEXT,
        "%%bash\necho 1 - c(x) (",
        "files = !ls\nfor f in files:\n    !echo {f}\nr = (7\n% 2)\ny = 1 - c(x)",
        "%%time\nawait run()\n%time z = 1 - c(t)",
    )
    assert places(project) == [(4, 6, 5), (5, 3, 11)]
    assert "a.ipynb:cell 4:6:5: QNC605" in project.lint().out


@pytest.mark.parametrize("ensure_ascii", [True, False])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_fix_changes_only_its_own_bytes_of_the_json(project, encoding, ensure_ascii):
    def saved(formula):
        cells = ("import numpy as np", TEXT, f'%time 0\r\ns = "😀\\n", {formula}\r\nz = 2')
        file = project.notebook("a.ipynb", *cells, ensure_ascii=ensure_ascii)
        return file.read_text("utf-8").replace("\n", "\r\n").encode(encoding)

    after = saved("-np.expm1(θ)")
    file = project.write("a.ipynb", saved("1 - np.exp(θ)"))
    assert project.lint("--fix").status == 0
    assert file.read_bytes() == after


def test_a_notebook_of_another_language_is_skipped(project):
    cells = [{"cell_type": "code", "source": "x <- 1 - cos(y) ("}]
    project.write(
        "a.ipynb", json.dumps({"cells": cells, "metadata": {"kernelspec": {"language": "R"}}})
    )
    assert project.lint().status == 0


def test_a_broken_cell_is_named_and_the_others_are_linted_and_fixed(project):
    file = project.notebook("a.ipynb", "import numpy as np", "y = 2\ndef (", "z = 1 - np.exp(t)")
    for _ in ("cold", "warm"):
        result = project.lint()
        assert result.status == 2
        assert result.err.startswith("a.ipynb:cell 2:2:5: syntax error")
        assert "a.ipynb:cell 3:1:5: QNC601" in result.out
        assert "1 finding in 1 file; 1 cell could not be read" in result.out
    project.lint("--fix")
    assert "z = -np.expm1(t)" in file.read_text()


def test_two_broken_cells_do_not_mend_each_other(project):
    project.notebook("a.ipynb", 's = """', project.RISKY, '"""')
    assert places(project) == [(2, 2, 5)]


def test_assignments_from_magics_and_bare_magics_are_read(project):
    lines = [
        *(f"{target} = !ls" for target in ("a.b", "d['k']", "(a, b)", "n: list", "a, *b")),
        *("matplotlib inline", "load_ext autoreload", "env A=1", "cd ..", "pip install -q x y"),
        *("run ./a.py 3", "x = %env HOME", "%time for k in ks: pass", "s = 'a = !b'"),
    ]
    timed = ["y = %time 1 - np.cos(x)", "%timeit -n 3 -r2 1 - np.cos(x)", "time *= 1 - np.cos(x)"]
    project.notebook("a.ipynb", "\n".join(lines + timed), "  import numpy as np\n  1 - np.cos(x)")
    assert project.lint().err == ""
    assert places(project) == [(1, 15, 11), (1, 16, 18), (1, 17, 9), (2, 2, 3)]


def test_stacked_cell_magics_prompts_and_rare_escapes_are_no_syntax_errors(project):
    cells = (
        "%%capture\n%%bash\necho (",
        ">>> if a:\n...     1 - np.cos(x)",
        "a.b[0]?\n/f a\n;f a b",
    )
    project.notebook("a.ipynb", *cells, "%%time\n%%capture\n1 - np.cos(x)")
    assert project.lint().err == ""
    assert places(project) == [(2, 2, 9), (4, 3, 1)]


def test_sarif_and_github_point_into_the_file(project):
    file = project.notebook("a.ipynb", TEXT, 'import numpy as np\ns = "é", 1 - np.cos(x)')
    for _ in ("cold", "warm"):
        [result] = json.loads(project.lint("--format", "sarif").out)["runs"][0]["results"]
        region = result["locations"][0]["physicalLocation"]["region"]
        line = file.read_text().splitlines()[region["startLine"] - 1]
        assert line[region["startColumn"] - 1 : region["endColumn"] - 1] == "1 - np.cos(x)"
        assert line.strip().startswith('"s = ')
    assert f",line={region['startLine']}," in project.lint("--format", "github").out
