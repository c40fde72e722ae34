"""Functions of a density matrix's eigenvalues, computed by mpmath."""

from typing import Any

from qnumcheck.core.errors import LimitError
from qnumcheck.exact import Fixed, mp_context

# mpmath takes about half a minute for a matrix of this size, and eight times that for the next.
MAX_SPECTRUM_QUBITS = 7


def check_spectrum_qubits(qubits: int) -> None:
    if qubits > MAX_SPECTRUM_QUBITS:
        raise LimitError(
            f"the eigenvalues of a density matrix of {qubits} qubits are past the limit of "
            f"{MAX_SPECTRUM_QUBITS} qubits"
        )


def von_neumann(density: Fixed) -> Any:
    """Return the entropy in bits."""
    check_spectrum_qubits((density.shape[0] - 1).bit_length())
    mp = mp_context(density.bits)
    eigenvalues = mp.eigh(_matrix(density, mp), eigvals_only=True)
    return mp.fsum(-value * mp.log(value, 2) for value in eigenvalues if 0 < value < 1)


def uhlmann(first: Fixed, second: Fixed) -> Any:
    """Return (tr √(√ρ σ √ρ))². The roots of eigenvalues near zero keep only half the digits."""
    mp = mp_context(first.bits)
    values, vectors = mp.eigh(_matrix(first, mp))
    factor = vectors * mp.diag([mp.sqrt(max(value, 0)) for value in values])
    squares = mp.eigh(factor.H * _matrix(second, mp) * factor, eigvals_only=True)
    return mp.fsum(mp.sqrt(square) for square in squares if square > 0) ** 2


def _matrix(density: Fixed, mp: Any) -> Any:
    return mp.matrix([[mp.mpc(entry) for entry in row] for row in density.to_mpmath()])
