"""Each fault is caught with the default effort on ten seeds of ten, shrunk, and explained."""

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
    "one transposed gate": (with_matrices(lambda g, m: m.T if g.name == "rc3x" else m), {}, ""),
    "0.7071": (with_matrices(truncated), {}, "0.7071"),
    "small angles skipped": (with_angles(lambda t: 0 if abs(t) < 1e-5 else t), {}, "tiny"),
    "float16 angles": (with_angles(lambda t: float(np.float16(t))), {}, ""),
    "angles modulo 2 × 6.28319": (with_angles(lambda t: math.fmod(t, 2 * 6.28319)), {}, ""),
    "through complex64": (through_single, {"dtype": "complex128"}, "single-precision"),
    "TF32": ("jax", {"target": "gpu"}, "TF32"),
    "three passes": ("jax", {"target": "tpu-v5e", "precision": "high"}, "3 bfloat16 passes"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught_and_shrunk(fault):
    simulator, options, cause = FAULTS[fault]
    for seed in range(10):
        result = qn.verify(simulator, seed=seed, **options)
        assert result.status == "failed", result
        assert result.worst.error > result.worst.budget
        assert written_gates(result.worst.circuit) <= 4, result
        assert cause in str(result.causes), result


@pytest.mark.parametrize(("bits", "name"), [(8, "that bfloat16"), (11, "TF32")])
def test_rounding_is_told_by_its_size_where_nothing_is_emulated(bits, name):
    def rounded(gate, matrix):
        mantissas, exponents = np.frexp(matrix.view(np.float32))
        return np.ldexp(np.round(mantissas * 2**bits), exponents - bits).view(np.complex64)

    (cause,) = qn.verify(with_matrices(rounded), seed=0).causes
    assert name in cause.cause


def test_a_global_phase_is_a_fault_unless_it_is_allowed():
    simulator = with_matrices(lambda gate, matrix: matrix * (1j if gate.name == "rz" else 1))
    (cause,) = qn.verify(simulator, seed=0, examples=24).causes
    assert "global phase" in cause.cause
    assert qn.verify(simulator, seed=0, examples=24, up_to_phase=True)
