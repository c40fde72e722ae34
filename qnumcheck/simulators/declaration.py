"""``@qn.simulator``: what a user's function says of itself."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, overload

from qnumcheck.circuits.gate import MULTI_CONTROLLED, UNITARY
from qnumcheck.circuits.table import ALIASES, CHANNELS, GATES
from qnumcheck.core.arguments import choice, choices, whole_number
from qnumcheck.core.errors import UsageError
from qnumcheck.simulators.spec import BIT_ORDERS, DECLARATION

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


@overload
def simulator(function: Callable[Arguments, Value], /) -> Callable[Arguments, Value]: ...
@overload
def simulator(
    *, gates: Iterable[str] | None = None, max_qubits: int | None = None, bit_order: str = "big"
) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]: ...
def simulator(
    function: Any = None,
    /,
    *,
    gates: Iterable[str] | None = None,
    max_qubits: int | None = None,
    bit_order: str = "big",
) -> Any:
    """Declare a simulator's gates, its most qubits and its bit order, for ``verify`` to keep to.

    The decorated function is called as before.
    """
    declared = {
        "gates": None if gates is None else _gate_names(gates),
        "max_qubits": None if max_qubits is None else whole_number("max_qubits", max_qubits),
        "bit_order": choice("bit_order", bit_order, BIT_ORDERS),
    }

    def decorate(run: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
        if not callable(run):
            raise UsageError(f"qn.simulator decorates a function, not {run!r:.80}; give gates=")

        @wraps(run, updated=())
        def declaring(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
            return run(*args, **kwargs)

        declaring.__name__ = getattr(run, "__name__", type(run).__name__)
        setattr(declaring, DECLARATION, declared)
        return declaring

    return decorate if function is None else decorate(function)


def _gate_names(given: Iterable[str]) -> tuple[str, ...]:
    bases = (name for name, kind in GATES.items() if kind.targets and not kind.controls)
    known = [*GATES, *ALIASES, *CHANNELS, UNITARY, *(MULTI_CONTROLLED + name for name in bases)]
    return tuple(dict.fromkeys(ALIASES.get(name, name) for name in choices("gate", given, known)))
