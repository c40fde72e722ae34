"""Text files, however they were saved."""

import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck import chains
from qnumcheck.core.files import read_text, writing


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_is_read_with_line_feeds(tmp_path, encoding, mark):
    (tmp_path / "a").write_bytes(f"{mark}a = θ\r\nb\rc\n".encode(encoding))
    assert read_text(tmp_path / "a") == "a = θ\nb\nc\n"


def test_utf_16_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "a").write_bytes("text".encode("utf-16")[:-1])
    with pytest.raises(qn.InputError, match="a: cannot be decoded as utf-16"):
        read_text(tmp_path / "a")


def test_labels_in_latin_1_keep_their_letters(tmp_path):
    text = "## Columns = été count, hiver count\nGx 3\xa04 # £\n"
    (tmp_path / "a").write_bytes(text.encode("latin-1"))
    data = chains.load(tmp_path / "a")
    assert data.outcomes == ("été", "hiver")
    assert np.array_equal(data.counts, [[3, 4]])


def test_a_failed_write_names_the_file_and_the_cause(tmp_path):
    with pytest.raises(qn.UsageError, match="cannot write b: No such file"), writing("b"):
        (tmp_path / "absent" / "b").write_text("")
