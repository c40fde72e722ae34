"""``advise``: the cheapest arithmetic that is accurate enough for one circuit."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qnumcheck.advisor.recipes import RECIPES
from qnumcheck.advisor.result import MARGIN, Advice, Option
from qnumcheck.budgets import full_scale
from qnumcheck.circuits import Circuit, Gate, as_circuit
from qnumcheck.circuits.limits import MAX_WORK
from qnumcheck.circuits.observable import ObservableLike, as_observable
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.circuits.repeat import rewritten, tally
from qnumcheck.core import arguments
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.core.formats import DTYPES
from qnumcheck.core.progress import Progress, listening, report
from qnumcheck.exact import Exact
from qnumcheck.oracle import answers
from qnumcheck.setups import DOUBLE, SINGLE, Setup
from qnumcheck.simulators import load_simulator
from qnumcheck.verification.values import distance

_Oracle = Callable[[Circuit, Quantity], Exact]

# The sets of angles that stand for training, beside the circuit's own.
_VARIATIONS = 3
# Handing one gate to JAX takes as long as updating this many amplitudes.
_DISPATCH = 1 << 13
# A gradient takes about as long as this many plain runs.
_GRADIENT_RUNS = 10


def advise(
    circuit: object,
    *,
    atol: float | None = None,
    shots: int | None = None,
    observable: ObservableLike | None = None,
    trainable: bool = False,
    max_work: float = MAX_WORK,
    progress: Progress | None = None,
) -> Advice:
    """Run a circuit in each arithmetic, and find the cheapest whose error is small enough.

    The tolerance is ``atol``, or the noise of ``shots`` measurements. It applies to the expectation
    of ``observable``; without one, to the state (``atol``) or the probabilities (``shots``).
    ``trainable`` tries other angles as well, and holds the gradient to the same tolerance.
    """
    if (atol is None) == (shots is None):
        raise UsageError("give one tolerance: atol (--atol), or shots (--shots) for shot noise")
    if shots is None:
        tolerance = arguments.tolerance("atol", atol, may_be_zero=False)
    else:
        shots = arguments.whole_number("shots", shots, most=10**18)
    max_work = arguments.limit("max_work", max_work)
    given = as_circuit(circuit)
    has_angles = any(gate.angles for gate in tally(given.operations))
    quantities = [_quantity(given, observable, shots)]
    if trainable and has_angles:
        quantities.append(Quantity("gradient", quantities[0].given_observable))
    for quantity in quantities:
        answers.check(given, quantity, max_work)
    trials = [given, *(_varied(given) if len(quantities) > 1 else ())]
    _check_work(given, len(trials) * (1 + _GRADIENT_RUNS * (len(quantities) - 1)), max_work)

    # Without an angle to round, half-precision angles are complex64 by another name.
    candidates = [setup for setup in RECIPES if has_angles or not DTYPES[setup.dtype].angles]
    exact = cache(answers.answer)
    steps = list(product(candidates, trials))
    measured: dict[Setup, list[list[float]]] = {setup: [] for setup in candidates}
    floors = {}
    with listening(progress) if progress else nullcontext():
        for done, (setup, trial) in enumerate(steps):
            report(setup.name, done, len(steps))
            measured[setup].append([_error(setup, trial, q, exact) for q in quantities])
            if trial is given:
                floors[setup] = _floor(setup, given, quantities, exact)

    if shots is not None:
        tolerance = min(_shot_noise(trial, quantities[0], shots, exact) for trial in trials)
    errors = {setup: np.max(each, axis=0).tolist() for setup, each in measured.items()}
    options = []
    for setup in candidates:
        # Whatever computes in complex64 cannot be relied on to beat plain complex64.
        floor = floors[setup] if setup == DOUBLE else max(floors[setup], *errors[SINGLE])
        options.append(_option(setup, errors[setup], floor, tolerance))
    return Advice(tuple(options), tolerance, quantities[0].name, shots, len(trials))


def _check_work(circuit: Circuit, runs: int, max_work: float) -> None:
    """The oracle squares a repeat, but the simulator applies every gate of it."""
    amplitudes = 1 << circuit.qubits * (2 if circuit.is_noisy else 1)
    work = runs * circuit.size * max(amplitudes, _DISPATCH)
    if not work <= max_work:
        raise LimitError(
            f"running {circuit.size:,} gates on {circuit.qubits} qubits takes a work of {work:.3g} "
            f"in each arithmetic, past the limit of {max_work:.3g}; raise it with max_work= or "
            "--max-work"
        )


def _quantity(circuit: Circuit, observable: ObservableLike | None, shots: int | None) -> Quantity:
    if observable is not None:
        return Quantity("expectation", as_observable(observable, circuit.qubits).terms)
    return _whole(circuit) if shots is None else Quantity("probabilities")


def _whole(circuit: Circuit) -> Quantity:
    return Quantity("density_matrix" if circuit.is_noisy else "state")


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


def _shot_noise(circuit: Circuit, quantity: Quantity, shots: int, exact: _Oracle) -> float:
    """Return the standard error of an estimate that gives each Pauli string this many shots.

    An outcome that is certain has no noise, so it is held to the weight of one shot instead.
    """
    if quantity.name == "probabilities":
        probabilities = np.asarray(exact(circuit, quantity))
        return math.sqrt(max(1 - probabilities @ probabilities, 1 / shots) / shots)
    final = np.asarray(exact(circuit, _whole(circuit)))
    terms = quantity.observable(circuit).terms
    measured = [term for term in terms if term[1].strip("I")] or terms
    deviations = (w * math.sqrt(max(1 - _mean(final, p) ** 2, 1 / shots)) for w, p in measured)
    return math.hypot(*deviations) / math.sqrt(shots)


def _mean(final: NDArray[Any], paulis: str) -> float:
    """Return the expectation of a Pauli string in a state or a density matrix."""
    flips, signs = (int("".join("01"[p in some] for p in paulis), 2) for some in ("XY", "YZ"))
    index = np.arange(len(final))
    pairs = final[index, index ^ flips] if final.ndim == 2 else final * final[index ^ flips].conj()
    phases = 1j ** paulis.count("Y") * (-1.0) ** np.bitwise_count(index & signs)
    return float((phases @ pairs).real)


def _error(
    setup: Setup, circuit: Circuit, quantity: Quantity, exact: _Oracle, up_to_phase: bool = False
) -> float:
    with setup.in_force():
        value = np.asarray(load_simulator("jax")(circuit, quantity, setup.dtype), complex)
    return distance(value, exact(circuit, quantity), quantity.name, up_to_phase=up_to_phase)


def _floor(setup: Setup, circuit: Circuit, quantities: Sequence[Quantity], exact: _Oracle) -> float:
    """Return the least error to expect from other code, where roundings fall differently."""
    if quantities[-1].name == "probabilities":
        return setup.roundoff * float(np.linalg.norm(np.asarray(exact(circuit, quantities[-1]))))
    if quantities[0].name != "expectation":
        return setup.roundoff
    # One number can come out right by cancellation. An error of the state in a random direction
    # shifts it by about this much.
    spread = _error(setup, circuit, _whole(circuit), exact, True) / math.sqrt(1 << circuit.qubits)
    return full_scale(circuit, quantities[0]) * max(setup.roundoff, spread)


def _option(setup: Setup, errors: Sequence[float], floor: float, tolerance: float) -> Option:
    if max(errors) > tolerance:
        verdict = "misses"
    elif MARGIN * max(errors) > tolerance:
        verdict = "too close"
    else:
        verdict = "lucky" if MARGIN * floor > tolerance else "suffices"
    selection = setup.name, setup.dtype, setup.target, setup.precision, setup.emulated
    return Option(*selection, errors[0], errors[1] if len(errors) > 1 else None, verdict, tolerance)
