"""From a name, a ``file.py:function`` or a callable to something that can be run."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.quantity import QUANTITIES, Quantity
from qnumcheck.core.errors import UnsupportedError, UsageError
from qnumcheck.core.formats import DTYPES
from qnumcheck.core.wording import did_you_mean

SimulatorLike: TypeAlias = str | Callable[..., Any]


@dataclass(frozen=True)
class BuiltIn:
    package: str
    extra: str | None
    uses_jax: bool


BUILT_IN = {
    "jax": BuiltIn("jax", None, uses_jax=True),
    "pennylane": BuiltIn("pennylane", "pennylane", uses_jax=True),
    "lightning": BuiltIn("pennylane_lightning", "pennylane", uses_jax=False),
    "cirq": BuiltIn("cirq", "cirq", uses_jax=False),
    "aer": BuiltIn("qiskit_aer", "qiskit", uses_jax=False),
}


@dataclass(frozen=True)
class Simulator:
    """A callable, with the options that its signature names."""

    name: str
    function: Callable[..., Any]
    options: frozenset[str]
    may_use_jax: bool = True

    def __call__(self, circuit: Circuit, quantity: Quantity, dtype: str | None) -> Any:
        offered: dict[str, Any] = {"quantity": quantity.name}
        if dtype:
            offered["dtype"] = np.dtype(dtype) if DTYPES[dtype].computed_in == dtype else dtype
        if QUANTITIES[quantity.name] == "observable":
            offered["observable"] = quantity.written_observable(circuit)
        if QUANTITIES[quantity.name] == "wires":
            offered["wires"] = quantity.wires(circuit)
        return self.function(circuit, **{name: offered[name] for name in self.options & {*offered}})


def load_simulator(given: SimulatorLike) -> Simulator:
    """Find a simulator, importing the file or module that it names."""
    if not isinstance(given, str):
        return _described(getattr(given, "__name__", type(given).__name__), given)
    if given in BUILT_IN:
        built_in = BUILT_IN[given]
        if importlib.util.find_spec(built_in.package) is None:
            raise UnsupportedError(
                f"the simulator {given} needs {built_in.package}, which is not installed. Install "
                f'the extra qnumcheck[{built_in.extra}]: pip install ".[{built_in.extra}]" in a '
                "clone of qnumcheck"
            )
        return _described(given, import_module(f"{__package__}.{given}").run, built_in.uses_jax)
    place, _, attribute = given.rpartition(":")
    if not place or not attribute:
        raise UsageError(
            f"unknown simulator {given!r}.{did_you_mean(given, BUILT_IN)} "
            f"Give one of {', '.join(BUILT_IN)}, or file.py:function, or module:function."
        )
    module = _imported(place)
    try:
        return _described(given, reduce(getattr, attribute.split("."), module))
    except AttributeError:
        hint = did_you_mean(attribute, dir(module))
        raise UsageError(f"{place} has no function {attribute!r}.{hint}") from None


def described_exception(error: BaseException) -> str:
    """Name an exception with its message and the innermost line that is not a library's."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = str(Path(__file__).parents[1])
    places = [
        f" (at {frame.filename}:{frame.lineno})"
        for frame in frames
        if "site-packages" not in frame.filename and not frame.filename.startswith((ours, "<"))
    ]
    return f"{type(error).__name__}: {str(error)[:500]}{''.join(places[-1:])}"


def _described(name: str, function: object, may_use_jax: bool = True) -> Simulator:
    if not callable(function):
        raise UsageError(f"a simulator is a name or a function, not {type(function).__name__}")
    try:
        parameters = list(inspect.signature(function).parameters.values())[1:]
    except ValueError:
        parameters = []
    named = (p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    return Simulator(name, function, frozenset(named), may_use_jax)


def _imported(place: str) -> ModuleType:
    """Import as Python would run it: with the file's folder, or this one, on the path."""
    is_file = place.endswith(".py")
    path = Path(place).resolve()
    if is_file and not path.is_file():
        raise UsageError(f"cannot load the simulator: there is no file {place}")
    folder = str(path.parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        if not is_file:
            return import_module(place)
        name = f"_qnumcheck_simulator_{path.stem}"
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        exec(compile(path.read_bytes(), place, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load {place}: {described_exception(error)}") from error
    return module
