"""States, unitaries and density matrices, rich in the cases that break real code."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import DTypeLike, NDArray

from qnumcheck.circuits import Gate
from qnumcheck.circuits.limits import MAX_GATE_WIRES, MAX_STATE_QUBITS
from qnumcheck.circuits.table import GATES
from qnumcheck.core.arguments import count
from qnumcheck.core.errors import LimitError
from qnumcheck.strategies._angles import Angles, optional_dtype
from qnumcheck.strategies.choices import Choices, Drawn, Seeded, log_uniform

Array = NDArray[Any]
Maker = Callable[[Choices, int], Array]

_ORDINARY = Angles(("ordinary",), None)


def states(qubits: int, *, dtype: DTypeLike | None = None) -> st.SearchStrategy[Array]:
    """Generate unit vectors: basis, sparse, product, maximally entangled, nearly basis, random.

    With no ``dtype``, real-valued ones come as float64 and the rest as complex128.
    """
    return _arrays(_STATES, _checked(qubits, MAX_STATE_QUBITS), optional_dtype(dtype))


def unitaries(qubits: int, *, dtype: DTypeLike | None = None) -> st.SearchStrategy[Array]:
    """Generate unitaries: gates, permutations, reflections, nearly the identity, random.

    With no ``dtype``, real-valued ones come as float64, as when a user writes Pauli X by hand.
    """
    return _arrays(_UNITARIES, _checked(qubits, MAX_GATE_WIRES), optional_dtype(dtype))


def density_matrices(qubits: int, *, dtype: DTypeLike | None = None) -> st.SearchStrategy[Array]:
    """Generate density matrices: pure, nearly pure, of low rank, with equal eigenvalues, random.

    With no ``dtype``, real-valued ones come as float64 and the rest as complex128.
    """
    return _arrays(_DENSITIES, _checked(qubits, MAX_GATE_WIRES), optional_dtype(dtype))


def _checked(qubits: int, most: int) -> int:
    if (qubits := count("qubits", qubits)) > most:
        raise LimitError(f"{qubits} qubits are past this strategy's limit of {most} qubits")
    return qubits


@st.composite
def _arrays(draw: st.DrawFn, makers: tuple[Maker, ...], qubits: int, dtype: str | None) -> Array:
    # Only the sort and a seed are drawn. Given many alike draws, Hypothesis spends most of its
    # examples on copying one over another, and tries few that are really new.
    drawn = Drawn(draw)
    array = drawn.pick(makers)(Seeded(drawn.fraction()), qubits)
    if dtype is None and not np.imag(array).any():
        return np.real(array).astype(np.float64)
    return array.astype(dtype or np.complex128)


def _generator(choices: Choices) -> np.random.Generator:
    return np.random.default_rng(round(choices.fraction() * 2**53))


def _gaussian(choices: Choices, *shape: int) -> Array:
    real, imaginary = _generator(choices).normal(size=(2, *shape))
    return np.asarray(real + 1j * imaginary if choices.pick((False, True, True)) else real)


def _phases(choices: Choices, count: int) -> Array:
    """Return ones, signs, or any phases."""
    rng = _generator(choices)
    turns = np.exp(2j * math.pi * rng.random(count))
    turns[0] = choices.pick((1, turns[0]))
    return choices.pick((np.ones(count), rng.choice((1.0, -1.0), count), *[turns] * 6))


def _small(choices: Choices) -> float:
    return log_uniform(choices, 1e-2, 1e-17)


def _unit(vector: Array) -> Array:
    return np.asarray(vector / np.linalg.norm(vector))


def _basis_state(choices: Choices, qubits: int) -> Array:
    state = np.zeros(1 << qubits)
    state[int(choices.fraction() * len(state))] = 1
    return state


def _entangled_state(choices: Choices, qubits: int) -> Array:
    """|0…0⟩ + |1…1⟩, or with some bits flipped, with a relative phase."""
    state = np.zeros(1 << qubits, np.complex128)
    first = int(choices.fraction() * len(state) / 2)
    # These round to either side of the true value. The second puts a norm or overlap above 1.
    amplitude = choices.pick((1 / math.sqrt(2), *[math.sqrt(0.5)] * 3))
    state[[first, -1 - first]] = amplitude * _phases(choices, 2)
    return state


def _even_state(choices: Choices, qubits: int) -> Array:
    return _unit(_phases(choices, 1 << qubits))


def _random_state(choices: Choices, qubits: int) -> Array:
    return _unit(_gaussian(choices, 1 << qubits))


def _sparse_state(choices: Choices, qubits: int) -> Array:
    kept = (_generator(choices).random(1 << qubits) < 0.5) | (_basis_state(choices, qubits) > 0)
    return _unit(kept * _gaussian(choices, 1 << qubits))


def _product_state(choices: Choices, qubits: int) -> Array:
    return reduce(np.kron, map(_unit, _gaussian(choices, qubits, 2)))


def _nearly_basis_state(choices: Choices, qubits: int) -> Array:
    return _unit(_basis_state(choices, qubits) + _small(choices) * _random_state(choices, qubits))


_STATES = (
    _basis_state,
    _entangled_state,
    _even_state,
    _product_state,
    _sparse_state,
    _nearly_basis_state,
    _random_state,
)


def _state(choices: Choices, qubits: int) -> Array:
    return choices.pick(_STATES)(choices, qubits)


def _named_gates(choices: Choices, qubits: int) -> Array:
    factors = []
    while qubits:
        names = ["id", *(name for name, kind in GATES.items() if 0 < kind.wires <= qubits)]
        name = choices.pick(names)
        angles = [_ORDINARY.choose(choices) for _ in GATES[name].scales]
        factors.append(Gate(name, range(GATES[name].wires), angles).matrix())
        qubits -= GATES[name].wires
    return reduce(np.kron, factors)


def _permutation(choices: Choices, qubits: int) -> Array:
    return np.asarray(_generator(choices).permutation(np.diag(_phases(choices, 1 << qubits))))


def _diagonal(choices: Choices, qubits: int) -> Array:
    return np.diag(_phases(choices, 1 << qubits))


def _reflection(choices: Choices, qubits: int) -> Array:
    """All its eigenvalues but one are equal, and its determinant is -1."""
    return np.asarray(np.eye(1 << qubits) - 2 * _pure(choices, qubits))


def _orthonormal(matrix: Array) -> Array:
    basis, triangle = np.linalg.qr(matrix)
    return np.asarray(basis * np.sign(np.diag(triangle)))


def _nearly_identity(choices: Choices, qubits: int) -> Array:
    size = 1 << qubits
    return _orthonormal(np.eye(size) + _small(choices) * _gaussian(choices, size, size))


def _random_unitary(choices: Choices, qubits: int) -> Array:
    return _orthonormal(_gaussian(choices, 1 << qubits, 1 << qubits))


_UNITARIES = (_named_gates, _permutation, _diagonal, _reflection, _nearly_identity, _random_unitary)


def _hermitian(matrix: Array) -> Array:
    return np.asarray((matrix + matrix.conj().T) / 2)


def _pure(choices: Choices, qubits: int, make: Maker = _state) -> Array:
    state = make(choices, qubits)
    return _hermitian(np.outer(state, state.conj()))


def _entangled(choices: Choices, qubits: int) -> Array:
    return _pure(choices, qubits, _entangled_state)


def _mixture(choices: Choices, qubits: int) -> Array:
    """Some eigenvalues are zero; the others are equal, random, or fall over many decades."""
    rank = 1 + int(choices.fraction() ** 0.5 * (1 << qubits))
    falling = _small(choices) ** np.linspace(0, 1, rank)
    weights = choices.pick((np.ones(rank), 1 - _generator(choices).random(rank), falling))
    basis = choices.pick(_UNITARIES)(choices, qubits)[:, :rank]
    return _hermitian(basis * (weights / weights.sum()) @ basis.conj().T)


def _nearly_pure(choices: Choices, qubits: int) -> Array:
    share = _small(choices)
    noise = (
        _mixture(choices, qubits)
        if choices.pick((False, True))
        else np.eye(1 << qubits) / 2**qubits
    )
    return (1 - share) * _pure(choices, qubits) + share * noise


_DENSITIES = (_pure, _entangled, _nearly_pure, _mixture)
