"""Refined factorisations satisfy their defining equations, in mpmath's own arithmetic."""

import mpmath
import numpy as np
import pytest
import scipy.linalg

from qnumcheck.core.errors import LimitError
from qnumcheck.exact.multiprecision import MpmathEngine, Stored

RANDOM = np.random.default_rng(0)
SIZE, BITS = 12, 256
ENGINE = MpmathEngine(BITS)
REAL = RANDOM.normal(size=(SIZE, SIZE))
COMPLEX = REAL + 1j * RANDOM.normal(size=(SIZE, SIZE))
WHOLE = RANDOM.integers(-4, 5, (SIZE, 3)) + 1j * RANDOM.integers(-4, 5, (SIZE, 3))
GRADES = 2.0 ** (-12 * np.arange(SIZE))
HERMITIAN = {
    "real": REAL + REAL.T,
    "complex": COMPLEX + COMPLEX.conj().T,
    "repeated": np.kron(np.eye(3), (COMPLEX + COMPLEX.conj().T)[:4, :4]),
    "clustered": np.ones((SIZE, SIZE)) + np.diag(np.arange(SIZE) // 2 * 2.0**-50),
    "nearly the identity": np.eye(SIZE) + 1e-40 * (REAL + REAL.T),
    "of low rank": WHOLE @ WHOLE.conj().T,
    "graded": (REAL + REAL.T) * np.outer(GRADES, GRADES),
    "ill-conditioned": scipy.linalg.hilbert(SIZE),
    "huge": 1e300 * (REAL + REAL.T),
    "zero": np.zeros((SIZE, SIZE)),
}
OTHERS = {
    "tall": COMPLEX[:, :5],
    "wide": REAL[:3],
    "a column": REAL[:, :1],
    "tall, of low rank": WHOLE @ WHOLE[:7].T,
    "nearly unitary": np.linalg.qr(COMPLEX)[0],
}


@pytest.fixture(autouse=True)
def _precision():
    with mpmath.workprec(2 * BITS):
        yield


def plain(*arrays):
    return [Stored(ENGINE, array).to_mpmath() for array in arrays]


def assert_equal(got, expected):
    assert abs(got - expected).max() <= 2.0**-200 * abs(expected).max()


def assert_unitary(matrix):
    assert_equal(matrix.conj().T @ matrix, np.eye(len(matrix)))


@pytest.mark.parametrize("name", HERMITIAN)
def test_eigh(name):
    values, vectors = plain(*ENGINE.eigh(np.tril(HERMITIAN[name])))
    assert_unitary(vectors)
    assert abs(vectors * values @ vectors.conj().T - HERMITIAN[name]).max() <= (
        2.0**-180 * abs(HERMITIAN[name]).max()
    )
    assert list(values) == sorted(values)
    assert_equal(*plain(ENGINE.eigenvalues(HERMITIAN[name])), values)


@pytest.mark.parametrize("name", HERMITIAN | OTHERS)
def test_svd(name):
    matrix = (HERMITIAN | OTHERS)[name]
    u, values, vh = plain(*ENGINE.svd(matrix))
    assert_unitary(u)
    assert_unitary(vh)
    product = u[:, : len(values)] * values @ vh[: len(values)]
    assert abs(product - matrix).max() <= 2.0**-180 * abs(matrix).max()
    assert [*values, 0] == sorted([*values, 0], reverse=True)


def test_missing_levels_are_zero_and_repeated_ones_equal():
    assert list(ENGINE.eigenvalues(HERMITIAN["of low rank"])).count(0) == SIZE - 3
    assert list(ENGINE.singular_values(OTHERS["tall, of low rank"])).count(0) == 4
    assert len(set(ENGINE.eigenvalues(HERMITIAN["repeated"]))) == 4


@pytest.mark.parametrize("matrix", [REAL, COMPLEX, REAL * GRADES**0.1])
def test_triangular_factors(matrix):
    thirds = ENGINE("div", matrix, 3.0)
    *factors, _, order = ENGINE.refined("lu", thirds)
    low, high, given = plain(*factors, thirds)
    assert_equal(np.tril(low) @ np.triu(high), given[order])
    q, r = plain(*ENGINE.refined("qr", thirds[:, :7]))
    assert_unitary(q)
    assert_equal(q @ np.triu(r), given[:, :7])
    positive = ENGINE.hermitian(ENGINE.matmul(ENGINE.adjoint(thirds), thirds))
    low, given = plain(*ENGINE.refined("cholesky", positive), positive)
    assert_equal(np.tril(low) @ np.tril(low).conj().T, given)


def test_a_solve_keeps_the_digits_of_its_smallest_entries():
    chain = 3 * np.eye(SIZE) - 2.0**-30 * np.eye(SIZE, k=-1)
    [inverse] = plain(*ENGINE.refined("solve", chain, np.eye(SIZE)))
    assert abs(inverse[-1, 0] * 3**SIZE * 2 ** (30 * (SIZE - 1)) - 1) < 2.0**-200
    assert not np.triu(inverse, 1).any()


@pytest.mark.parametrize("name", ["qr", "cholesky"])
def test_a_singular_matrix_is_left_to_elimination_or_refused(name):
    assert ENGINE.refined(name, HERMITIAN["of low rank"]) is None
    with pytest.raises(LimitError, match="singular"):
        ENGINE.refined(name, np.ones((400, 400)))
