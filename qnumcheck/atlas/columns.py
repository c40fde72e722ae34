"""The columns of the atlas: each simulator in each arithmetic that it has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qnumcheck.core.wording import printable
from qnumcheck.setups import DOUBLE, EMULATED, HALVES, SINGLE, Setup
from qnumcheck.simulators import SIMULATORS, Simulator, load_simulator

REFERENCE = "jax"


@dataclass(frozen=True)
class Column:
    """A simulator, by the name that loads it, in one arithmetic."""

    simulator: str
    setup: Setup

    @property
    def spec(self) -> Simulator:
        """What is known of the simulator without loading it."""
        return SIMULATORS.get(self.simulator) or Simulator(self.simulator, self.simulator)

    @property
    def title(self) -> str:
        return printable(self.spec.title or self.simulator)

    @property
    def name(self) -> str:
        return self.setup.name if self.simulator == REFERENCE else f"{self.title} {self.setup.name}"


def columns(simulators: Sequence[str] = (), quick: bool = False) -> tuple[Column, ...]:
    """Return the columns of the simulators named, beside JAX on the CPU; by default, of all."""
    chosen = dict.fromkeys([REFERENCE, *(simulators or SIMULATORS)])
    return tuple(
        Column(name, setup) for name in chosen for setup in _setups(name, simulators, quick)
    )


def _setups(name: str, named: Sequence[str], quick: bool) -> Iterator[Setup]:
    yield from (DOUBLE, SINGLE)
    if name == REFERENCE and (name in named or not named):
        yield from (*EMULATED, *HALVES)
    elif name != REFERENCE and name in named and _may_use_jax(name):
        yield from (setup for setup in EMULATED if not quick or setup.precision == "default")


def _may_use_jax(name: str) -> bool:
    # Loading a user's simulator here also refuses a wrong name before any work.
    return (SIMULATORS.get(name) or load_simulator(name)).may_use_jax
