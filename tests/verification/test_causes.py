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
    # verify can try a finer precision, and so learns that the simulator itself is in 16 bits.
    tried = name.replace("matmul-precision-default", "half-precision-circuit")
    for each in {name, tried}:
        monkeypatch.setitem(HAZARDS, each, replace(HAZARDS[each], cure="A new cure."))
    state = GATE[:, 0].astype(stored).astype(dtype)
    (cause,) = qn.verify(lambda circuit: state, CIRCUIT, dtype=dtype).causes
    assert cause.hazard == tried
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


TILTED = qn.Circuit(2, [TURN, qn.Gate("ry", (1,), (0.4,))])


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (0.3 + np.cos(0.4), "observable reversed"),
        (np.cos(1.1), "identity term left out"),
        (np.cos(1.1) + 0.31, None),
    ],
)
def test_a_mistake_in_the_observable_is_named(value, words):
    options = {"quantity": "expectation", "observable": "ZI + 0.3*II"}
    result = qn.verify(lambda circuit: value, TILTED, **options)
    assert result.status == "failed"
    assert [words in each.cause for each in result.causes] == [True] * bool(words)


def test_a_reversed_observable_is_found_on_generated_circuits():
    def simulator(circuit, observable):
        return np.float32(qn.oracle.expectation(circuit, observable[::-1]))

    result = qn.verify(simulator, quantity="expectation", observable="ZXI", seed=0, examples=16)
    assert ["observable reversed" in each.cause for each in result.causes] == [True]


@pytest.mark.parametrize(
    ("gates", "value", "options"),
    [
        # A simulator that ignores cx gives this, and so does one that reverses the gates.
        ([qn.Gate("x", (0,)), qn.Gate("cx", (0, 1))], [0, 0, 1, 0], {}),
        # One that does nothing gives this, and so does one that reverses the observable.
        ([qn.Gate("x", (0,))], 1.0, {"quantity": "expectation"}),
        # Any wrong angle gives this, and so does a global phase.
        ([qn.Gate("rz", (0,), (0.8,))], [np.exp(-0.41j), 0, 0, 0], {}),
        # Conjugated gates give this, and so do transposed ones.
        (
            [qn.Gate("u3", (1,), (1.0, 0.4, np.pi - 0.4))],
            [np.cos(0.5), np.sin(0.5) * np.exp(-0.4j), 0, 0],
            {},
        ),
    ],
)
def test_a_fit_that_could_be_chance_names_nothing(gates, value, options):
    result = qn.verify(lambda circuit: value, qn.Circuit(2, gates), **options)
    assert (result.status, result.causes) == ("failed", ())
