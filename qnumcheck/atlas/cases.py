"""One input of a row: how it is commonly computed, how else it can be, and its exact value."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import mpmath
import numpy as np

from qnumcheck import budgets, oracle
from qnumcheck.atlas import formulas
from qnumcheck.atlas.runner import Runner
from qnumcheck.circuits import Circuit, Gate
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.exact import Exact
from qnumcheck.exact.result import Numbers
from qnumcheck.oracle import answers
from qnumcheck.setups import Setup
from qnumcheck.targets import get_target

STATE = Quantity("state")
# 1 − ⟨Z⟩ is 5e-25 at the smallest angle, and needs 20 digits beyond that.
_DIGITS = 45


@dataclass(frozen=True)
class Case:
    """A quantity of a circuit, as the simulator computes it. ``x`` places it on a plot."""

    label: str
    circuit: Circuit
    quantity: Quantity = STATE
    x: float | None = field(default=None, kw_only=True)

    @property
    def circuits(self) -> tuple[Circuit, ...]:
        return (self.circuit,)

    def exact(self) -> Exact:
        return answers.answer(self.circuit, self.quantity)

    def computed(self, run: Runner) -> Any:
        return run(self.circuit, self.quantity)

    def rewritten(self, run: Runner) -> Any:
        """Compute the same thing by the row's stable formula, where it has one."""
        raise NotImplementedError

    def budget(self, setup: Setup) -> float | None:
        return budgets.bound(self.circuit, self.quantity, setup.dtype, get_target(setup.target))


class Rotation(Case):
    """A circuit of rotations, whose period in each angle is 4π."""

    def rewritten(self, run: Runner) -> Any:
        angles = map(formulas.reduced_angle, _angles(self.circuit))
        return run(_with_angles(self.circuit, angles), self.quantity)


class Repeated(Case):
    """One rotation, many times over."""

    def rewritten(self, run: Runner) -> Any:
        gate = next(self.circuit.gates())
        angle = formulas.merged_angle(gate.params[0], self.circuit.size)
        return run(Circuit(self.circuit.qubits, [Gate(gate.name, gate.wires, [angle])]), STATE)


class SmallAmplitude(Case):
    """The amplitude that a small RX on wire 0 moves out of |0…0⟩."""

    def exact(self) -> Exact:
        amplitudes = oracle.state(self.circuit, digits=_DIGITS).to_mpmath()
        return Exact(Numbers(amplitudes[len(amplitudes) // 2].imag), _DIGITS)

    def computed(self, run: Runner) -> Any:
        amplitudes = run(self.circuit, STATE).ravel()
        return amplitudes[len(amplitudes) // 2] * -1j


class Complement(Case):
    """1 − ⟨Z⟩ on wire 0."""

    def exact(self) -> Exact:
        z = answers.answer(self.circuit, self.quantity, _DIGITS).to_mpmath()
        return Exact(Numbers(mpmath.fsub(1, z, exact=True)), _DIGITS)

    def computed(self, run: Runner) -> Any:
        return 1 - run(self.circuit, self.quantity)

    def rewritten(self, run: Runner) -> Any:
        return formulas.one_minus_z(run(self.circuit, Quantity("probabilities", wires=(0,))))


class ParameterShift(Case):
    """A gradient from two expectation values for each angle."""

    def computed(self, run: Runner) -> Any:
        return self.rewritten(run)

    def rewritten(self, run: Runner) -> Any:
        angles, cost = _angles(self.circuit), partial(self.cost, run)
        return [formulas.parameter_shift(cost, angles, i) for i in range(len(angles))]

    def cost(self, run: Runner, angles: Sequence[float]) -> Any:
        expectation = Quantity("expectation", self.quantity.given_observable)
        return run(_with_angles(self.circuit, angles), expectation)

    def budget(self, setup: Setup) -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class FiniteDifference(ParameterShift):
    """A gradient from differences over a small step: forward, or central."""

    step: float
    central: bool

    def computed(self, run: Runner) -> Any:
        angles = np.array(_angles(self.circuit))
        steps = self.step * np.eye(len(angles))
        ahead = np.array([self.cost(run, list(angles + step)) for step in steps])
        if not self.central:
            return (ahead - self.cost(run, list(angles))) / self.step
        behind = np.array([self.cost(run, list(angles - step)) for step in steps])
        return (ahead - behind) / (2 * self.step)


class Entropy(Case):
    """The entropy of the leading wires of a pure state."""

    def rewritten(self, run: Runner) -> Any:
        rows = 1 << len(self.quantity.wires(self.circuit))
        amplitudes = run(self.circuit, STATE).astype(run.dtype)
        return formulas.entropy_from_amplitudes(amplitudes.reshape(rows, -1))


@dataclass(frozen=True, kw_only=True)
class Fidelity(Case):
    """The fidelity of two noisy circuits' density matrices."""

    other: Circuit

    @property
    def circuits(self) -> tuple[Circuit, ...]:
        return self.circuit, self.other

    def exact(self) -> Exact:
        return oracle.fidelity(self.circuit, self.other)

    def computed(self, run: Runner) -> Any:
        return run.simulator.own("fidelity")(*self._densities(run))

    def rewritten(self, run: Runner) -> Any:
        return formulas.fidelity_from_roots(*(m.astype(run.dtype) for m in self._densities(run)))

    def budget(self, setup: Setup) -> None:
        return None

    def _densities(self, run: Runner) -> list[Any]:
        return [run(each, Quantity("density_matrix")) for each in self.circuits]


class Exponential(Case):
    """The state that a lone RX makes, with its matrix built as exp(−iθX/2)."""

    def computed(self, run: Runner) -> Any:
        theta, pauli = self._parts(run)
        return run.stored(run.simulator.own("expm")(-0.5j * theta * pauli))[:, 0]

    def rewritten(self, run: Runner) -> Any:
        return run.stored(formulas.pauli_rotation(*self._parts(run)))[:, 0]

    def _parts(self, run: Runner) -> tuple[Any, Any]:
        return run.angle(*_angles(self.circuit)), Gate("x", (0,)).matrix(run.dtype)


def _angles(circuit: Circuit) -> list[float]:
    return [angle for gate in circuit.gates() for angle in gate.angles]


def _with_angles(circuit: Circuit, angles: Iterable[float]) -> Circuit:
    rest = iter(angles)
    gates = (Gate(g.name, g.wires, [next(rest) for _ in g.angles]) for g in circuit.gates())
    return Circuit(circuit.qubits, gates)
