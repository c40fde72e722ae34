"""Each fault is caught with the default effort and shrunk: on one seed, and on more when slow.

A fault of a kind that ``verify`` knows is named. For any other, the small circuit must show it.
"""

import math

import numpy as np
import numpy_simulator as honest
import pytest

import qnumcheck as qn
from qnumcheck.verification.shrinking import written_gates


def with_matrices(change):
    def matrix(gate, dtype):
        return change(gate, honest.matrix(gate, dtype))

    return lambda circuit, dtype: honest.run(circuit, dtype, matrix)


def with_angles(change):
    def matrix(gate, dtype):
        return honest.matrix(qn.Gate(gate.name, gate.wires, map(change, gate.params)), dtype)

    return lambda circuit, dtype: honest.run(circuit, dtype, matrix)


def reversed_order(circuit, dtype):
    return honest.run(qn.Circuit(circuit.qubits, [*circuit.gates()][::-1]), dtype)


def through_single(circuit, dtype):
    return honest.run(circuit, dtype).astype(np.complex64).astype(dtype)


def truncated(gate, matrix):
    return (0.7071 * np.sign(matrix.real)).astype(matrix.dtype) if gate.name == "h" else matrix


FAULTS = {
    "reversed order": (reversed_order, {}, "gate order reversed"),
    "reversed wires": (lambda circuit, dtype: honest.run(circuit, dtype).T, {}, "wires reversed"),
    "conjugated gates": (with_matrices(lambda _, m: m.conj()), {}, "conjugated"),
    "transposed gates": (with_matrices(lambda _, m: m.T), {}, "transposed"),
    "0.7071": (with_matrices(truncated), {}, "0.7071"),
    "small angles skipped": (with_angles(lambda t: 0 if abs(t) < 1e-5 else t), {}, "tiny"),
    "float16 angles": (with_angles(lambda t: float(np.float16(t))), {}, "rounded to float16"),
    "through complex64": (through_single, {"dtype": "complex128"}, "single-precision"),
    "TF32": ("jax", {"target": "gpu"}, "TF32"),
    "three passes": ("jax", {"target": "tpu-v5e", "precision": "high"}, "3 bfloat16 passes"),
}


# Each with a test of whether a gate sets it off.
UNKNOWN_FAULTS = {
    "one transposed gate": (
        with_matrices(lambda g, m: m.T if g.name == "rc3x" else m),
        lambda gate: gate.name == "rc3x",
    ),
    "angles to three decimals": (
        with_angles(lambda t: round(t, 3) if abs(t) > 1e-3 else t),
        lambda gate: any(round(t, 3) != t for t in gate.params),
    ),
    "one gate a little long": (
        with_matrices(lambda g, m: m * np.float32([1, 1, 1, 1.001]) if g.name == "cz" else m),
        lambda gate: gate.name == "cz",
    ),
    "angles modulo 2 × 6.28319": (
        with_angles(lambda t: math.fmod(t, 2 * 6.28319)),
        lambda gate: any(abs(t) > 4 * math.pi for t in gate.params),
    ),
}


def failure(simulator, seed, **options):
    result = qn.verify(simulator, seed=seed, **options)
    assert result.status == "failed", result
    assert result.worst.error > result.worst.budget
    assert written_gates(result.worst.circuit) <= 4, result
    return result


@pytest.fixture(params=[0, pytest.param(1, marks=pytest.mark.slow)])
def seed(request):
    return request.param


# The arithmetic of these is slow to simulate.
@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in ("three passes", "TF32")))
        for name in FAULTS
    ],
)
def test_a_planted_fault_is_caught_shrunk_and_named(fault, seed):
    simulator, options, cause = FAULTS[fault]
    result = failure(simulator, seed, **options)
    (named,) = result.causes
    assert cause in str(named), result


@pytest.mark.slow
@pytest.mark.parametrize("fault", UNKNOWN_FAULTS)
def test_an_unknown_fault_is_shrunk_to_the_gate_that_sets_it_off(fault, seed):
    simulator, sets_it_off = UNKNOWN_FAULTS[fault]
    result = failure(simulator, seed)
    *_, last = result.worst.circuit.gates()
    assert sets_it_off(last), result
    assert not result.causes, result


@pytest.mark.parametrize(("bits", "name"), [(8, "that bfloat16"), (11, "TF32")])
def test_rounding_is_told_by_its_size_where_nothing_is_emulated(bits, name):
    def rounded(gate, matrix):
        mantissas, exponents = np.frexp(matrix.view(np.float32))
        return np.ldexp(np.round(mantissas * 2**bits), exponents - bits).view(np.complex64)

    (cause,) = qn.verify(with_matrices(rounded), seed=0, examples=24).causes
    assert name in cause.cause


def test_a_global_phase_is_a_fault_unless_it_is_allowed():
    simulator = with_matrices(lambda gate, matrix: matrix * (1j if gate.name == "rz" else 1))
    (cause,) = qn.verify(simulator, seed=0, examples=24).causes
    assert "global phase" in cause.cause
    assert qn.verify(simulator, seed=0, examples=24, up_to_phase=True)
