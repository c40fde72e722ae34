"""A QNode's call, or a tape, as the circuits that it runs and what it reads from them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane import measurements as kinds

from qnumcheck.advisor.readouts import Readout, Workload, default_readout
from qnumcheck.circuits import Circuit
from qnumcheck.circuits.frameworks.pennylane import pauli_sentence, read, wire_labels
from qnumcheck.circuits.observable import ObservableLike
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.core.loading import described_exception

_OUTCOMES = (kinds.ProbabilityMP, kinds.SampleMP, kinds.CountsMP)


def tapes_of(qnode: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any]:
    """Return the tapes of one call, after the user's own transforms. Nothing is simulated."""
    try:
        with qml.QueuingManager.stop_recording():
            tapes: Sequence[Any] = qml.workflow.construct_batch(qnode, "user")(*args, **kwargs)[0]
    except Exception as error:
        raise UsageError(f"the QNode raised {described_exception(error)}") from error
    return tapes


def workload(tapes: Sequence[Any], observable: ObservableLike | None, sampled: bool) -> Workload:
    if isinstance(observable, Iterator):
        observable = list(observable)
    readouts, notes = [], []
    if len(tapes) > 1:
        notes.append(
            f"A transform makes {len(tapes)} tapes. Each is judged, but not how they are combined."
        )
    members = qml.transforms.broadcast_expand(tapes)[0]
    for tape in members:
        circuit = read(tape)
        default = default_readout(circuit, observable, sampled)
        if observable is not None or not tape.measurements:
            readouts.append(default)
            continue
        for measurement in tape.measurements:
            readout = _readout(tape, circuit, measurement, sampled)
            readouts.append(readout or default)
            if not readout and type(measurement) is not kinds.StateMP:
                instead = default.name.replace("_", " ")
                notes.append(f"In place of {measurement!r:.60}, the {instead} is judged.")
    return Workload(tuple(dict.fromkeys(readouts)), len(members), tuple(dict.fromkeys(notes)))


def _readout(tape: Any, circuit: Circuit, measurement: Any, sampled: bool) -> Readout | None:
    """Return what a measurement reads, or None if that is the state or has no exact answer."""
    order = wire_labels(tape)

    def on(name: str, labels: Iterable[Any] = measurement.wires) -> Quantity:
        return Quantity(name, wires=[order.index(label) for label in labels] or None)

    def mean(sentence: Any) -> Quantity:
        words = ((weight.real, word) for word, weight in sentence.items())
        terms = tuple((w, "".join(word[label] for label in order)) for w, word in words if w)
        return Quantity("expectation", terms or ((0.0, "I" * circuit.qubits),))

    def in_its_base(bits: Any) -> Any:
        return bits * math.log(2, measurement.log_base or math.e)

    if isinstance(measurement, kinds.ExpectationMP | kinds.VarianceMP):
        try:
            sentence = pauli_sentence(measurement.obs)
        except LimitError:
            return None
        if isinstance(measurement, kinds.ExpectationMP):
            return Readout.of(circuit, mean(sentence))
        if not sampled:
            moments = mean(sentence), mean(sentence @ sentence)
            return Readout("variance", circuit, moments, lambda first, second: second - first**2)
    if sampled or isinstance(measurement, _OUTCOMES):
        if measurement.obs is not None and (turns := measurement.diagonalizing_gates()):
            turned = tape.copy(operations=[*tape.operations, *turns])
            circuit, order = read(turned), wire_labels(turned)
        return Readout.of(circuit, on("probabilities"))
    if isinstance(measurement, kinds.DensityMatrixMP):
        return Readout.of(circuit, on("density_matrix"))
    if isinstance(measurement, kinds.PurityMP):
        return Readout("purity", circuit, (on("density_matrix"),), lambda rho: np.vdot(rho, rho))
    if isinstance(measurement, kinds.VnEntropyMP):
        return Readout("entropy", circuit, (on("entropy"),), in_its_base)
    if isinstance(measurement, kinds.MutualInfoMP):
        parts = *(on("entropy", side) for side in measurement.raw_wires), on("entropy")
        name = "mutual_information"
        return Readout(name, circuit, parts, lambda a, b, both: in_its_base(a + b - both))
    return None
