"""Every public function takes the same things as numbers, and refuses the rest alike."""

import inspect
import math

import jax.numpy as jnp
import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck import oracle
from qnumcheck import strategies as qst
from qnumcheck.search import search

FLIP = qn.Gate("x", (0,))
ONE = qn.Circuit(1, [FLIP])
STATE = np.array([0, 1], np.complex64)

# Each public function that takes a number, with the arguments that it cannot do without.
CALLS = {
    qn.verify: {"simulator": lambda circuit: STATE, "circuits": [ONE]},
    qn.assert_matches: {"value": STATE, "circuit": ONE},
    qn.assert_chains_match: {"vectors": [STATE], "chains": [[0]], "gates": [np.eye(2)], "v": STATE},
    qn.check: {},
    qn.assert_accurate: {},
    qn.assert_stable: {},
    qn.check_gradient: {},
    qn.repair: {},
    qn.evaluate: {},
    qn.advise: {"circuit": ONE},
    qn.Circuit: {"qubits": 1},
    qn.Repeat: {"operations": [FLIP], "times": 1},
    oracle.state: {"circuit": ONE},
    oracle.amplitudes: {"circuit": ONE, "indices": [1]},
    oracle.probabilities: {"circuit": ONE},
    oracle.density_matrix: {"circuit": ONE},
    oracle.entropy: {"circuit": ONE, "wires": [0]},
    oracle.expectation: {"circuit": ONE, "observable": "Z"},
    oracle.gradient: {"circuit": ONE, "observable": "Z"},
    oracle.fidelity: {"circuit": ONE, "other": ONE},
    qst.gates: {},
    qst.circuits: {},
    qst.chains: {"labels": ["a"]},
    qst.states: {"qubits": 1},
    qst.unitaries: {"qubits": 1},
    qst.density_matrices: {"qubits": 1},
}
TOLERANCES = ("atol", "rtol")
COUNTS = ("qubits", "times", "max_depth", "max_chains", "max_length")
WHOLE = (*COUNTS, "digits", "examples", "seed", "shots")


def call(function, name, value):
    arguments = CALLS[function] | {name: value}
    if function is qn.advise and name == "max_work":
        arguments["atol"] = 1e-3
    takes_a_function = "fn" in inspect.signature(function).parameters
    return function(*(jnp.sin, 0.5) * takes_a_function, **arguments)


def drawn(strategy):
    return search(strategy, repr, failed=lambda _: False, score=len, examples=4, seed=0).results


def cases(*names):
    return [
        pytest.param(function, name, id=f"{function.__name__}-{name}")
        for function in CALLS
        for name in inspect.signature(function).parameters
        if name in names
    ]


def test_no_public_function_with_a_number_is_left_out():
    public = [getattr(m, name) for m in (qn, oracle, qst, qn.chains) for name in m.__all__]
    for function in filter(inspect.isfunction, public):
        if {*TOLERANCES, *WHOLE, "max_work"} & set(inspect.signature(function).parameters):
            assert function in CALLS


@pytest.mark.parametrize(("function", "name"), cases(*TOLERANCES))
def test_a_tolerance_is_a_finite_number_and_no_bool(function, name):
    for value in (True, False, np.True_, jnp.array(True), -1e-3, math.nan, math.inf, "1", 1j, [1]):
        with pytest.raises(qn.UsageError) as refusal:
            call(function, name, value)
        assert str(refusal.value) == f"{name} must be a finite number from 0 up, not {value!r}"


@pytest.mark.parametrize(("function", "name"), cases(*WHOLE))
def test_a_count_is_a_whole_number(function, name):
    for value in (2.5, "2", jnp.float32(2.5), np.array([2, 3])):
        with pytest.raises(qn.UsageError, match=f"^{name} must be a whole number"):
            call(function, name, value)


@pytest.mark.parametrize(("function", "name"), cases("max_work"))
def test_a_limit_is_a_number(function, name):
    for value in (True, None, math.nan, -1, "1e9"):
        with pytest.raises(qn.UsageError, match=r"^max_work must be a number from 0 up"):
            call(function, name, value)


@pytest.mark.parametrize("library", [np, jnp], ids=["numpy", "jax"])
@pytest.mark.parametrize(("function", "name"), cases(*TOLERANCES, *WHOLE, "max_work"))
def test_a_scalar_of_an_array_library_is_its_number(function, name, library):
    number = 0.125 if name in TOLERANCES else 2.0**30 if name == "max_work" else 3
    given = (library.int32 if name in WHOLE else library.float32)(number)
    got, expected = (call(function, name, value) for value in (given, number))
    if function.__module__.startswith("qnumcheck.strategies"):
        got, expected = map(drawn, (got, expected))
    assert repr(got) == repr(expected)


@pytest.mark.parametrize(("function", "name"), cases(*COUNTS))
def test_a_bool_counts_as_it_does_for_range(function, name):
    assert type(call(function, name, True)) is type(call(function, name, 1))
    assert qn.Repeat([FLIP], False) == qn.Repeat([FLIP], 0)


@pytest.mark.parametrize("library", [np, jnp], ids=["numpy", "jax"])
def test_wires_angles_weights_and_labels_may_be_such_scalars(library):
    zero, half = library.asarray(0), library.float32(0.5)
    assert qn.Gate("rx", [zero], [half]) == qn.Gate("rx", [0], [0.5])
    assert qn.budget(ONE, None, quantity="entropy", wires=zero) == qn.budget(
        ONE, None, quantity="entropy", wires=[0]
    )
    assert float(oracle.expectation(ONE, {"Z": half})) == -0.5
    chain = [zero, qn.Repeat([zero], library.int32(2))]
    assert qn.chains.plan([chain]).labels == (0,)
    assert qn.assert_chains_match([[1, 3]], [chain], [[[1, 0], [1, 1]]], [1, 0])
    with pytest.raises(AssertionError, match=r"\[0, Repeat\(\[…\], 2\)\]"):
        qn.assert_chains_match([[1, 4]], [chain], [[[1, 0], [1, 1]]], [1, 0])
