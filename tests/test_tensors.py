"""torch's tensors serve wherever a check takes an array."""

import math
import subprocess
import sys

import numpy as np
import pennylane as qml
import pytest

import qnumcheck as qn
from qnumcheck.tensors import as_numpy

torch = pytest.importorskip("torch", reason="torch is not installed: see docs/torch.md")
pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf")

REAL = [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e5m2]
COMPLEX = [torch.complex128, torch.complex64, torch.complex32]
TURN = qn.Circuit(1, [qn.Gate("rx", (0,), (0.75,))])
STATE = [math.cos(0.375), -1j * math.sin(0.375)]


def tracked(values, dtype):
    return torch.tensor(np.array(values)).to(dtype).requires_grad_()


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_an_array_has_the_values_and_dtype_of_its_tensor(dtype):
    array = as_numpy(tracked([0.75, -3.0], dtype))
    assert (f"torch.{array.dtype}", array.tolist()) == (str(dtype), [0.75, -3.0])


def test_lazy_and_sparse_tensors_are_resolved():
    lazy = torch.tensor([1 + 2j]).conj()
    assert as_numpy(lazy).tolist() == [1 - 2j]
    assert as_numpy(lazy.imag).tolist() == [-2]
    assert as_numpy(torch.eye(2).to_sparse()).tolist() == [[1, 0], [0, 1]]
    with pytest.raises(qn.UsageError, match="cannot read the values of a tensor"):
        as_numpy(torch.ones(1, device="meta"))


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_a_state_is_held_to_its_dtype_and_keeps_its_conjugation(dtype):
    mirrored = tracked(np.conj(STATE), dtype)
    assert qn.assert_matches(mirrored.conj(), TURN, dtype=dtype)
    assert qn.verify(lambda circuit: list(mirrored.conj()), TURN, dtype=dtype)
    assert not qn.verify(lambda circuit: mirrored, TURN, dtype=dtype)


def test_a_result_in_half_precision_is_measured():
    value = tracked(math.cos(0.75), torch.bfloat16)
    outcome = qn.assert_matches(value, TURN, quantity="expectation", atol=0.01)
    assert outcome.error == pytest.approx(abs(187 / 256 - math.cos(0.75)))
    with pytest.raises(AssertionError, match="times the budget"):
        qn.assert_matches(value, TURN, quantity="expectation")


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_angles_and_weights(dtype):
    angles = tracked([0.75, 1.5, -0.5], dtype)
    assert qn.Gate("u3", (0,), angles).params == (0.75, 1.5, -0.5)
    assert qn.as_circuit(qml.tape.QuantumScript([qml.RX(angles[0], 0)])) == TURN
    assert float(qn.oracle.expectation(TURN, {"Z": angles[1]})) == pytest.approx(
        1.5 * math.cos(0.75)
    )
    template = qml.tape.QuantumScript([qml.AngleEmbedding(angles, range(3))])
    assert [gate.params[0] for gate in qn.as_circuit(template).gates()] == [0.75, 1.5, -0.5]


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_matrices(dtype):
    matrix = tracked([[0, 1j], [1, 0]], dtype).conj()
    expected = qn.Gate.from_matrix([[0, -1j], [1, 0]], (0,))
    assert qn.Gate.from_matrix(matrix, (0,)) == expected
    tape = qml.tape.QuantumScript([qml.QubitUnitary(matrix, 0)])
    assert qn.as_circuit(tape).operations == (expected,)
    start, end = tracked([0, 1], dtype), tracked([[1j, 0]], dtype).conj()
    assert qn.assert_chains_match(end, [["a"]], {"a": matrix}, start)
    assert qn.assert_chains_match(end, [[0]], matrix[None], start)
    with pytest.raises(AssertionError):
        qn.assert_chains_match(end.conj(), [[0]], [matrix], start)


def test_a_complex_tensor_is_no_angle():
    with pytest.raises(qn.UsageError, match="real numbers"):
        qn.Gate("rx", (0,), [tracked(1j, torch.complex64)])


@pytest.mark.slow
def test_those_without_tensors_never_import_torch():
    code = (
        "import sys, qnumcheck as qn; circuit = qn.Circuit(1, [qn.Gate('x', (0,))]);"
        "qn.assert_matches([0, 1], circuit); qn.advise(circuit, atol=1);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
