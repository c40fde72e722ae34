"""What is asked of a circuit: its state, or something computed from it."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from qnumcheck.circuits.circuit import Circuit
from qnumcheck.circuits.observable import Observable, ObservableLike, as_observable
from qnumcheck.core.arguments import choice, scalar
from qnumcheck.core.errors import UsageError

# Each quantity, and the option that it takes.
QUANTITIES = {
    "state": None,
    "probabilities": "wires",
    "expectation": "observable",
    "gradient": "observable",
    "density_matrix": "wires",
    "entropy": "wires",
}


@dataclass(frozen=True, init=False)
class Quantity:
    """A quantity's name with its option, checked. The defaults depend on the circuit."""

    name: str
    given_observable: ObservableLike | None
    given_wires: tuple[int, ...] | None

    def __init__(
        self,
        name: str = "state",
        observable: ObservableLike | None = None,
        wires: Iterable[int] | int | None = None,
    ) -> None:
        name = choice("quantity", str(name).replace("-", "_").replace(" ", "_"), QUANTITIES)
        for option, value in (("observable", observable), ("wires", wires)):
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
        if self.name == "state" and circuit.is_noisy:
            raise UsageError(
                "a circuit with noise channels has no state vector: "
                "ask for its density_matrix, probabilities, expectation or entropy"
            )
        self.observable(circuit)
        self.wires(circuit)


def _distinct(given: Iterable[int] | int) -> tuple[int, ...]:
    given = scalar(given)
    try:
        wires = tuple(map(operator.index, given if isinstance(given, Iterable) else [given]))
    except TypeError:
        wires = ()
    if not wires or min(wires) < 0 or len(set(wires)) < len(wires):
        raise UsageError(f"wires must be one or more distinct numbers from 0 up, not {given!r}")
    return wires
