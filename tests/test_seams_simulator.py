"""A simulator that is added as one object works wherever a built-in one does."""

import json
import subprocess
import sys
from dataclasses import replace
from importlib import metadata

import pytest

import qnumcheck as qn
from qnumcheck.atlas.columns import columns
from qnumcheck.atlas.measure import measure
from qnumcheck.atlas.rows import rows
from qnumcheck.cli import main
from qnumcheck.simulators import SIMULATORS, Simulator, register

SOURCE = """
import numpy as np
import scipy.linalg

def run(circuit, dtype="complex64"):
    psi = np.zeros((2,) * circuit.qubits, dtype)
    psi.flat[0] = 1
    for gate in circuit.gates():
        k = len(gate.wires)
        matrix = gate.matrix(dtype).reshape((2,) * 2 * k)
        psi = np.tensordot(matrix, psi, (range(k, 2 * k), gate.wires))
        psi = np.moveaxis(psi, range(k), gate.wires)
    return psi

def expm(exponent):
    return 1.001 * scipy.linalg.expm(exponent)
"""
BELL = qn.Circuit(2, [qn.Gate("h", (0,)), qn.Gate("cx", (0, 1))])


@pytest.fixture
def added(tmp_path):
    file = tmp_path / "dense.py"
    file.write_text(SOURCE)
    simulator = Simulator(
        "dense",
        f"{file}:run",
        title="Dense NumPy",
        package="scipy",
        distribution="scipy",
        may_use_jax=False,
        lacks=("gradients", "half precision"),
        expm=f"{file}:expm",
    )
    register(simulator)
    yield simulator
    del SIMULATORS["dense"]


def test_verify_runs_it_and_refuses_what_it_lacks(added):
    assert qn.verify("dense", BELL, dtype="complex128")
    assert qn.verify(added, BELL)
    with pytest.raises(qn.UnsupportedError, match="dense has no bfloat16; use jax"):
        qn.verify("dense", BELL, dtype="bfloat16")
    with pytest.raises(qn.UnsupportedError, match="needs no_such_package, which is not"):
        qn.verify(replace(added, package="no_such_package"), BELL)
    with pytest.raises(qn.UsageError, match="Did you mean 'dense'"):
        qn.verify("dens", BELL)


def test_the_command_line_runs_it_and_lists_it(added, tmp_path, capsys):
    (file := tmp_path / "bell.qasm").write_text(BELL.to_qasm())
    assert main(["verify", str(file), "--simulator", "dense", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["simulator"] == "dense"
    for command in ("verify", "atlas"):
        with pytest.raises(SystemExit):
            main([command, "--help"])
        assert "dense," in capsys.readouterr().out


def test_the_atlas_measures_it_in_a_process_of_its_own(added):
    chosen = [column for column in columns() if column.simulator == "dense"]
    assert [column.name for column in chosen] == ["Dense NumPy complex128", "Dense NumPy complex64"]
    assert len(columns(["dense"])) == 4  # With JAX's two, and none that is emulated.
    keys = ("rotations", "fidelity-mixed", "expm-small")
    atlas = measure([row for row in rows(quick=True) if row.key in keys], chosen[:1], True)
    gate, fidelity, expm = (atlas.cells[key, chosen[0]] for key in keys)
    assert gate.digits > 15
    assert fidelity.gap.reason == "the simulator has no fidelity of its own"
    assert expm.digits == pytest.approx(3)
    assert atlas.versions["Dense NumPy"] == metadata.version("scipy")


def test_a_name_cannot_be_taken_twice(added):
    with pytest.raises(qn.UsageError, match="already a simulator named 'jax'"):
        register(replace(added, name="jax"))


def test_listing_the_simulators_imports_no_framework():
    code = "import sys, qnumcheck.simulators; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
