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


def test_a_syntax_error_names_its_cell(project):
    project.notebook("a.ipynb", "x = 1", "y = 2\ndef (")
    assert project.lint().err.startswith("a.ipynb:cell 2:2:5: syntax error")
