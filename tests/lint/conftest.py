import io
import json
import sys
from types import SimpleNamespace

import pytest

from qnumcheck.cli import main
from qnumcheck.lint.project.baseline import CI_VARIABLES


class Workspace:
    """An empty project that is the working folder, and the command line to run in it."""

    RISKY = "import numpy as np\ny = 1 - np.cos(x)\n"
    FIXED = "import numpy as np\ny = 2 * np.sin(x / 2) ** 2\n"

    def __init__(self, folder, capture, monkeypatch):
        self.folder, self._capture, self._monkeypatch = folder, capture, monkeypatch

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def notebook(self, name, *cells, **options):
        listed = [
            {"cell_type": "code", "metadata": {}, "outputs": [], "source": cell.splitlines(True)}
            if isinstance(cell, str)
            else cell
            for cell in cells
        ]
        return self.write(name, json.dumps({"cells": listed, "nbformat": 4}, indent=1, **options))

    def lint(self, *words, stdin=""):
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        status = main(["lint", *words])
        out, err = self._capture.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    def found(self, *words):
        """Return each finding as ``path:line code``."""
        result = self.lint("--format", "json", *words)
        assert result.status != 2, result.err
        return [f"{item['path']}:{item['line']} {item['code']}" for item in json.loads(result.out)]


@pytest.fixture
def project(tmp_path, capsys, monkeypatch):
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("QNUMCHECK_CACHE_DIR", str(tmp_path / "cache"))
    for name in CI_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return Workspace(folder, capsys, monkeypatch)
