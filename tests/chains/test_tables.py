"""Headers, layers, and tables as spreadsheets save them."""

import pytest

import qnumcheck as qn

COLUMNS = "## Columns = 0 count, 1 count\n"


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "data.txt").write_text(text)
        return qn.chains.load(tmp_path / "data.txt")

    return loaded


@pytest.mark.parametrize(
    "text",
    [
        COLUMNS + "Gx,48,52\nGzr;0.5:0@(0,1), 1, --\n",
        "Gx;48;52\n;;\nGzr;0.5:0;1;0;\n",
        '"## Columns = 0 count; 1 count";;\nGx;48;52 # first\n"Gzr;0.5:0";"1";"0"\n',
        'circuit,0 count,1 count\n"Gx","48","52",,\n"Gzr;0.5:0@(0,1)",1,0\n',
        "Sequence\t0\t1\nGx\t48\t52\nGzr;0.5:0\t1\t0\n",
        "## StdOutcomeQubits = 1\nGx,1:52,0:48\nGzr;0.5:0 0:1\n",
        "# Columns = 1 count, 0 count\n" + COLUMNS + "Gx 48, 52\nGzr;0.5:0 1;0\n",
        "# columns: circuit, counts\n## Author = nobody\nGx 48 52\nGzr;0.5:0 1 0\n",
    ],
)
def test_every_layout_gives_the_same_data(load, text):
    data = load(text)
    assert (data.chains, data.outcomes) == ([["Gx"], ["Gzr;0.5:0"]], ("0", "1"))
    assert data.counts.tolist() == [[48, 52], [1, 0]]


def test_the_arguments_of_gates_are_no_counts(load):
    assert load("Gzr;1\nGu;1;2\n").chains == [["Gzr;1"], ["Gu;1;2"]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("## Columns: 1 count, 0 count\nGx 1 2", "looks like a header"),
        ("# Columns = 1 count, 0 count\nGx 1 2", "looks like a header"),
        ("## Colums = 1 count, 0 count\nGx 1 2", "looks like a header"),
        ("## Outcome = 1, 0\nGx 1 2", "## Outcomes ="),
        ("## Lookup = germs.txt\nGx 1 2", "lookup"),
        ("## 0 = 0\nGx 0101", "time-stamped"),
        ("## StdOutcomeQubits = 99\nGx 0:1", "from 1 to 20"),
        ("Gx 1,000 2,000", "not a count"),
        ("Gx;48,5;51,5", "not a count"),
        ("Gx,,52", "not a count"),
    ],
)
def test_what_could_be_read_another_way_is_refused(load, text, words):
    with pytest.raises(qn.InputError, match=f"data.txt:1.*{words}"):
        load(text)


def test_a_layer_is_in_the_order_of_its_qubits(load):
    assert load("[Gx:10Gy:2]\n[Gy:2Gx:10]").chains == [["[Gy:2Gx:10]"]] * 2
