"""Output that cannot be written ends a command with one line, and never as a finding."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "risky.py").write_text("import math\nprint(1 - math.cos(len(__name__)))\n")

    def shell(words, unbuffered="", **streams):
        return subprocess.run(
            ["sh", "-c", f'"$0" -m qnumcheck {words}', sys.executable],
            cwd=tmp_path,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            text=True,
            **({"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams),
        )

    return shell


@pytest.mark.parametrize(
    ("words", "unbuffered"),
    [
        ("--help >/dev/full", ""),
        ("--help >/dev/full", "1"),
        ("--version >&-", ""),
        ("explain >/dev/full", "1"),
        ("lint --no-cache risky.py >/dev/full", ""),
        ("lint --no-cache risky.py >&-", ""),
        ("run --target tpu risky.py >/dev/full", ""),
    ],
)
def test_a_full_disk_or_a_closed_stream_gives_one_line(shell, words, unbuffered):
    ended = shell(words, unbuffered)
    (line,) = ended.stderr.splitlines()
    assert line.startswith("qnumcheck: error: cannot write the output")
    assert ended.returncode == 2


@pytest.mark.parametrize(
    "words", ["run --target npu x 2>&-", "run --target npu x 2>/dev/full", "no 2>/dev/full"]
)
def test_an_error_that_cannot_be_told_keeps_its_status_and_stays_out_of_the_results(shell, words):
    ended = shell(words)
    assert (ended.returncode, ended.stdout) == (2, "")


def test_a_closed_pipe_is_silent(shell):
    reader, writer = os.pipe()
    os.close(reader)
    ended = shell("--help", stdout=writer)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, "")
