import pytest

from qnumcheck.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run ``qnumcheck`` in an empty folder. Return its status and its standard output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QNUMCHECK_CACHE_DIR", str(tmp_path / ".cache"))
    monkeypatch.setenv("COLUMNS", "200")

    def run(line):
        capsys.readouterr()
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, capsys.readouterr().out

    return run
