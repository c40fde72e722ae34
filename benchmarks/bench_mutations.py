"""How many small faults, each in one gate of an honest simulator, a default ``verify`` catches.

Each search is the default one, but ends at its first failure, and all share the exact answers.
"""

import copy
import math
import random
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from unittest.mock import patch

import numpy as np
import numpy_simulator as honest
from ratios import Ratio

from qnumcheck import Gate, strategies
from qnumcheck.circuits.limits import MAX_WORK
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.circuits.repeat import tally
from qnumcheck.search import DEFAULT_EXAMPLES
from qnumcheck.simulators import load_simulator
from qnumcheck.strategies.gate_sets import DEFAULT_GATES, angle_count, width
from qnumcheck.targets import get_target
from qnumcheck.verification.comparison import Comparison
from qnumcheck.verification.domain import Domain
from qnumcheck.verification.harness import Harness
from qnumcheck.verification.plan import StrategyRun

SEEDS = range(5)
OF_AN_ANGLE = {
    "an angle under 1e-5 is dropped": lambda angle: angle * (abs(angle) >= 1e-5),
    "an angle is wrapped at 2π": lambda angle: math.fmod(angle, 2 * math.pi),
    "an angle has the wrong sign": lambda angle: -angle,
    "an angle is off by 1e-5": lambda angle: angle + 1e-5,
}
OF_AN_ENTRY = {
    "an entry has the wrong sign": lambda entry: -entry,
    "an entry is off by 1e-5 of itself": lambda entry: entry * (1 + 1e-5),
}


def with_angle(change, index, gate, dtype):
    params = [change(angle) if i == index else angle for i, angle in enumerate(gate.params)]
    return honest.matrix(Gate(gate.name, gate.wires, params), dtype)


def with_entry(change, place, gate, dtype):
    matrix = honest.matrix(gate, dtype)
    matrix[place] = change(matrix[place])
    return matrix


def mutants(seed):
    """Yield the sort of fault, its gate and that gate's matrix, for each that changes a matrix."""
    for name in DEFAULT_GATES:
        gate = Gate(name, range(width(name)), [7.3] * angle_count(name))
        small = Gate(name, gate.wires, [5e-6] * angle_count(name))
        place = tuple(random.Random(f"{seed}{name}").choice(np.argwhere(gate.matrix()).tolist()))
        faults = [(sort, partial(with_entry, how, place)) for sort, how in OF_AN_ENTRY.items()]
        for index in range(angle_count(name)):
            faults += [(sort, partial(with_angle, how, index)) for sort, how in OF_AN_ANGLE.items()]
        for sort, matrix in faults:
            gaps = [matrix(each, complex) - honest.matrix(each, complex) for each in (gate, small)]
            if np.abs(gaps).max() > 1e-12:
                yield sort, name, matrix


class MutantHarness(Harness):
    """Runs one mutant after another, and once for them all where a circuit lacks their gate."""

    def __init__(self):
        self.name, self.matrix, self._honest = None, None, cache(super().run)
        comparison = Comparison(Quantity(), get_target("cpu"), None, False, "big")
        super().__init__(load_simulator(self.simulate), comparison, "complex64", None, MAX_WORK)

    def simulate(self, circuit, dtype):
        def matrix(gate, dtype):
            return (self.matrix if gate.name == self.name else honest.matrix)(gate, dtype)

        return honest.run(circuit, dtype, matrix)

    def run(self, circuit):
        is_changed = any(gate.name == self.name for gate in tally(circuit.operations))
        return super().run(circuit) if is_changed else self._honest(circuit)


@patch.object(Domain, "offer", cache(Domain.offer))
@patch.object(Comparison, "exact", cache(Comparison.exact))
def study():
    runs, missed = Counter(), []
    for seed in SEEDS:
        harness = MutantHarness()
        fresh = StrategyRun(harness, strategies.circuits(), DEFAULT_EXAMPLES, seed)
        for sort, harness.name, harness.matrix in mutants(seed):
            runs[sort] += 1
            statuses = []
            for group in copy.copy(fresh).groups():
                statuses.append(group.worst.status)
                if group.worst.status == "failed":
                    break
            else:
                status = "inconclusive" if "inconclusive" in statuses else "passed"
                missed.append((sort, f"{harness.name} (seed {seed}: {status})"))
    return runs, missed


def measure() -> Iterator[Ratio]:
    runs, missed = study()
    for sort, count in runs.items():
        names = [name for each, name in missed if each == sort]
        detail = f"{count - len(names)} of {count} {' '.join(names)}"
        yield Ratio(f"{sort}: % failed", 100 - 100 * len(names) / count, detail=detail)
    detail = f"{runs.total() - len(missed)} of {runs.total()}"
    yield Ratio("all mutants: % failed", 100 - 100 * len(missed) / runs.total(), 98, detail=detail)
