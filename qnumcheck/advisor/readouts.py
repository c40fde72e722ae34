"""What is read from a circuit, and so held to the tolerance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.observable import ObservableLike, as_observable
from qnumcheck.circuits.quantity import Quantity


@dataclass(frozen=True)
class Readout:
    """One quantity of a circuit, or a number that ``formula`` makes of several."""

    name: str
    circuit: Circuit
    quantities: tuple[Quantity, ...]
    formula: Callable[..., Any] | None = None

    @classmethod
    def of(cls, circuit: Circuit, quantity: Quantity) -> "Readout":
        return cls(quantity.name, circuit, (quantity,))


@dataclass(frozen=True)
class Workload:
    """Every measurement of every member of a batch. ``notes`` name what they leave out."""

    readouts: tuple[Readout, ...]
    batch_size: int = 1
    notes: tuple[str, ...] = ()


def whole_state(circuit: Circuit) -> Readout:
    return Readout.of(circuit, Quantity("density_matrix" if circuit.is_noisy else "state"))


def default_readout(circuit: Circuit, observable: ObservableLike | None, sampled: bool) -> Readout:
    """Return what is judged where a circuit's own measurement is not."""
    if observable is not None:
        terms = as_observable(observable, circuit.qubits).terms
        return Readout.of(circuit, Quantity("expectation", terms))
    return Readout.of(circuit, Quantity("probabilities")) if sampled else whole_state(circuit)
