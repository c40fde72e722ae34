import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpy_simulator as honest
import pytest
from hypothesis import strategies as st

import qnumcheck as qn
from qnumcheck import Circuit, Gate, Repeat
from qnumcheck import strategies as qst

BELL = Circuit(2, [Gate("h", (0,)), Gate("cx", (0, 1))])
DEEP = Circuit(1, [Repeat([Gate("x", (0,))], 10**6)])


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("simulator", ["jax", honest.run], ids=["jax", "numpy"])
def test_an_honest_simulator_passes(simulator, dtype):
    result = qn.verify(simulator, dtype=dtype, seed=0)
    assert result, result
    assert (result.examples, result.dtype, result.emulated) == (100, dtype, False)
    assert 0 < result.worst.error < result.worst.budget < 0.01
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("target", ["gpu", "tpu-v5e", "tpu-v5p", "tpu-v6e", "tpu-7x"])
def test_highest_precision_passes_on_every_target(target):
    circuits = qst.circuits(gates=["h", "rx", "u3", "cx", "crz"], qubits=3)
    assert qn.verify("jax", circuits, target=target, precision="highest", seed=0, examples=40)


def test_a_tpu_fails_with_code_to_paste_a_cause_and_a_cure():
    result = qn.verify("jax", qst.circuits(gates=["h", "ry"], qubits=2), target="tpu", seed=3)
    text = str(result)
    assert not result
    for part in ("tpu-v5e (emulated)", "1 bfloat16 pass", 'precision="highest"', "--seed 3"):
        assert part in text
    (pasted,) = (line for line in text.splitlines() if "qn.Circuit" in line)
    assert eval(pasted) == result.worst.circuit


def test_the_same_seed_gives_the_same_report():
    def reports(seed):
        return str(qn.verify(lambda circuit: honest.run(circuit).T, seed=seed, examples=24))

    assert reports(5) == reports(5) != reports(6)


def test_any_strategy_is_searched_and_shrunk():
    lists = st.lists(qst.gates(qubits=2), max_size=20).map(lambda gates: Circuit(2, gates))
    assert qn.verify(honest.run, lists, seed=0, examples=20).examples == 20
    result = qn.verify(lambda circuit: honest.run(circuit).conj(), lists, seed=0)
    assert result.status == "failed"
    assert result.worst.circuit.size <= 2


@pytest.mark.parametrize(
    ("simulator", "problem"),
    [
        (lambda circuit: 1 / 0, "raised ZeroDivisionError: division by zero (at "),
        (lambda circuit: sys.exit(0), "raised SystemExit"),
        (lambda circuit: honest.run(circuit) * np.nan, "NaN"),
        (lambda circuit: np.zeros(3), "shape (3,)"),
        (lambda circuit: None, "not an array of numbers"),
    ],
)
def test_a_broken_simulator_is_a_failure_with_its_circuit(simulator, problem):
    result = qn.verify(simulator, seed=0, examples=8)
    assert result.status == "failed"
    assert problem in str(result)
    assert result.worst.circuit.size <= 1


@pytest.mark.parametrize("circuits", [[], st.nothing(), st.just(BELL).filter(lambda _: False)])
def test_running_no_circuit_is_not_a_pass(circuits):
    assert qn.verify(honest.run, circuits, examples=1, seed=0).status == "inconclusive"


def test_a_wide_budget_is_inconclusive_until_atol_replaces_it():
    def simulator(circuit):
        return np.array([1, 1e-3], np.complex64)

    assert qn.verify(simulator, [DEEP]).status == "inconclusive"
    assert qn.verify(simulator, [DEEP], atol=2e-3).status == "passed"
    assert qn.verify(simulator, [DEEP], atol=5e-4).status == "failed"


def test_the_dtype_is_inferred_and_a_single_precision_error_says_so():
    def widened(circuit):
        return honest.run(circuit).astype(np.complex128)

    result = qn.verify(widened, seed=0, examples=16)
    assert (result.ok, result.dtype_inferred) == (False, True)
    assert 'dtype="complex64"' in str(result)
    assert qn.verify(widened, seed=0, examples=16, dtype="complex64")


def test_options_are_passed_where_the_signature_names_them():
    calls = []

    def simulator(circuit, *, observable, dtype):
        calls.append((circuit.qubits, observable, dtype, jax.config.jax_enable_x64))
        return float(qn.oracle.expectation(circuit, observable))

    options = {"quantity": "expectation", "observable": "ZIXIYIZ", "dtype": np.complex128}
    assert qn.verify(simulator, examples=8, seed=0, **options)
    assert set(calls) == {(7, "ZIXIYIZ", np.dtype("complex128"), True)}


def test_an_unknown_gate_is_a_usage_error_that_names_it():
    def simulator(circuit):
        for gate in circuit.gates():
            if gate.name == "cx":
                raise NotImplementedError
        return honest.run(circuit)

    with pytest.raises(qn.UsageError, match=r"the gate cx .*--gates"):
        qn.verify(simulator, [BELL])
    assert qn.verify(simulator, qst.circuits(gates=["h", "cz"]), examples=16, seed=0)


@pytest.mark.parametrize("circuits", [None, [BELL]])
def test_a_target_is_refused_for_a_simulator_that_does_no_arithmetic_in_jax(circuits):
    with pytest.raises(qn.UsageError, match="no JAX computation"):
        qn.verify(lambda circuit: jnp.asarray(honest.run(circuit)), circuits, target="tpu")


def test_limits_are_refused_before_the_simulator_runs():
    calls = []
    wide = Circuit(24, [Repeat([Gate("rxx", (w, w + 1), (1.0,)) for w in range(23)], 10**5)])
    for circuits in ([BELL, wide], qst.circuits(qubits=20, max_depth=10**5)):
        with pytest.raises(qn.LimitError, match="max_work"):
            qn.verify(calls.append, circuits)
    assert not calls


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"simulator": "jacks"}, "unknown simulator"),
        ({"simulator": "absent.py:run"}, "no file absent.py"),
        ({"simulator": "math:rnu"}, "no function 'rnu'"),
        ({"dtype": "int8"}, "unknown dtype"),
        ({"dtype": "complex128", "target": "tpu"}, "no float64"),
        ({"target": "tpu-v9"}, "unknown target"),
        ({"precision": "hihgest"}, "unknown precision"),
        ({"quantity": "entopy"}, "Did you mean 'entropy'"),
        ({"observable": "Z"}, "does not apply"),
        ({"bit_order": "middle"}, "bit_order"),
        ({"atol": float("nan")}, "atol"),
        ({"examples": 0}, "examples"),
        ({"circuits": qst.circuits(noise=True)}, "no state vector"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(qn.Error, match=message):
        qn.verify(**options)
