"""What is asked of a circuit: its state, or something computed from it."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from qnumcheck.circuits.circuit import Circuit
from qnumcheck.circuits.observable import Observable, ObservableLike, as_observable
from qnumcheck.core.arguments import choice, scalar, whole_number
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.core.wording import counted

# Each quantity, and the option that it takes.
QUANTITIES = {
    "state": None,
    "probabilities": "wires",
    "expectation": "observable",
    "gradient": "observable",
    "density_matrix": "wires",
    "entropy": "wires",
    "amplitudes": "indices",
}
MAX_INDICES = 100_000


@dataclass(frozen=True, init=False)
class Quantity:
    """A quantity's name with its option, checked. The defaults depend on the circuit."""

    name: str
    given_observable: ObservableLike | None
    given_wires: tuple[int, ...] | None
    given_indices: tuple[int, ...] | None

    def __init__(
        self,
        name: str = "state",
        observable: ObservableLike | None = None,
        wires: Iterable[int] | int | None = None,
        indices: Iterable[int] | int | None = None,
    ) -> None:
        name = choice("quantity", str(name).replace("-", "_").replace(" ", "_"), QUANTITIES)
        for option, value in (("observable", observable), ("wires", wires), ("indices", indices)):
            if value is not None and QUANTITIES[name] != option:
                users = " and ".join(q for q, takes in QUANTITIES.items() if takes == option)
                raise UsageError(f"{option} does not apply to the quantity {name}, only to {users}")
        if isinstance(observable, Iterator):
            observable = list(observable)
        if observable is not None:
            as_observable(observable)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "given_observable", observable)
        object.__setattr__(self, "given_wires", None if wires is None else _distinct(wires))
        object.__setattr__(self, "given_indices", None if indices is None else _indices(indices))

    def written_observable(self, circuit: Circuit) -> ObservableLike:
        """The observable as it was given, else Z on wire 0."""
        if self.given_observable is None:
            return "Z".ljust(circuit.qubits, "I")
        return self.given_observable

    def observable(self, circuit: Circuit) -> Observable:
        return as_observable(self.written_observable(circuit), circuit.qubits)

    def wires(self, circuit: Circuit) -> tuple[int, ...]:
        """The wires that were given, else wire 0 for an entropy and all of them for the rest."""
        if self.given_wires is None:
            return (0,) if self.name == "entropy" else tuple(range(circuit.qubits))
        if max(self.given_wires) >= circuit.qubits:
            raise UsageError(
                f"wires {self.given_wires} are outside the circuit's, 0 to {circuit.qubits - 1}"
            )
        return self.given_wires

    def check(self, circuit: Circuit) -> None:
        """Refuse a circuit that does not have this quantity."""
        if self.name in ("state", "amplitudes") and circuit.is_noisy:
            raise UsageError(
                "a circuit with noise channels has no state vector: "
                "ask for its density_matrix, probabilities, expectation or entropy"
            )
        self.observable(circuit)
        self.wires(circuit)
        for place, index in enumerate(self.given_indices or ()):
            if not 0 <= index < 1 << circuit.qubits:
                raise UsageError(
                    f"the index {_shown(index)} (indices[{place}]) is outside the range of "
                    f"{counted(circuit.qubits, 'qubit')}, 0 to 2**{circuit.qubits} - 1"
                )

    def indices(self) -> tuple[int, ...]:
        if self.given_indices is None:
            raise UsageError("the quantity amplitudes needs indices, as in indices=[0, 5]")
        return self.given_indices


def _indices(given: Iterable[int] | int) -> tuple[int, ...]:
    given = scalar(given)
    is_many = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    items: Any = given if is_many else [given]
    indices = list(islice(items, MAX_INDICES + 1))
    if len(indices) > MAX_INDICES:
        raise LimitError(f"the indices are past the limit of {MAX_INDICES:,}")
    if not indices:
        raise UsageError("indices must hold at least one index")
    return tuple(whole_number(f"indices[{at}]", x, least=None) for at, x in enumerate(indices))


def _shown(index: int) -> str:
    """Python refuses to write out a number of thousands of digits."""
    return str(index) if index.bit_length() <= 256 else f"of {index.bit_length():,} bits"


def _distinct(given: Iterable[int] | int) -> tuple[int, ...]:
    given = scalar(given)
    try:
        wires = tuple(map(operator.index, given if isinstance(given, Iterable) else [given]))
    except TypeError:
        wires = ()
    if not wires or min(wires) < 0 or len(set(wires)) < len(wires):
        raise UsageError(f"wires must be one or more distinct numbers from 0 up, not {given!r}")
    return wires
