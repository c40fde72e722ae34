"""What a framework's circuit may hold that has no single final state, and the errors for it."""

from collections.abc import Iterable, Sequence

from qnumcheck.circuits.gate import Operation
from qnumcheck.circuits.modifiers import wires_of
from qnumcheck.core.errors import UsageError


def unsupported(
    name: str, reason: str = "it is not a unitary gate or a known channel"
) -> UsageError:
    return UsageError(f"the operation {name} is not supported: {reason}")


def unbound(names: Iterable[object]) -> UsageError:
    listed = ", ".join(sorted(map(str, names))[:10])
    return UsageError(f"the circuit has unbound parameters: {listed}. Give them values first.")


def unmeasured(
    operations: Sequence[Operation], measured: set[int], name: str
) -> Sequence[Operation]:
    """Return the operations, unless they act on a wire that has been measured."""
    if measured and (again := measured.intersection(wires_of(operations))):
        raise UsageError(
            f"{name} acts on wire {min(again)} after it is measured: "
            "with a mid-circuit measurement there is no single final state"
        )
    return operations
