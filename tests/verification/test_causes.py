"""Circuits and chains that lose digits in the same way get the same hazard's cure."""

from dataclasses import replace

import jax
import ml_dtypes
import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.core.hazards import HAZARDS

TURN = qn.Gate("ry", (0,), (1.1,))
CIRCUIT = qn.Circuit(1, [TURN])
GATE = TURN.matrix().real


@pytest.mark.parametrize(
    ("stored", "dtype", "name"),
    [
        (np.float32, "complex128", "single-in-double"),
        (np.float16, "complex64", "matmul-precision-default"),
        (ml_dtypes.bfloat16, "complex64", "matmul-precision-default"),
        (ml_dtypes.bfloat16, "complex128", "matmul-precision-default"),
    ],
)
def test_the_cure_is_the_catalogues(stored, dtype, name, monkeypatch):
    monkeypatch.setitem(HAZARDS, name, replace(HAZARDS[name], cure="A new cure."))
    state = GATE[:, 0].astype(stored).astype(dtype)
    (cause,) = qn.verify(lambda circuit: state, CIRCUIT, dtype=dtype).causes
    assert cause.hazard == name
    assert cause.cure.startswith("A new cure.")
    with pytest.raises(AssertionError, match=r"\ncure: A new cure\.$"):
        qn.assert_chains_match([state], [[0]], [GATE], [1, 0], dtype=dtype)


def test_a_plain_mistake_is_no_hazard():
    (cause,) = qn.verify(lambda circuit: 1j * GATE[:, 0], CIRCUIT).causes
    assert (cause.hazard, "global phase" in cause.cause) == (None, True)


@pytest.mark.parametrize("error", [1e-13, 0.1])
def test_an_error_of_no_formats_size_is_blamed_on_none(error):
    with pytest.raises(AssertionError, match=r"on cpu$"):
        qn.assert_chains_match([GATE[:, 0] + error], [[0]], [GATE], [1, 0])


def test_a_failure_against_a_budget_of_zero_is_reported():
    with pytest.raises(AssertionError, match=r"^failed"):
        qn.assert_matches(1.0, CIRCUIT, quantity="expectation", observable={"Z": 0})


@pytest.mark.parametrize("traced", ["vectors", "gates"])
def test_chains_under_a_trace_are_a_misuse_and_no_failure(traced):
    given = {"vectors": GATE[None, :, 0], "chains": [[0]], "gates": GATE[None], "v": [1, 0]}
    with pytest.raises(qn.UsageError, match="outside jit"):
        jax.eval_shape(lambda x: qn.assert_chains_match(**given | {traced: x}), given[traced])
