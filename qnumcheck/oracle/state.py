"""What the oracle needs of a group's final state, in whichever form it is held."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qnumcheck.exact import Fixed
from qnumcheck.oracle.classical import Bits
from qnumcheck.oracle.steps import Wires


class HeldState(ABC):
    """A state whose error has a 2-norm below ``2**-bits``, for the bits that it was made with."""

    @abstractmethod
    def amplitudes(self, bits: Bits) -> list[Any]:
        """Return the amplitudes of a list of basis states, as mpmath's numbers."""

    @abstractmethod
    def rounded(self, bits: Bits) -> NDArray[np.complex128]:
        """Return the amplitudes of an array of basis states, in double precision."""

    @abstractmethod
    def samples(self, random: np.random.Generator, count: int) -> Bits:
        """Draw basis states as a measurement would."""

    @abstractmethod
    def expectation(self, paulis: str) -> Any:
        """Return the expectation of a Pauli string, as mpmath's number."""

    @abstractmethod
    def factor(self, wires: Wires, *, in_any_basis: bool = False) -> Fixed:
        """Return a matrix M such that M·M† is the density matrix of some wires."""

    def reduced(self, wires: Wires) -> Fixed:
        """Return the density matrix of some wires, in their order."""
        factor = self.factor(wires)
        return factor @ factor.adjoint

    def marginal(self, wires: Wires) -> Fixed:
        """Return the probabilities of the outcomes on some wires."""
        factor = self.factor(wires)
        return (factor * factor.conj()).real.sum(1)

    def with_spectrum_of(self, wires: Wires) -> Fixed:
        """Return a small matrix with the eigenvalues of the wires' density matrix, but for 0."""
        factor = self.factor(wires, in_any_basis=True)
        rows, columns = factor.shape
        return factor @ factor.adjoint if rows <= columns else factor.adjoint @ factor


def drawn(random: np.random.Generator, amplitudes: NDArray[Any], count: int) -> NDArray[np.int64]:
    """Draw places in an array of amplitudes, each as often as its probability says."""
    weights = np.abs(amplitudes) ** 2
    return random.choice(len(weights), count, p=weights / weights.sum())
