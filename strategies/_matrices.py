"""States, unitaries and density matrices, rich in the cases that break real code."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import DTypeLike, NDArray

from qnumcheck.circuits import Gate
from qnumcheck.circuits.limits import MAX_GATE_WIRES, MAX_QUBITS
from qnumcheck.circuits.table import GATES
from qnumcheck.errors import LimitError, UsageError
from qnumcheck.strategies._angles import Angles, optional_dtype
from qnumcheck.strategies._choices import Drawn, log_uniform

Array = NDArray[Any]
Maker = Callable[[Drawn, int], Array]

_ORDINARY = Angles(("ordinary",), None)


def states(qubits: int, *, dtype: DTypeLike | None = None) -> st.SearchStrategy[Array]:
    """Generate unit vectors: basis, sparse, product, maximally entangled, nearly basis, random.

    With no ``dtype``, real-valued ones come as float64 and the rest as complex128.
    """
    return _arrays(_state, _checked(qubits, MAX_QUBITS), optional_dtype(dtype))


def unitaries(qubits: int, *, dtype: DTypeLike | None = None) -> st.SearchStrategy[Array]:
    """Generate unitaries: gates, permutations, reflections, nearly the identity, random.

    With no ``dtype``, real-valued ones come as float64, as when a user writes Pauli X by hand.
    """
    return _arrays(_unitary, _checked(qubits, MAX_GATE_WIRES), optional_dtype(dtype))


def density_matrices(qubits: int, *, dtype: DTypeLike | None = None) -> st.SearchStrategy[Array]:
    """Generate density matrices: pure, nearly pure, of low rank, with equal eigenvalues, random.

    With no ``dtype``, real-valued ones come as float64 and the rest as complex128.
    """
    return _arrays(_density, _checked(qubits, MAX_GATE_WIRES), optional_dtype(dtype))


def _checked(qubits: int, most: int) -> int:
    if not hasattr(qubits, "__index__") or qubits < 1:
        raise UsageError(f"qubits must be a whole number from 1 up, not {qubits!r}")
    if qubits > most:
        raise LimitError(f"{qubits} qubits are past this strategy's limit of {most} qubits")
    return qubits


@st.composite
def _arrays(draw: st.DrawFn, make: Maker, qubits: int, dtype: str | None) -> Array:
    array = make(Drawn(draw), qubits)
    if dtype is None and not np.imag(array).any():
        return np.real(array).astype(np.float64)
    return array.astype(dtype or np.complex128)


def _generator(drawn: Drawn) -> np.random.Generator:
    return np.random.default_rng(round(drawn.fraction() * 2**53))


def _gaussian(drawn: Drawn, *shape: int) -> Array:
    real, imaginary = _generator(drawn).normal(size=(2, *shape))
    return np.asarray(real + 1j * imaginary if drawn.pick((False, True, True)) else real)


def _phases(drawn: Drawn, count: int) -> Array:
    """Return ones, signs, or any phases."""
    rng = _generator(drawn)
    turns = np.exp(2j * math.pi * rng.random(count))
    turns[0] = drawn.pick((1, turns[0]))
    return drawn.pick((np.ones(count), rng.choice((1.0, -1.0), count), turns, turns))


def _small(drawn: Drawn) -> float:
    return log_uniform(drawn, 1e-2, 1e-17)


def _unit(vector: Array) -> Array:
    return np.asarray(vector / np.linalg.norm(vector))


def _basis_state(drawn: Drawn, qubits: int) -> Array:
    state = np.zeros(1 << qubits)
    state[int(drawn.fraction() * len(state))] = 1
    return state


def _entangled_state(drawn: Drawn, qubits: int) -> Array:
    """|0…0⟩ + |1…1⟩, or with some bits flipped, with a relative phase."""
    state = np.zeros(1 << qubits, np.complex128)
    first = int(drawn.fraction() * len(state) / 2)
    # The two ways to write it round to either side of the true value.
    amplitude = drawn.pick((math.sqrt(0.5), 1 / math.sqrt(2)))
    state[[first, -1 - first]] = amplitude * _phases(drawn, 2)
    return state


def _even_state(drawn: Drawn, qubits: int) -> Array:
    return _unit(_phases(drawn, 1 << qubits))


def _random_state(drawn: Drawn, qubits: int) -> Array:
    return _unit(_gaussian(drawn, 1 << qubits))


def _sparse_state(drawn: Drawn, qubits: int) -> Array:
    kept = (_generator(drawn).random(1 << qubits) < 0.5) | (_basis_state(drawn, qubits) > 0)
    return _unit(kept * _gaussian(drawn, 1 << qubits))


def _product_state(drawn: Drawn, qubits: int) -> Array:
    return reduce(np.kron, map(_unit, _gaussian(drawn, qubits, 2)))


def _nearly_basis_state(drawn: Drawn, qubits: int) -> Array:
    return _unit(_basis_state(drawn, qubits) + _small(drawn) * _random_state(drawn, qubits))


def _state(drawn: Drawn, qubits: int) -> Array:
    makers = (_basis_state, _entangled_state, _entangled_state, _even_state, _product_state)
    others = (_sparse_state, _nearly_basis_state, _random_state)
    return drawn.pick((*makers, *others))(drawn, qubits)


def _named_gates(drawn: Drawn, qubits: int) -> Array:
    factors = []
    while qubits:
        names = ["id", *(name for name, kind in GATES.items() if 0 < kind.wires <= qubits)]
        name = drawn.pick(names)
        angles = [_ORDINARY.choose(drawn) for _ in GATES[name].scales]
        factors.append(Gate(name, range(GATES[name].wires), angles).matrix())
        qubits -= GATES[name].wires
    return reduce(np.kron, factors)


def _permutation(drawn: Drawn, qubits: int) -> Array:
    return np.asarray(_generator(drawn).permutation(np.diag(_phases(drawn, 1 << qubits))))


def _diagonal(drawn: Drawn, qubits: int) -> Array:
    return np.diag(_phases(drawn, 1 << qubits))


def _reflection(drawn: Drawn, qubits: int) -> Array:
    """All its eigenvalues but one are equal, and its determinant is -1."""
    return np.eye(1 << qubits) - 2 * _pure(drawn, qubits)


def _orthonormal(matrix: Array) -> Array:
    basis, triangle = np.linalg.qr(matrix)
    return np.asarray(basis * np.sign(np.diag(triangle)))


def _nearly_identity(drawn: Drawn, qubits: int) -> Array:
    size = 1 << qubits
    return _orthonormal(np.eye(size) + _small(drawn) * _gaussian(drawn, size, size))


def _random_unitary(drawn: Drawn, qubits: int) -> Array:
    return _orthonormal(_gaussian(drawn, 1 << qubits, 1 << qubits))


def _unitary(drawn: Drawn, qubits: int) -> Array:
    makers = (_named_gates, _permutation, _diagonal, _reflection, _nearly_identity, _random_unitary)
    return drawn.pick(makers)(drawn, qubits)


def _pure(drawn: Drawn, qubits: int) -> Array:
    state = _state(drawn, qubits)
    return np.outer(state, state.conj())


def _mixture(drawn: Drawn, qubits: int) -> Array:
    """Some eigenvalues are zero; the others are equal, random, or fall over many decades."""
    rank = 1 + int(drawn.fraction() ** 0.5 * (1 << qubits))
    falling = _small(drawn) ** np.linspace(0, 1, rank)
    weights = drawn.pick((np.ones(rank), 1 - _generator(drawn).random(rank), falling))
    basis = drawn.pick((_diagonal, _random_unitary, _unitary))(drawn, qubits)[:, :rank]
    return np.asarray(basis * (weights / weights.sum()) @ basis.conj().T)


def _nearly_pure(drawn: Drawn, qubits: int) -> Array:
    share = _small(drawn)
    noise = (
        _mixture(drawn, qubits) if drawn.pick((False, True)) else np.eye(1 << qubits) / 2**qubits
    )
    return (1 - share) * _pure(drawn, qubits) + share * noise


def _density(drawn: Drawn, qubits: int) -> Array:
    matrix = drawn.pick((_pure, _pure, _nearly_pure, _mixture, _mixture))(drawn, qubits)
    return np.asarray((matrix + matrix.conj().T) / 2)
