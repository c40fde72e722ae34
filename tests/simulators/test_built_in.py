import importlib.util

import jax
import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck import Circuit, Gate
from qnumcheck import strategies as qst
from qnumcheck.circuits.table import CHANNELS
from qnumcheck.simulators.jax import run

DTYPES = ["complex64", pytest.param("complex128", marks=pytest.mark.slow)]
FEW_GATES = ["h", "ry", "u3", "cx", "crz"]
MIXED = ["probabilities", "expectation", "density_matrix", "entropy"]
OPTIONS = {
    "expectation": {"observable": "0.5*ZXI - YIZ"},
    "gradient": {"observable": "0.5*ZXI - YIZ"},
    "probabilities": {"wires": [2, 0]},
    "density_matrix": {"wires": [2, 0]},
    "entropy": {"wires": [2, 0]},
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("simulator", ["pennylane", "lightning", "cirq", "aer"])
def test_a_frameworks_states_pass(simulator, dtype):
    result = qn.verify(simulator, qst.circuits(max_depth=100), dtype=dtype, examples=32, seed=0)
    assert result, result


@pytest.mark.parametrize("simulator", ["jax", "pennylane", "lightning", "cirq", "aer"])
def test_the_gates_of_converted_circuits_are_run(simulator):
    spread = [Gate("ry", (wire,), (1.0 + wire,)) for wire in range(3)]
    given = Gate.from_matrix(Gate("cu3", (0, 1), (1, 2, 3)).matrix(), (2, 0))
    others = [Gate("gphase", (), (0.3,)), Gate("mcry", (1, 2, 0), (0.5,)), Gate("u0", (0,), (1,))]
    assert qn.verify(simulator, [Circuit(3, [*spread, given, *others])], dtype="complex128")


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("simulator", "noise", "quantities"),
    [
        ("jax", False, [*MIXED, "gradient"]),
        ("jax", True, [*MIXED, "gradient"]),
        ("pennylane", False, [*MIXED, "gradient"]),
        ("lightning", False, [*MIXED, "gradient"]),
        *((name, noise, MIXED) for name in ("cirq", "aer") for noise in (False, True)),
    ],
    ids=lambda value: str(value) if isinstance(value, str | bool) else "",
)
def test_every_other_quantity_passes(simulator, noise, quantities, dtype):
    circuits = qst.circuits(
        qubits=3, gates=[*FEW_GATES, *CHANNELS] if noise else FEW_GATES, max_depth=12
    )
    for quantity in quantities:
        options = {"quantity": quantity, **OPTIONS[quantity]}
        result = qn.verify(simulator, circuits, dtype=dtype, examples=8, seed=1, **options)
        assert result, result


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "bfloat16-angles", "float16-angles"])
def test_half_precision_meets_its_own_budget_and_not_single_precisions(dtype):
    result = qn.verify(
        "jax", qst.circuits(qubits=2, gates=FEW_GATES), dtype=dtype, examples=24, seed=0
    )
    assert result, result
    assert result.worst.error > 10 * qn.budget(result.worst.circuit, "complex64")


def test_float16_storage_keeps_subnormals():
    state = run(Circuit(1, [Gate("ry", (0,), (2e-6,))]), dtype="float16")
    assert complex(state[1]) == float(np.float16(1e-6))


def test_the_jax_simulator_does_not_compile_for_each_circuit():
    def circuit(first, second, count):
        return Circuit(11, [Gate("rx", (first,), (count,)), *[Gate("cx", (first, second))] * count])

    events = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    run(circuit(0, 1, 1))
    assert any("backend_compile" in event for event in events)
    events.clear()
    run(circuit(5, 2, 7))
    assert not events


def test_pennylanes_channels_pass_in_single_precision_and_show_their_offset_in_double():
    circuits = qst.circuits(qubits=2, gates=["ry", *CHANNELS], max_depth=12)
    for quantity in MIXED:
        assert qn.verify("pennylane", circuits, quantity=quantity, examples=8, seed=1)
    flip = Circuit(1, [Gate("bit_flip", (0,), (1.0,))])
    result = qn.verify("pennylane", flip, quantity="probabilities", dtype="complex128")
    assert result.status == "failed"
    assert result.worst.error == pytest.approx(2e-14, rel=0.05, abs=0)


def test_a_target_applies_to_pennylane():
    circuits = [Circuit(3, [Gate("u3", (0,), (1, 2, 3)), Gate("rxx", (0, 1), (1.0,))])]
    assert not qn.verify("pennylane", circuits, target="tpu")
    assert qn.verify("pennylane", circuits, target="tpu", precision="highest")


@pytest.mark.parametrize(
    ("simulator", "options", "message"),
    [
        ("aer", {"target": "tpu"}, "cannot apply"),
        ("lightning", {"target": "gpu"}, "cannot apply"),
        ("cirq", {"quantity": "gradient"}, "no gradients"),
        ("cirq", {"dtype": "bfloat16"}, "no bfloat16"),
    ],
)
def test_what_a_simulator_lacks_is_refused(simulator, options, message):
    with pytest.raises(qn.Error, match=message):
        qn.verify(simulator, **options)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(qn.UnsupportedError, match=r"qnumcheck\[qiskit\]"):
        qn.verify("aer")
