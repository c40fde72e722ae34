"""All that is known of a simulator, as one object, and how a name leads to it."""

import importlib.util
import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from qnumcheck.core.errors import UnsupportedError, UsageError
from qnumcheck.core.formats import DTYPES
from qnumcheck.core.loading import described_exception, load_function
from qnumcheck.core.wording import did_you_mean, listed

if TYPE_CHECKING:
    from qnumcheck.circuits import Circuit
    from qnumcheck.circuits.quantity import Quantity

#: A function, or its ``module:function`` or ``file.py:function``, which is imported on first use.
LazyFunction: TypeAlias = str | Callable[..., Any]
SimulatorLike: TypeAlias = "Simulator | LazyFunction"
Feature: TypeAlias = Literal["gradients", "noise channels", "half precision"]

SIMULATORS: "dict[str, Simulator]" = {}
MAX_HELD_WIRES = 30
BIT_ORDERS = ("big", "little")
ENTRY_POINTS = "qnumcheck.simulators"
#: The attribute in which ``@qn.simulator`` leaves some fields of a function's ``Simulator``.
DECLARATION = "qnumcheck_declaration"


@dataclass(frozen=True)
class Simulator:
    """``run`` takes a circuit, and whichever of dtype, quantity and its option it names."""

    name: str
    run: LazyFunction
    _: KW_ONLY
    title: str | None = None
    package: str | None = None
    """What must be importable. ``extra`` is the extra of qnumcheck that installs it."""
    extra: str | None = None
    distribution: str | None = None
    """Whose version the atlas records."""
    may_use_jax: bool = True
    lacks: tuple[Feature, ...] = ()
    fidelity: LazyFunction | None = None
    """What its users would call for two density matrices, as ``expm`` is for an exponential."""
    expm: LazyFunction | None = None
    gates: tuple[str, ...] | None = None
    """The only gates that it is given. ``None`` allows all, as it does for ``max_qubits``."""
    max_qubits: int | None = None
    bit_order: str = "big"

    def __call__(self, circuit: "Circuit", quantity: "Quantity", dtype: str | None) -> Any:
        import numpy as np

        from qnumcheck.circuits.quantity import QUANTITIES

        is_half = bool(dtype and DTYPES[dtype].is_half)
        self._refuse("gradients", quantity.name == "gradient", "gradients of its own")
        self._refuse("noise channels", circuit.is_noisy, "noise channels of its own")
        self._refuse("half precision", is_half, dtype)
        offered: dict[str, Any] = {"quantity": quantity.name}
        if dtype:
            offered["dtype"] = dtype if is_half else np.dtype(dtype)
        if QUANTITIES[quantity.name] == "observable":
            offered["observable"] = quantity.written_observable(circuit)
        if QUANTITIES[quantity.name] == "wires":
            offered["wires"] = quantity.wires(circuit)
        if QUANTITIES[quantity.name] == "indices":
            offered["indices"] = quantity.indices()
        # A framework's simulator that takes no indices holds the whole state.
        if self.distribution and "indices" not in self.options:
            check_held(circuit, self.name)
            if quantity.name == "amplitudes":
                state = np.asarray(self(circuit, type(quantity)("state"), dtype))
                return state.reshape(-1)[list(quantity.indices())]
        return self.own("run")(circuit, **{key: offered[key] for key in self.options & {*offered}})

    @cached_property
    def options(self) -> frozenset[str]:
        """The arguments after the circuit that ``run`` names."""
        function = self.own("run")
        try:
            _, *rest = inspect.signature(function).parameters.values()
        except ValueError:
            return frozenset()
        return frozenset(
            p.name for p in rest if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        )

    def own(self, name: Literal["run", "fidelity", "expm"]) -> Callable[..., Any]:
        """Return one of its functions, importing it if need be."""
        function: LazyFunction | None = getattr(self, name)
        if function is None:
            raise UnsupportedError(f"the simulator has no {name} of its own")
        if (
            self.package
            and isinstance(function, str)
            and not importlib.util.find_spec(self.package)
        ):
            install = self.extra and (
                f'. Install the extra qnumcheck[{self.extra}]: pip install ".[{self.extra}]" in a '
                "clone of qnumcheck"
            )
            raise UnsupportedError(
                f"the simulator {self.name} needs {self.package}, which is not installed"
                f"{install or ''}"
            )
        return load_function(function, "simulator") if isinstance(function, str) else function

    def _refuse(self, feature: Feature, is_needed: bool, words: str | None) -> None:
        if is_needed and feature in self.lacks:
            others = listed((s.name for s in SIMULATORS.values() if feature not in s.lacks), "or")
            raise UnsupportedError(f"the simulator {self.name} has no {words}; use {others}")


def check_held(circuit: "Circuit", name: str) -> None:
    """Refuse a state that would exhaust the memory of nearly any machine."""
    if circuit.state_wires > MAX_HELD_WIRES:
        raise UnsupportedError(
            f"the simulator {name} holds the whole state, which is limited to {MAX_HELD_WIRES} "
            f"qubits, or half as many with noise; this circuit has {circuit.qubits:,}"
        )


def register(simulator: Simulator) -> None:
    """Make a simulator known by its name to ``verify``, the command line and the atlas."""
    if SIMULATORS.setdefault(simulator.name, simulator) != simulator:
        raise UsageError(f"there is already a simulator named {simulator.name!r}")


def load_simulator(given: SimulatorLike) -> Simulator:
    """Find a simulator, and import the code that it runs."""
    if isinstance(given, str):
        is_reference = all(given.rpartition(":"))
        given = SIMULATORS.get(given) or (
            Simulator(given, given) if is_reference else _installed(given)
        )
    if not callable(given):
        raise UsageError(f"a simulator is a name or a function, not {type(given).__name__}")
    if not isinstance(given, Simulator):
        given = Simulator(getattr(given, "__name__", type(given).__name__), given)
    run = given.own("run")
    if isinstance(run, Simulator):
        return load_simulator(replace(run, name=given.name))
    declared = getattr(run.func if isinstance(run, partial) else run, DECLARATION, {})
    return replace(given, run=run, **declared)


def _installed(name: str) -> Simulator:
    """Load the simulator that an installed package offers under this name."""
    from importlib.metadata import entry_points

    offered = entry_points(group=ENTRY_POINTS)
    if name not in offered.names:
        names = [*SIMULATORS, *sorted(offered.names - {*SIMULATORS})]
        raise UsageError(
            f"unknown simulator {name!r}.{did_you_mean(name, names)} "
            f"Give one of {', '.join(names)}, or file.py:function, or module:function."
        )
    entry = offered[name]
    try:
        run = entry.load()
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load {entry.value}: {described_exception(error)}") from error
    if not callable(run):
        raise UsageError(f"{entry.value} must be a function, not {type(run).__name__}")
    return Simulator(name, run)
