"""The form in which a group's state is held: whole, sparse or as a matrix product."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.limits import MAX_STATE_QUBITS, MAX_WORK, check_work
from qnumcheck.core.errors import LimitError
from qnumcheck.oracle.dense import DenseDensityMatrix, DenseState
from qnumcheck.oracle.evolution import check_density_qubits
from qnumcheck.oracle.groups import FEW_WIRES, Group
from qnumcheck.oracle.matrix_product import MAX_BOND, MatrixProductState
from qnumcheck.oracle.sparse import MAX_AMPLITUDES, SparseState
from qnumcheck.oracle.state import HeldState

# Two arrays of complex128 take 2 GB at this width.
MAX_DOUBLE_QUBITS = 26
# Gates × amplitudes: a few seconds for a whole state, and a tenth of that in complex128.
QUICK_WORK = 1 << 27
_DOUBLE_SPEED = 16


def held(circuit: Circuit, bits: int, in_double: bool = False) -> HeldState:
    """Return the final state. ``in_double`` lets a large whole one be computed in complex128."""
    for form in _compact_forms(circuit, in_double):
        with suppress(LimitError):  # It has more terms at these digits than it had in its trial.
            return form(circuit, bits)
    _check_whole(circuit, in_double)
    return held_whole(circuit, bits, in_double)


def held_whole(circuit: Circuit, bits: int, in_double: bool = False) -> DenseState:
    if circuit.is_noisy:
        return DenseDensityMatrix(circuit, bits + 3 * circuit.qubits)
    return DenseState(circuit, bits, in_double and circuit.qubits > FEW_WIRES)


def is_compact(circuit: Circuit, in_double: bool = False) -> bool:
    return next(iter(_compact_forms(circuit, in_double)), None) is not None


def check_forms(groups: Iterable[Group], max_work: float, in_double: bool = False) -> None:
    """Refuse groups that no form can hold, or that are too much work together."""
    circuits = [group.circuit for group in groups if not is_compact(group.circuit, in_double)]
    check_whole(circuits, max_work, in_double)


def check_whole(circuits: Sequence[Circuit], max_work: float, in_double: bool = False) -> None:
    for circuit in circuits:
        _check_whole(circuit, in_double)
    widest = max((circuit.state_wires for circuit in circuits), default=0)
    check_work(sum(map(whole_work, circuits)) >> widest, widest, max_work)


def whole_work(circuit: Circuit) -> int:
    return circuit.size << circuit.state_wires


def _check_whole(circuit: Circuit, in_double: bool) -> None:
    if circuit.is_noisy:
        check_density_qubits(circuit.qubits)
    most = MAX_DOUBLE_QUBITS if in_double else MAX_STATE_QUBITS
    if circuit.qubits > most:
        raise LimitError(
            f"the answer depends on {circuit.qubits:,} wires that act on each other, past the "
            f"limit of {most} qubits for a whole state. A wider one must have at most "
            f"{MAX_AMPLITUDES:,} amplitudes or a bond dimension of at most {MAX_BOND}, and be "
            "asked for no gradient. Ask instead for an expectation or the probabilities of a few "
            "wires, which need only their light cone; or use fewer layers; or use circuits whose "
            f"answer is known by construction: qst.circuits(qubits={circuit.qubits})"
        )


def _compact_forms(
    circuit: Circuit, in_double: bool
) -> Iterable[type[SparseState | MatrixProductState]]:
    if circuit.is_noisy or circuit.qubits <= FEW_WIRES:
        return
    if _passes_trial(SparseState, circuit):
        yield SparseState
    quick = min(QUICK_WORK * (_DOUBLE_SPEED if in_double else 1), MAX_WORK)
    if whole_work(circuit) > quick and _passes_trial(MatrixProductState, circuit):
        yield MatrixProductState


def _passes_trial(form: type[SparseState | MatrixProductState], circuit: Circuit) -> bool:
    # A circuit too long for either form may be too long even to hash.
    return circuit.size <= QUICK_WORK >> 8 and _tried(form, circuit)


@lru_cache(maxsize=64)
def _tried(form: type[SparseState | MatrixProductState], circuit: Circuit) -> bool:
    try:
        form.trial(circuit)
    except LimitError:
        return False
    return True
