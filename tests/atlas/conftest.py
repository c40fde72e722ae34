import pytest

from qnumcheck.atlas import pool, worker
from qnumcheck.atlas.columns import Column
from qnumcheck.atlas.measure import measure
from qnumcheck.atlas.rows import rows
from qnumcheck.setups import BFLOAT16, DOUBLE, SINGLE, TPU_DEFAULT, TPU_HIGHEST

_ROWS = ("rotations", "angle-", "fresh-", "repeated-", "complement-", "entropy-purer")


@pytest.fixture(scope="session")
def quick_rows():
    return {row.key: row for row in rows(quick=True)}


@pytest.fixture(scope="session")
def measure_here():
    """Measure rows and columns in this process, where compiled code is shared among tests."""

    def computed(jobs, quick):
        for job in jobs:
            yield from zip(job, worker.replies(job), strict=True)

    def run(rows, columns):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pool, "computed", computed)
            return measure(rows, columns, True)

    return run


@pytest.fixture(scope="session")
def atlas(quick_rows, measure_here):
    """A small atlas of the JAX simulator."""
    setups = (DOUBLE, SINGLE, TPU_DEFAULT, TPU_HIGHEST, BFLOAT16)
    chosen = [row for key, row in quick_rows.items() if key.startswith(_ROWS)]
    return measure_here(chosen, [Column("jax", setup) for setup in setups])


@pytest.fixture
def simulator_file(tmp_path):
    """Write a user's simulator around a NumPy one, ``state(circuit, dtype)``; return its name."""

    def write(source, name="mine.py"):
        (tmp_path / name).write_text(_NUMPY_SIMULATOR + source, encoding="utf-8")
        return f"{tmp_path / name}:run"

    return write


_NUMPY_SIMULATOR = """
import os, signal, time
import numpy as np

def state(circuit, dtype):
    psi = np.zeros((2,) * circuit.qubits, dtype)
    psi.flat[0] = 1
    for gate in circuit.gates():
        k = len(gate.wires)
        matrix = gate.matrix(dtype).reshape((2,) * 2 * k)
        psi = np.tensordot(matrix, psi, (range(k, 2 * k), gate.wires))
        psi = np.moveaxis(psi, range(k), gate.wires)
    return psi

def has(circuit, name):
    return any(gate.name == name for gate in circuit.gates())
"""
