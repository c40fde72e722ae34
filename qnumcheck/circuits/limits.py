"""The sizes past which a circuit is refused."""

from qnumcheck.core.arguments import limit
from qnumcheck.core.errors import LimitError

MAX_QUBITS = 10_000
# The widest state that is held whole.
MAX_STATE_QUBITS = 24
# A wider circuit is called wide: its whole state is too slow to compute for every example.
NARROW_QUBITS = 20
MAX_GATES = 100_000_000
MAX_NESTING = 100
# A gate's matrix is dense, and has a million entries at this width.
MAX_GATE_WIRES = 10
# Gates × amplitudes: a few minutes' work for the oracle.
MAX_WORK = 10**10


def check_qubits(qubits: int) -> None:
    if qubits > MAX_QUBITS:
        raise LimitError(f"{_count(qubits)} qubits are past the limit of {MAX_QUBITS:,} qubits")


def check_gates(gates: int) -> None:
    if gates > MAX_GATES:
        raise LimitError(
            f"{_count(gates)} gates, once definitions and repeats are expanded, "
            f"are past the limit of 100 million ({MAX_GATES:,})"
        )


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise LimitError(f"repeats and definitions nest past the limit of {MAX_NESTING} levels")


def check_work(gates: int, wires: int, max_work: float) -> None:
    max_work = limit("max_work", max_work)
    if gates << wires > max_work:
        raise LimitError(
            f"{gates:,} gates × 2^{wires} numbers = {gates << wires:.3g} is past the work limit of "
            f"{max_work:.3g}; raise it with max_work= or --max-work"
        )


def _count(number: int) -> str:
    return f"{number:,}" if number < 10**18 else "more than 10^18"
