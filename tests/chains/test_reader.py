import codecs
import random
import re
from contextlib import suppress

import pytest

import qnumcheck as qn
from qnumcheck import Repeat
from qnumcheck.chains import reader
from qnumcheck.circuits.repeat import expanded

SAMPLE = """\
# Taken at 4 K, ±0.1
## Columns = 0 count, 1 count
{}  100  --
GxGy(GxGi)^16Gy  48  52  # {'drift': True}

((Gxpi2:0)^2[Gx:0Gy:1])^3@(0,1)  1.5e1  84.5
"""
CHAINS = [
    [],
    ["Gx", "Gy", Repeat(["Gx", "Gi"], 16), "Gy"],
    [Repeat([Repeat(["Gxpi2:0"], 2), "[Gx:0Gy:1]"], 3)],
]


@pytest.fixture
def load(tmp_path):
    def write_and_load(content):
        path = tmp_path / "data.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return qn.chains.load(path)

    return write_and_load


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(SAMPLE, id="plain"),
        pytest.param(SAMPLE.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(SAMPLE.replace("\n", "\r"), id="CR"),
        pytest.param(SAMPLE.replace("  ", "\t"), id="tabs"),
        pytest.param(SAMPLE.replace(" ", "\xa0"), id="no-break spaces"),
        pytest.param(SAMPLE.replace("\n", " \t\n\n  "), id="indented, with blank lines"),
        pytest.param(SAMPLE.rstrip(), id="no last line feed"),
        pytest.param(SAMPLE + "\x1a", id="DOS end of file"),
        pytest.param(codecs.BOM_UTF8 + SAMPLE.encode(), id="BOM"),
        pytest.param(SAMPLE.encode("utf-16"), id="UTF-16"),
        pytest.param(SAMPLE.encode("cp1252"), id="Windows-1252"),
        pytest.param(SAMPLE + "\ufeff## Columns = 0 count,1 count\n", id="joined files"),
    ],
)
def test_a_file_as_people_save_it(content, load):
    data = load(content)
    assert data.chains == CHAINS
    assert data.counts.tolist() == [[100, 0], [48, 52], [15, 84.5]]
    assert data.outcomes == ("0", "1")


@pytest.mark.parametrize(
    ("text", "chain"),
    [
        ("(Gi)Gx^1", ["Gi", "Gx"]),
        ("GyGx^3Gi", ["Gy", Repeat(["Gx"], 3), "Gi"]),
        ("(Gx)^0({})^4", [Repeat(["Gx"], 0), Repeat([], 4)]),
        ("{}@(Q0, Q1)", []),
        ("Gcnot:0:1Gxpi2:Q1@(0,1)@2", ["Gcnot:0:1", "Gxpi2:Q1"]),
        ("Gzr;-0.5:0Gi:0!1.5@(*)", ["Gzr;-0.5:0", "Gi:0!1.5"]),
        ("[Gx:0][]^2{idle}", ["Gx:0", Repeat(["[]"], 2), "{idle}"]),
        ("rho0GxIzMdefault", ["rho0", "Gx", "Iz", "Mdefault"]),
        ("Gx*Gy ( Gx Gi )^2", ["Gx", "Gy", Repeat(["Gx", "Gi"], 2)]),
        ("(Gx)^1000000000000", [Repeat(["Gx"], 10**12)]),
    ],
)
def test_the_notation(text, chain, load):
    assert load(text).chains == load(f"{text} 1 2").chains == [chain]


@pytest.mark.parametrize(
    ("text", "outcomes", "counts"),
    [
        ("Gx\nGy", (), [[], []]),
        ("Gx 1 2 3", ("0", "1", "2"), [[1, 2, 3]]),
        ("## Columns = 11 count, 00 count\nGx 1 2\nGy BAD", ("11", "00"), [[1, 2], [0, 0]]),
        ("## Outcomes = 0, 1\nGx 1:7\nGy\nGi 1:1 0:2", ("0", "1"), [[0, 7], [0, 0], [2, 1]]),
        ("Gx:0 p0:1:7", ("p0:1",), [[7]]),
        ("## Columns = plus count, count total\nGx 3 10", ("plus", "minus"), [[3, 7]]),
        ("## Columns = 0 count, 1 count, count total\nGx 3 7 10", ("0", "1"), [[3, 7]]),
        ("## Columns = 1 frequency, count total\nGx 0.25 8", ("1", "0"), [[2, 6]]),
    ],
)
def test_the_forms_of_counts(text, outcomes, counts, load):
    data = load(text)
    assert (data.outcomes, data.counts.tolist()) == (outcomes, counts)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Gx(Gy 1 2", r"3: this \( is not closed"),
        ("GxGy) 1 2", r"5: this \) closes nothing"),
        ("(Gx)^ 1 2", "whole number"),
        ("(Gx)^-1 1 2", "whole number"),
        ("(Gx)^2^3 1 2", "whole number"),
        ("(Gx)^1.5 1 2", "unexpected '.5"),
        ("[Gx(Gy)] 1 2", "a layer"),
        ("Gx@(0 1 2", "@ must"),
        ("Gx@(0)Gy 1 2", "unexpected 'Gy"),
        ("Gx: 1 2", ": must"),
        ("X90 1 2", "starts with G"),
        ("1 2", "starts with G"),
        ("Gx,Gy", "followed by counts"),
        ("Gx\x1b[2J 1 2", r"unexpected '\\x1b"),
        ("Gx", "expected 2 columns of counts, found 0"),
        ("Gx 1 2 3", "found 3"),
        ("Gx 1 -2", "'-2' is not a count"),
        ("Gx 1 nan", "not a count"),
        ("Gx 1 1e999", "not a count"),
        ("Gx 1,000 2", "not a count"),
        ("Gx 0:1 0:2", "twice"),
        ("times: 0 1", "time-stamped"),
        ("## Columns = 1 count, 0 count", "named once"),
    ],
)
def test_a_malformed_line_is_refused_with_its_number(line, cause, load):
    with pytest.raises(qn.InputError, match=rf"data\.txt:7:.*{cause}") as caught:
        load(f"{SAMPLE}{line}\n".replace("\n", "\r\n"))
    assert caught.value.line == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing\n", "no sequence"),
        ("Gx\nGy 1 2", "has none"),
        ("## Columns = 0 count, 0 count\n", "more than one column"),
        ("## Columns = 1 frequency\n", "without a column"),
        ("## Columns = 1 count, count total\nGx 11 10", "more than their total"),
    ],
)
def test_a_file_that_makes_no_sense_is_refused(text, cause, load):
    with pytest.raises(qn.InputError, match=cause):
        load(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(qn.InputError, match=r"absent\.txt: cannot be read"):
        qn.chains.load(tmp_path / "absent.txt")


@pytest.mark.parametrize(
    "line",
    ["Gx(Gx)^1000000000000", "Gx^" + "9" * 10**6, "(" * 99 + "Gx" + ")^9" * 99, "(" * 10**6],
    ids=["by one", "a million digits", "nested powers", "a million brackets"],
)
def test_a_line_past_a_limit_is_refused(line, load):
    with pytest.raises(qn.LimitError, match=r"data\.txt:2: .*limit"):
        load(f"Gx\n{line}")


def test_the_deepest_nesting_can_be_planned(load):
    assert qn.chains.plan(load("(" * 100 + "Gx" + ")^0Gy" * 100).chains).lengths == [1]


def test_too_many_lines_are_refused_before_any_is_read(load):
    with pytest.raises(qn.LimitError, match="10,000,000 lines"):
        load("?" + "\n" * 10_000_001)


def test_too_many_counts_are_refused(load, monkeypatch):
    monkeypatch.setattr(reader, "MAX_COUNTS", 99)
    with pytest.raises(qn.LimitError, match=":10: past the limit of 99 counts"):
        load("".join(f"Gx {outcome}:1\n" for outcome in range(20)))


def test_real_files_agree_with_expansion_as_text(gst_file):
    rows = [line.split() for line in gst_file.read_text().splitlines()[1:]]
    data = qn.chains.load(gst_file)
    for chain, counts, (text, *numbers) in zip(data.chains, data.counts, rows, strict=True):
        spelled = re.sub(r"\((\w+)\)\^?(\d*)", lambda power: power[1] * int(power[2] or 1), text)
        assert ("".join(expanded(chain)) or "{}") == spelled
        assert counts.tolist() == [int(number.replace("--", "0")) for number in numbers]


def test_mutated_files_are_read_or_refused(load):
    choose = random.Random(0)
    pieces = [*"()[]{}^@:;!#*,.- \t\r\n\0é²09G", "Gx", "^99", "--", "BAD", " 0:1", "## Columns ="]
    pieces += ["count total", " frequency", "## Outcomes = "]
    read = 0
    for _ in range(1000):
        text = SAMPLE
        for _ in range(choose.randint(1, 4)):
            at = choose.randrange(len(text))
            text = text[:at] + choose.choice(pieces) + text[at + choose.choice([0, 0, 1, 9]) :]
        with suppress(qn.Error):
            data = load(text)
            assert data.counts.shape == (len(qn.chains.plan(data.chains)), len(data.outcomes))
            read += 1
    assert 50 < read < 950
