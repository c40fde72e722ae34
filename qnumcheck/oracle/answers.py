"""The exact value of each quantity of a circuit."""

import math
from collections.abc import Callable, Iterable

from qnumcheck.circuits import Circuit, Gate, as_circuit
from qnumcheck.circuits.frameworks.observables import as_pauli_terms
from qnumcheck.circuits.gate import MULTI_CONTROLLED
from qnumcheck.circuits.limits import MAX_STATE_QUBITS, MAX_WORK
from qnumcheck.circuits.modifiers import controlled, inverse
from qnumcheck.circuits.observable import ObservableLike
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.circuits.repeat import expanded, rewritten, tally
from qnumcheck.core.arguments import limit, whole_number
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.exact import Exact, Fixed, bits_for, mp_context
from qnumcheck.exact.result import Digits, Numbers
from qnumcheck.oracle import forms, measurements, observables, spectra
from qnumcheck.oracle.classical import without_known_controls
from qnumcheck.oracle.evolution import Evolution, check_density_qubits
from qnumcheck.oracle.factored_state import FactoredState
from qnumcheck.oracle.groups import Group, is_kept_whole, separated, whole
from qnumcheck.oracle.steps import Wires

DIGITS = 25
# The limbs of a Fixed hold twice this many, which a fidelity needs.
MAX_DIGITS = 40_000
# Up to this many gates × amplitudes, the digits of a tiny angle come at no cost worth saving.
_SMALL_WORK = 1 << 10


def state(circuit: object, *, digits: int = DIGITS, max_work: float = MAX_WORK) -> Exact:
    """Return the 2ⁿ amplitudes. Wire 0 is the most significant bit of the index."""
    return _for_user(circuit, Quantity("state"), digits, max_work)


def amplitudes(
    circuit: object, indices: Iterable[int], *, digits: int = DIGITS, max_work: float = MAX_WORK
) -> Exact:
    """Return the amplitudes at some indices of the state, which are integers of any size."""
    return _for_user(circuit, Quantity("amplitudes", indices=indices), digits, max_work)


def probabilities(
    circuit: object,
    wires: Iterable[int] | None = None,
    *,
    digits: int = DIGITS,
    max_work: float = MAX_WORK,
) -> Exact:
    """Return the probability of each outcome on ``wires``, by default all of them."""
    return _for_user(circuit, Quantity("probabilities", wires=wires), digits, max_work)


def expectation(
    circuit: object, observable: ObservableLike, *, digits: int = DIGITS, max_work: float = MAX_WORK
) -> Exact:
    """Return the expectation of a Pauli string, or of a weighted sum of them."""
    return _for_user(
        circuit, Quantity("expectation", as_pauli_terms(observable, circuit)), digits, max_work
    )


def gradient(
    circuit: object, observable: ObservableLike, *, digits: int = DIGITS, max_work: float = MAX_WORK
) -> Exact:
    """Differentiate an expectation by every angle as written; a repeated one counts once."""
    return _for_user(
        circuit, Quantity("gradient", as_pauli_terms(observable, circuit)), digits, max_work
    )


def density_matrix(
    circuit: object,
    wires: Iterable[int] | None = None,
    *,
    digits: int = DIGITS,
    max_work: float = MAX_WORK,
) -> Exact:
    """Return the density matrix of ``wires``, in their order; by default all of them."""
    return _for_user(circuit, Quantity("density_matrix", wires=wires), digits, max_work)


def entropy(
    circuit: object, wires: Iterable[int], *, digits: int = DIGITS, max_work: float = MAX_WORK
) -> Exact:
    """Return the von Neumann entropy of ``wires``, in bits."""
    return _for_user(circuit, Quantity("entropy", wires=wires), digits, max_work)


def fidelity(
    circuit: object, other: object, *, digits: int = DIGITS, max_work: float = MAX_WORK
) -> Exact:
    """Return the fidelity of two circuits' final states: |⟨ψ|φ⟩|² where both are pure."""
    pure, mixed = sorted(map(as_circuit, (circuit, other)), key=lambda each: each.is_noisy)
    if pure.qubits != mixed.qubits:
        raise UsageError(f"a fidelity needs equal widths, not {pure.qubits} and {mixed.qubits}")
    digits = _checked_digits(digits)
    work = max(map(forms.whole_work, (pure, mixed)))
    is_held = pure.qubits <= MAX_STATE_QUBITS and work <= limit("max_work", max_work)
    if not (is_held or mixed.is_noisy):
        return _fidelity_by_undoing(pure, mixed, digits, max_work)
    for each in (pure, mixed):
        forms.check_whole([each], max_work)
    bits = bits_for(digits) + 2 * pure.qubits
    if pure.is_noisy:
        spectra.check_spectrum_qubits(pure.qubits)
        bits *= 2
    evolutions = Evolution(pure, bits), Evolution(mixed, bits)
    evolutions[0].bits = evolutions[1].bits = max(evolution.bits for evolution in evolutions)
    first, second = (evolution.final().reshape(1 << pure.qubits, -1) for evolution in evolutions)
    if pure.is_noisy:
        return Exact(Numbers(spectra.uhlmann(first, second)), digits)
    if mixed.is_noisy:
        return Exact(observables.inner(first, second @ first).real, digits)
    overlap = observables.inner(first, second)
    return Exact((overlap * overlap.conj()).real, digits)


def check(circuit: Circuit, quantity: Quantity, max_work: float, in_double: bool = False) -> None:
    """Refuse, before any exact work, what the oracle cannot answer."""
    quantity.check(circuit)
    limit("max_work", max_work)
    name, wires = quantity.name, quantity.wires(circuit)
    if name == "amplitudes":
        FactoredState(circuit, in_double).check(max_work)
    elif name in ("expectation", "gradient"):
        observable = quantity.observable(circuit)
        cones = measurements.terms_for(circuit, observable, as_written=name == "gradient")
        groups = [group for cone in cones for group in cone.groups]
        if name == "gradient":
            forms.check_whole([group.circuit for group in groups], max_work)
        else:
            forms.check_forms(groups, max_work, in_double)
    elif name == "state":
        check_outcomes(circuit.qubits, MAX_STATE_QUBITS)
        forms.check_whole([group.circuit for group in _all_groups(circuit)], max_work)
    else:
        if name == "density_matrix":
            check_density_qubits(len(wires))
        if name == "probabilities":
            check_outcomes(len(wires), MAX_STATE_QUBITS)
        groups = measurements.groups_for(circuit, wires)
        for group in groups if name == "entropy" else ():
            _check_entropy(group, wires)
        forms.check_forms(groups, max_work, in_double)


def check_outcomes(qubits: int, most: int) -> None:
    if qubits > most:
        raise LimitError(
            f"a number for every outcome of {qubits:,} qubits is past the limit of {most} qubits. "
            'Ask instead for some amplitudes (quantity="amplitudes", indices=), for the '
            "probabilities of a few wires, or for an expectation"
        )


def answer(
    circuit: Circuit,
    quantity: Quantity,
    digits: int = DIGITS,
    spare_bits: int = 0,
    in_double: bool = False,
) -> Exact:
    """Return a quantity of a circuit that has passed ``check``.

    ``in_double`` lets a large state be computed in complex128, which then limits the digits.
    """
    bits = bits_for(digits) + spare_bits
    return Exact(_ANSWERS[quantity.name](circuit, quantity, bits, in_double), digits)


def _for_user(given: object, quantity: Quantity, digits: int, max_work: float) -> Exact:
    circuit = as_circuit(given)
    check(circuit, quantity, max_work)
    spare_bits = 0
    if circuit.size << circuit.qubits <= _SMALL_WORK:
        # A tiny angle makes an amplitude as tiny, and a probability of its square.
        params = (param for gate in tally(circuit.operations) for param in gate.angles)
        spare_bits = -2 * min([0, *(math.frexp(param)[1] for param in params)])
    return answer(circuit, quantity, _checked_digits(digits), spare_bits)


def _checked_digits(given: int) -> int:
    if (digits := whole_number("digits", given)) > MAX_DIGITS:
        raise LimitError(f"{digits:,} digits are past the limit of {MAX_DIGITS:,}")
    return digits


def _all_groups(circuit: Circuit) -> list[Group]:
    if is_kept_whole(circuit):
        return [whole(circuit)]
    return separated(without_known_controls(circuit).operations, range(circuit.qubits))


def _check_entropy(group: Group, wires: Wires) -> None:
    """Both sides of a pure state have the same entropy, so the smaller one counts."""
    own = len(group.own(wires))
    if not forms.is_compact(group.circuit):
        rest = own if group.circuit.is_noisy else len(group.wires) - own
        spectra.check_spectrum_qubits(min(own, rest) if group.circuit.size else 0)


def _fidelity_by_undoing(first: Circuit, second: Circuit, digits: int, max_work: float) -> Exact:
    """⟨φ|ψ⟩ is the first amplitude after one circuit and the inverse of the other."""

    def without_u2(gate: Gate) -> list[Gate]:  # Its inverse would hold a rounded π/2.
        if gate.name.removeprefix(MULTI_CONTROLLED) != "u2":
            return [gate]
        (*controls, wire), (phi, lam) = gate.wires, gate.params
        parts = [("p", [lam]), ("z", []), ("h", []), ("p", [phi])]
        return list(expanded(controlled([Gate(n, [wire], a) for n, a in parts], controls)))

    undone = inverse(rewritten(second.operations, without_u2))
    both = Circuit(first.qubits, [*first.operations, *undone])
    (amplitude,) = amplitudes(both, [0], digits=digits + 1, max_work=max_work).to_mpmath()
    return Exact(Numbers(abs(mp_context(bits_for(digits + 1)).mpc(amplitude)) ** 2), digits)


def _state(circuit: Circuit, quantity: Quantity, bits: int, in_double: bool) -> Fixed:
    groups = _all_groups(circuit)
    bits += (len(groups) > 1) * circuit.qubits
    parts = [
        (group.wires, forms.held_whole(group.circuit, bits, in_double).final) for group in groups
    ]
    return measurements.joined(parts, tuple(range(circuit.qubits)))


_ANSWERS: dict[str, Callable[[Circuit, Quantity, int, bool], Digits]] = {
    "state": _state,
    "amplitudes": lambda circuit, quantity, bits, in_double: Numbers(
        FactoredState(circuit, in_double).amplitudes(quantity.indices(), bits)
    ),
    "probabilities": lambda circuit, quantity, bits, in_double: measurements.probabilities(
        circuit, quantity.wires(circuit), bits, in_double
    ),
    "density_matrix": lambda circuit, quantity, bits, in_double: measurements.density_matrix(
        circuit, quantity.wires(circuit), bits, in_double
    ),
    "entropy": lambda circuit, quantity, bits, in_double: Numbers(
        measurements.entropy(circuit, quantity.wires(circuit), bits, in_double)
    ),
    "expectation": lambda circuit, quantity, bits, in_double: Numbers(
        measurements.expectation(circuit, quantity.observable(circuit), bits, in_double)
    ),
    "gradient": lambda circuit, quantity, bits, _: Numbers(
        measurements.gradient(circuit, quantity.observable(circuit), bits)
    ),
}
