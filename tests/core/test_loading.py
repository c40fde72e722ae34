import os
import sys

import pytest

from qnumcheck.core.errors import UsageError
from qnumcheck.core.loading import load_function


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(tmp_path):
    for number in (1, 2):
        (tmp_path / "mine.py").write_text(f"def f(): return {number}")
        os.utime("mine.py", (10**9, 10**9))
        assert load_function("mine.py:f")() == number
    assert os.listdir() == ["mine.py"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("source", "reference", "message"),
    [
        ("", "mine.py", "as file.py:NAME"),
        ("", "other.py:f", "there is no file other.py"),
        ("def loss(): pass", "mine.py:los", "Did you mean 'loss'"),
        ("f = 3", "mine.py:f", "must be a function, not int"),
        ("import json\njson.loads('')", "mine.py:f", r"JSONDecodeError: .* \(at mine.py:2\)"),
        ("raise SystemExit(0)", "mine.py:f", "cannot load mine.py: SystemExit"),
    ],
)
def test_what_cannot_be_loaded_is_explained(tmp_path, source, reference, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(UsageError, match=message):
        load_function(reference)
