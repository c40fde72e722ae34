"""Floating-point arithmetic on NumPy arrays, at a precision that the caller chooses.

The numbers live in ordinary NumPy arrays, so NumPy slices and rearranges them. Only the
arithmetic goes through an engine: ``Float64Engine`` is fast, and ``MpmathEngine`` serves any
number of bits.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


class Engine(ABC):
    """Arithmetic in which, as in IEEE 754, no operand raises an exception."""

    bits: int
    #: Numbers that agree to this many bits cannot be told from equal ones.
    trusted_bits: int

    @abstractmethod
    def __call__(self, function: str, *operands: ArrayLike) -> Array:
        """Apply an elementwise function, named as in ``float64.FUNCTIONS``."""

    @abstractmethod
    def lift(self, values: ArrayLike) -> Array:
        """Take machine numbers as they are."""

    @abstractmethod
    def power_of_two(self, exponent: int) -> Array: ...

    @abstractmethod
    def to_numpy(self, numbers: Array) -> Array:
        """Round to float64 or complex128."""

    @abstractmethod
    def matmul(self, left: Array, right: Array) -> Array:
        """Multiply matrices, or equal stacks of them."""

    @abstractmethod
    def eigh(self, matrix: Array) -> tuple[Array, Array]:
        """Return the ascending eigenvalues and the eigenvectors, from a lower triangle."""

    def eigenvalues(self, matrix: Array) -> Array:
        """Return the first result of ``eigh``."""
        return self.eigh(matrix)[0]

    @abstractmethod
    def eig(self, matrix: Array) -> tuple[Array, Array]:
        """Return the complex eigenvalues of a matrix, and its right eigenvectors."""

    @abstractmethod
    def svd(self, matrix: Array) -> tuple[Array, Array, Array]:
        """Return square ``u``, descending ``s`` and square ``vh``."""

    @abstractmethod
    def schur(self, matrix: Array) -> tuple[Array, Array]:
        """Return the complex triangular form of a matrix, and the unitary that leads to it."""

    def singular_values(self, matrix: Array) -> Array:
        return self.svd(matrix)[1]

    def refined(self, name: str, *matrices: Array) -> list[Array] | None:
        """Return what a function of ``refined_factors`` does, if that is quick and converges."""
        return None

    def alike(self, *arrays: Array) -> tuple[Array, ...]:
        """Return the arrays in one form of storage, so that NumPy can join them."""
        return arrays

    def is_complex(self, numbers: Array) -> bool:
        return np.iscomplexobj(self.to_numpy(numbers.flat[:1]))

    def cast(self, values: ArrayLike, like: Array) -> Array:
        """Lift real machine numbers, as complex ones if ``like`` is complex."""
        return self.lift(np.asarray(values, complex if self.is_complex(like) else float))

    def sizes(self, numbers: Array) -> Array:
        """Return the absolute values, as float64."""
        return np.asarray(np.abs(self.to_numpy(numbers)))

    def where(self, condition: ArrayLike, chosen: Array, other: Array) -> Array:
        return np.where(condition, *self.alike(chosen, other))

    def adjoint(self, matrix: Array) -> Array:
        return self("conj", matrix.swapaxes(-1, -2))

    def hermitian(self, matrix: Array) -> Array:
        """Return the Hermitian matrix that a lower triangle stands for."""
        whole = self.where(np.tri(len(matrix), dtype=bool), matrix, self.adjoint(matrix))
        diagonal = self("add", self("real", matrix.diagonal()), self.cast(0, matrix))
        return self.where(np.eye(len(matrix), dtype=bool), diagonal, whole)

    def fold(self, function: str, numbers: Array) -> Array:
        """Reduce the first axis, which must not be empty, pair by pair."""
        while len(numbers) > 1:
            half = len(numbers) // 2
            pairs = self(function, numbers[:half], numbers[half : 2 * half])
            odd = len(numbers) % 2
            numbers = np.concatenate(self.alike(pairs, numbers[-1:])) if odd else pairs
        return numbers[0, ...]
