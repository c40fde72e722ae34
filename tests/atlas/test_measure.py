"""Simulators that lack something, fail or die leave marked cells, and the rest goes on."""

import importlib.util

import pytest

from qnumcheck.atlas import pool, worker
from qnumcheck.atlas.columns import Column, columns
from qnumcheck.atlas.conclusions import gaps
from qnumcheck.core.errors import UsageError
from qnumcheck.setups import DOUBLE, SINGLE, TPU_DEFAULT


def test_a_missing_framework_leaves_marked_cells(quick_rows, measure_here, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *rest: None if name == "cirq" else find(name, *rest),
    )
    atlas = measure_here([quick_rows["rotations"]], [Column("cirq", SINGLE), Column("jax", SINGLE)])
    assert {c.column.simulator: c.status for c in atlas.cells.values()} == {
        "cirq": "missing",
        "jax": "stable",
    }
    assert gaps(atlas)[0].startswith("Cirq, 1 cell missing: the simulator cirq needs cirq")


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ("raise RuntimeError('no luck')", "crashed", "RuntimeError: no luck"),
        ("raise SystemExit(3)", "crashed", "SystemExit"),
        ("return None", "crashed", "not an array of numbers"),
        ("return np.zeros(3, dtype)", "crashed", "has shape (3,), not (16,)"),
        ("raise NotImplementedError('rx')", "unsupported", "rx"),
        ("return np.nan * state(circuit, dtype)", "unstable", None),
    ],
)
def test_a_bad_result_is_never_stable(
    quick_rows, measure_here, simulator_file, body, status, reason
):
    column = Column(simulator_file(f"def run(circuit, dtype): {body}"), SINGLE)
    (cell,) = measure_here([quick_rows["rotations"]], [column]).cells.values()
    assert cell.status == status
    assert reason in cell.gap.reason if reason else cell.digits == 0


def test_columns_that_a_simulator_does_not_have_are_left_out(
    quick_rows, measure_here, simulator_file
):
    name = simulator_file("def run(circuit): return state(circuit, 'complex64')")
    asked = [Column(name, setup) for setup in (DOUBLE, SINGLE, TPU_DEFAULT)]
    assert measure_here([quick_rows["rotations"]], asked).columns == (Column(name, SINGLE),)


def test_a_depth_that_would_take_too_long_is_skipped(quick_rows, simulator_file, monkeypatch):
    monkeypatch.setattr(worker, "_PATIENCE", 1e-4)
    column = Column(simulator_file("run = state"), SINGLE)
    keys = ("fresh-1000", "repeated-1000", "rotations")
    first, second, third = worker.replies((quick_rows[key], column) for key in keys)
    assert (len(first.computed), second.status, len(third.computed)) == (1, "skipped", 3)


def test_a_process_that_hangs_is_ended(quick_rows, simulator_file, monkeypatch):
    monkeypatch.setattr(pool, "TIME_LIMIT", 0.5)
    column = Column(simulator_file("def run(circuit): time.sleep(600)"), SINGLE)
    replies = [reply for _, reply in pool.computed([[(quick_rows["rotations"], column)] * 4])]
    assert [reply.status for reply in replies] == ["crashed"] * 4
    assert replies[0].reason == "no answer in 0.5 seconds"
    assert replies[3].reason.startswith("not tried after 3 crashes")


def test_a_process_that_exits_with_0_costs_one_cell(
    quick_rows, simulator_file, monkeypatch, tmp_path
):
    # The next worker must start, too, in a folder that hides a module of Python's.
    (folder := tmp_path / "work").mkdir()
    (folder / "struct.py").write_text("raise SystemExit('hidden')")
    monkeypatch.chdir(folder)
    source = "def run(c, dtype): return os._exit(0) if has(c, 'u3') else state(c, dtype)"
    column = Column(simulator_file(source), SINGLE)
    job = [(quick_rows[key], column) for key in ("general", "rotations")]
    (_, first), (_, second) = pool.computed([job])
    assert first.reason == "the process died (exit status 0)"
    assert len(second.computed) == 3


def test_naming_a_simulator_keeps_jax_on_the_cpu_beside_it():
    assert [column.name for column in columns(["aer", "aer"])] == [
        "complex128",
        "complex64",
        "Aer complex128",
        "Aer complex64",
    ]
    assert (len(columns(["jax"])), len(columns())) == (12, 20)
    with pytest.raises(UsageError, match="Did you mean 'cirq'"):
        columns(["circ"])
