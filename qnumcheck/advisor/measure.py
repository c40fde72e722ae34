"""Circuits run in each arithmetic, and measured against the oracle.

An error within the margin is only lucky if one rounding in the format, or complex64's own error, or
for an expectation the error that the state's error makes likely, would use the margin up. A
trainable circuit's angles are moved by up to ±π, and the gradient of each expectation is judged by
its largest entry.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache
from itertools import product

import numpy as np

from qnumcheck.advisor.readouts import Readout, Workload, whole_state
from qnumcheck.advisor.recipes import RECIPES
from qnumcheck.advisor.result import Advice, Option, verdict_of
from qnumcheck.advisor.shot_noise import Oracle, shot_noise
from qnumcheck.budgets import full_scale
from qnumcheck.circuits import Circuit, Gate
from qnumcheck.circuits.limits import MAX_STATE_QUBITS
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.circuits.repeat import rewritten, tally
from qnumcheck.core.errors import LimitError
from qnumcheck.core.formats import DTYPES
from qnumcheck.core.progress import report
from qnumcheck.core.wording import listed
from qnumcheck.oracle import answers
from qnumcheck.setups import DOUBLE, FLOAT16_AUTOCAST, SINGLE, Setup
from qnumcheck.simulators import load_simulator
from qnumcheck.verification.norms import norm
from qnumcheck.verification.values import distance

# The sets of angles that stand for training, beside the circuit's own.
_VARIATIONS = 3
# Handing one gate to JAX takes as long as updating this many amplitudes.
_DISPATCH = 1 << 13
# A gradient takes about as long as this many plain runs.
_GRADIENT_RUNS = 10
# From a float16 angle PennyLane builds the other gates in complex32, where it raises or goes wrong.
_WITHOUT_COMPLEX32 = {"rx", "ry", "crx", "cry", "p"}


def advise_circuits(
    workload: Workload, atol: float | None, shots: int | None, trainable: bool, max_work: float
) -> Advice:
    """Judge each arithmetic by its worst readout, against ``atol`` or the noise of ``shots``."""
    given = values = list(workload.readouts)
    gates = {g.name for each in given for g in tally(each.circuit.operations) if g.angles}
    gradients = []
    if trainable and gates:
        # The members of a batch differ only in their angles, so one of them is varied for all.
        kinds = {(each.name, each.quantities, each.circuit.size): each for each in given}.values()
        values = given + [replace(r, circuit=moved) for r in kinds for moved in _varied(r.circuit)]
        gradients = list(dict.fromkeys(slope for each in values for slope in _gradients(each)))
    readouts = values + gradients
    _check(readouts, max_work)

    # Without an angle to round, half-precision angles are complex64 by another name.
    candidates = [setup for setup in RECIPES if gates or not DTYPES[setup.dtype].angles]
    problems = {}
    if unbuilt := sorted(gates - _WITHOUT_COMPLEX32):
        problems[FLOAT16_AUTOCAST] = (
            f"PennyLane needs complex32 for {listed(unbuilt)}; on a CPU it raises or goes wrong"
        )
    exact = cache(answers.answer)
    error_of = cache(lambda setup, readout, **how: _error(setup, readout, exact, **how))
    errors: dict[Setup, dict[Readout, float]] = {setup: {} for setup in candidates}
    steps = list(product(candidates, readouts))
    for done, (setup, readout) in enumerate(steps):
        report(setup.name, done, len(steps))
        errors[setup][readout] = math.inf if setup in problems else error_of(setup, readout)

    def floor(setup: Setup, circuit: Circuit, quantity: Quantity) -> float:
        """Return the least error to expect from other code, where roundings fall differently."""
        if quantity.name == "probabilities":
            return setup.roundoff * float(np.linalg.norm(np.asarray(exact(circuit, quantity))))
        if quantity.name != "expectation" or setup in problems:
            return setup.roundoff
        # One number can come out right by cancellation. An error of the state in a random
        # direction shifts it by about this much. Gates that are not unitary stretch all of it.
        spread: float = error_of(setup, whole_state(circuit), up_to_phase=True)
        if not DTYPES[setup.dtype].autocast:
            spread /= math.sqrt(1 << circuit.qubits)
        return full_scale(circuit, quantity) * max(setup.roundoff, spread)

    tolerance = atol or min(shot_noise(each, shots or 1, exact) for each in values)
    options = []
    for setup, found in errors.items():
        floors = [floor(setup, r.circuit, q) for r in given + gradients for q in r.quantities]
        # Whatever computes in complex64 cannot be relied on to beat plain complex64.
        floors += [] if setup == DOUBLE else errors[SINGLE].values()
        error = max(found[each] for each in values)
        gradient_error = max((found[each] for each in gradients), default=None)
        verdict = verdict_of(max(found.values()), max(floors), tolerance)
        selection = setup.name, setup.dtype, setup.target, setup.precision, setup.emulated
        options.append(
            Option(*selection, error, gradient_error, verdict, tolerance, problems.get(setup))
        )
    trials = workload.batch_size + _VARIATIONS * bool(gradients)
    quantity = listed(each.name for each in given)
    return Advice(tuple(options), tolerance, quantity, shots, trials, notes=workload.notes)


def _check(readouts: Sequence[Readout], max_work: float) -> None:
    """The oracle squares a repeat, but the simulator applies every gate of it."""
    work = 0
    for readout in readouts:
        circuit = readout.circuit
        if circuit.state_wires > MAX_STATE_QUBITS:
            raise LimitError(
                f"{circuit.qubits:,} qubits are past the advisor's limit of {MAX_STATE_QUBITS} "
                "qubits, or half as many with noise"
            )
        amplitudes = 1 << circuit.state_wires
        for quantity in readout.quantities:
            answers.check(circuit, quantity, max_work)
            runs = _GRADIENT_RUNS if quantity.name == "gradient" else 1
            work += runs * max(circuit.size, 1) * max(amplitudes, _DISPATCH)
    if not work <= max_work:
        raise LimitError(
            f"running {circuit.size:,} gates on {circuit.qubits} qubits takes a work of "
            f"{Decimal(work):.3g} in each arithmetic, past the limit of {max_work:.3g}; raise it "
            "with max_work= or --max-work"
        )


def _gradients(readout: Readout) -> list[Readout]:
    """Return the gradient of each expectation in a readout; if it has none, that of Z on wire 0."""
    observables = (each.given_observable for each in readout.quantities)
    return [Readout.of(readout.circuit, Quantity("gradient", each)) for each in observables]


def _varied(circuit: Circuit) -> Iterator[Circuit]:
    """Move each angle by up to half a turn, the same way on every call."""
    random = np.random.default_rng(0)

    def moved(gate: Gate) -> list[Gate]:
        if not gate.angles:
            return [gate]
        offsets = random.uniform(-math.pi, math.pi, len(gate.angles))
        return [Gate(gate.name, gate.wires, gate.angles + offsets)]

    for _ in range(_VARIATIONS):
        yield Circuit(circuit.qubits, rewritten(circuit.operations, moved))


def _error(setup: Setup, readout: Readout, exact: Oracle, up_to_phase: bool = False) -> float:
    circuit, simulator = readout.circuit, load_simulator("jax")
    with setup.in_force():
        found = [
            np.asarray(simulator(circuit, q, setup.dtype), complex) for q in readout.quantities
        ]
    truths = [exact(circuit, quantity) for quantity in readout.quantities]
    if readout.formula is None:
        return distance(found[0], truths[0], readout.name, up_to_phase=up_to_phase)
    gap = readout.formula(*found) - readout.formula(*map(np.asarray, truths))
    return norm(np.asarray(gap), readout.name)
