"""Running the simulator under test, in the dtype and on the target asked for."""

import re
import traceback
from contextlib import suppress

from qnumcheck.circuits import Circuit, Gate
from qnumcheck.circuits.repeat import tally
from qnumcheck.core import context
from qnumcheck.core.errors import UnsupportedError, UsageError
from qnumcheck.core.loading import described_exception
from qnumcheck.emulation import Log, arithmetic
from qnumcheck.simulators import Simulator
from qnumcheck.targets import is_emulated
from qnumcheck.verification import peers
from qnumcheck.verification.comparison import Comparison, Outcome

# A simulator that has run this many circuits without JAX is taken not to use it.
_RUNS_WITHOUT_JAX = 10


class Harness:
    """Calls one simulator and judges what it returns."""

    def __init__(
        self,
        simulator: Simulator,
        comparison: Comparison,
        dtype: str | None,
        precision: str | None,
        max_work: float,
    ) -> None:
        self.simulator = simulator
        self.comparison = comparison
        self.dtype = dtype
        self.max_work = max_work
        self.emulated = simulator.may_use_jax and is_emulated(comparison.target)
        self._set_dtype = dtype
        self._precision = precision
        self.log = Log(comparison.target, lists=False)
        self._used_jax = False
        self._returns = 0

    def is_declared(self, circuit: Circuit) -> bool:
        return self._undeclared(circuit) is None

    def check(self, circuit: Circuit) -> None:
        if what := self._undeclared(circuit):
            raise UsageError(f"the simulator {self.simulator.name} does not declare {what}")
        self.comparison.check(circuit, self.max_work, self.dtype)

    def run(self, circuit: Circuit) -> Outcome:
        self.check(circuit)
        try:
            value = self._simulate(circuit)
        except NotImplementedError as error:
            raise _unsupported_gate(self.simulator.name, circuit, error) from error
        except UnsupportedError:
            raise
        except (Exception, SystemExit) as error:
            peers.raise_if_lost(error)
            problem = f"the simulator raised {described_exception(error)}"
            return self.comparison.broken(circuit, self.dtype, problem)
        self._returns += 1
        if self._returns >= _RUNS_WITHOUT_JAX:
            self.require_jax()
        return self.comparison.judge(value, circuit, self.dtype)

    def at_precision(self, precision: str) -> "Harness":
        return Harness(self.simulator, self.comparison, self._set_dtype, precision, self.max_work)

    def log_of(self, circuit: Circuit) -> Log:
        """Run a circuit once more, to list the emulated products and functions."""
        target = self.comparison.target if self.emulated else None
        with arithmetic(None, target, lists=True) as log, suppress(Exception):
            self._call(circuit)
        return log or Log(self.comparison.target, emulated=False)

    def require_jax(self) -> None:
        """Refuse to call a result emulated when nothing was."""
        if self.emulated and self._returns and not self._used_jax:
            raise UsageError(
                f"the simulator {self.simulator.name} ran no JAX computation, so the emulated "
                f"target {self.comparison.target} had no effect on it. Leave the target out."
            )

    def _undeclared(self, circuit: Circuit) -> str | None:
        gates, most = self.simulator.gates, self.simulator.max_qubits
        if most and circuit.qubits > most:
            return f"{circuit.qubits:,} qubits, only up to {most:,}"
        names = (g.name for g in tally(circuit.operations) if g.name not in gates) if gates else ()
        return next((f"the gate {name}" for name in names), None)

    def _simulate(self, circuit: Circuit) -> object:
        if not self.emulated and context.current().target is None:
            return self._call(circuit)
        with arithmetic(None, self.comparison.target) as log:
            value = self._call(circuit)
        self._used_jax |= log.computed
        self.log.include(log)
        return value

    def _call(self, circuit: Circuit) -> object:
        with arithmetic(self._set_dtype, precision=self._precision):
            return self.simulator(circuit, self.comparison.asked(circuit), self._set_dtype)


def _unsupported_gate(simulator: str, circuit: Circuit, error: Exception) -> UsageError:
    names = list(dict.fromkeys(gate.name for gate in tally(circuit.operations)))
    named = [name for name in names if name in re.findall(r"\w+", str(error))]
    suspects = named or _gates_in_hand(error) or names
    gate = f"the gate {suspects[0]}" if len(suspects) == 1 else f"one of {', '.join(suspects)}"
    return UsageError(
        f"the simulator {simulator} does not implement {gate} ({described_exception(error)}). "
        "Restrict the gate set to what it knows: --gates h,cx,rz on the command line, or "
        '@qn.simulator(gates=["h", "cx", "rz"]) on the function.'
    )


def _gates_in_hand(error: Exception) -> list[str]:
    """Name the gates that the innermost frame holding any had in its variables."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for frame in reversed(frames):
        if names := {value.name for value in frame.f_locals.values() if isinstance(value, Gate)}:
            return sorted(names)
    return []
