"""The exact value of each quantity of a circuit."""

import math
from collections.abc import Callable, Iterable

from qnumcheck.circuits import Circuit, as_circuit
from qnumcheck.circuits.frameworks.observables import as_pauli_terms
from qnumcheck.circuits.limits import MAX_WORK
from qnumcheck.circuits.observable import ObservableLike
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.circuits.repeat import tally
from qnumcheck.core.arguments import whole_number
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.exact import Exact, bits_for, mp_context
from qnumcheck.exact.result import Digits, Numbers
from qnumcheck.oracle import observables, spectra
from qnumcheck.oracle.derivatives import pull_back
from qnumcheck.oracle.evolution import Evolution, check_density_qubits, check_size

DIGITS = 25
# The limbs of a Fixed hold twice this many, which a fidelity needs.
MAX_DIGITS = 40_000
# Up to this many gates × amplitudes, the digits of a tiny angle come at no cost worth saving.
_SMALL_WORK = 1 << 10


def state(circuit: object, *, digits: int = DIGITS, max_work: float = MAX_WORK) -> Exact:
    """Return the 2ⁿ amplitudes. Wire 0 is the most significant bit of the index."""
    return _for_user(circuit, Quantity("state"), digits, max_work)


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
    check_size(pure, max_work)
    check_size(mixed, max_work)
    digits = _checked_digits(digits)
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


def check(circuit: Circuit, quantity: Quantity, max_work: float) -> None:
    """Refuse, before any work, what the oracle cannot answer."""
    quantity.check(circuit)
    if quantity.name == "density_matrix":
        check_density_qubits(len(quantity.wires(circuit)))
    if quantity.name == "entropy":
        spectra.check_spectrum_qubits(len(_entropy_wires(circuit, quantity)))
    check_size(circuit, max_work)


def answer(
    circuit: Circuit, quantity: Quantity, digits: int = DIGITS, spare_bits: int = 0
) -> Exact:
    """Return a quantity of a circuit that has passed ``check``."""
    return Exact(_ANSWERS[quantity.name](circuit, quantity, bits_for(digits) + spare_bits), digits)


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


def _state(circuit: Circuit, quantity: Quantity, bits: int) -> Digits:
    return Evolution(circuit, bits).final()[:, 0]


def _probabilities(circuit: Circuit, quantity: Quantity, bits: int) -> Digits:
    # The norm of the answer may be as small as 2**(-qubits / 2), and sums gather errors.
    evolution = Evolution(circuit, bits + circuit.qubits)
    return observables.marginal(evolution, evolution.final(), quantity.wires(circuit))


def _density_matrix(circuit: Circuit, quantity: Quantity, bits: int) -> Digits:
    evolution = Evolution(circuit, bits + circuit.qubits)
    return observables.reduced(evolution, evolution.final(), quantity.wires(circuit))


def _measured(circuit: Circuit, quantity: Quantity, bits: int) -> Evolution:
    """Leave room for the sum over the terms and for the scaling of a density matrix's costate."""
    terms = len(quantity.observable(circuit).terms)
    return Evolution(
        circuit, bits + terms.bit_length() + (1 + 2 * circuit.is_noisy) * circuit.qubits
    )


def _expectation(circuit: Circuit, quantity: Quantity, bits: int) -> Digits:
    evolution = _measured(circuit, quantity, bits)
    final = evolution.final()
    column, exponent = observables.costate(evolution, final, quantity.observable(circuit))
    value = observables.inner(column, final).real.to_mpmath()[()]
    return Numbers(mp_context(evolution.bits).ldexp(value, exponent))


def _gradient(circuit: Circuit, quantity: Quantity, bits: int) -> Digits:
    # A repeat multiplies its angles' derivatives, and their errors, by its count.
    evolution = _measured(circuit, quantity, bits + circuit.size.bit_length())
    column, exponent = observables.costate(
        evolution, evolution.final(), quantity.observable(circuit)
    )
    slopes, _ = pull_back(evolution, circuit.operations, evolution.start(), column, evolution.wires)
    mp = mp_context(evolution.bits)
    return Numbers([mp.ldexp(slope, exponent + 1) for slope in slopes])


def _entropy_wires(circuit: Circuit, quantity: Quantity) -> tuple[int, ...]:
    """Both sides of a pure state have the same entropy, so the smaller one is taken."""
    wires = quantity.wires(circuit)
    rest = tuple(wire for wire in range(circuit.qubits) if wire not in wires)
    return wires if circuit.is_noisy or len(wires) <= len(rest) else rest


def _entropy(circuit: Circuit, quantity: Quantity, bits: int) -> Digits:
    # An error of 2**-bits in an eigenvalue near zero is `bits` times that in the entropy.
    evolution = Evolution(circuit, bits + 2 * circuit.qubits + bits.bit_length())
    density = observables.reduced(evolution, evolution.final(), _entropy_wires(circuit, quantity))
    return Numbers(spectra.von_neumann(density))


_ANSWERS: dict[str, Callable[[Circuit, Quantity, int], Digits]] = {
    "state": _state,
    "probabilities": _probabilities,
    "expectation": _expectation,
    "gradient": _gradient,
    "density_matrix": _density_matrix,
    "entropy": _entropy,
}
