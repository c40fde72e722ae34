"""Gates that take each basis state to one other: diagonal gates, permutations and their products.

Such a gate needs no state. An amplitude after it is one amplitude before it, times a phase.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qnumcheck.circuits import Circuit, Gate, Operation
from qnumcheck.circuits.modifiers import controlled, split_controls, wires_of

#: For each wire, its bit in many basis states. The arrays broadcast with each other.
Bits: TypeAlias = Sequence[NDArray[np.int64]]

# A repeat on more wires than this is written out, unless the circuit then grows too long.
_NARROW_REPEAT = 4
_LONGEST_OPENED = 200_000
# These change only the phase of |1⟩, so under controls their target acts as one more control.
_PHASES = ("z", "s", "sdg", "t", "tdg", "p", "u1")


class Monomial(NamedTuple):
    """A matrix whose row ``i`` has one entry, ``phases[i]``, in column ``sources[i]``."""

    sources: NDArray[np.int64]
    phases: NDArray[np.complex128]

    @property
    def is_diagonal(self) -> bool:
        return bool((np.diff(self.sources) == 1).all())


@lru_cache(maxsize=4096)
def monomial(gate: Gate) -> Monomial | None:
    if gate.is_channel or np.count_nonzero(matrix := gate.matrix()) > len(matrix):
        return None
    rows, columns = np.nonzero(matrix)
    return Monomial(columns, matrix[rows, columns])


def packed(bits: Bits) -> NDArray[np.int64]:
    """Return the indices that up to 63 bits spell, the first being the most significant."""
    terms = [bit << place for place, bit in enumerate(reversed(bits))]
    # With the short axes first, the sum reaches its full size only at the last step.
    return np.asarray(sum(sorted(terms, key=np.ndim)), np.int64)


def unpacked(indices: Sequence[int], qubits: int) -> list[NDArray[np.int64]]:
    """Return the bits of indices of any size."""
    digits = "".join(f"{index:0{qubits}b}" for index in indices).encode()
    return list(np.frombuffer(digits, np.uint8).reshape(-1, qubits).T.astype(np.int64) & 1)


def whole_numbers(bits: Bits) -> list[int]:
    """Undo ``unpacked``."""
    return [int(row.tobytes(), 2) for row in np.array(bits, np.uint8).T + ord("0")]


def permute(bits: list[NDArray[np.int64]], wires: Sequence[int], table: NDArray[Any]) -> Any:
    """Replace the index that some wires spell by its entry in a table. Return the old index."""
    index = packed([bits[wire] for wire in wires])
    changed = int(np.bitwise_or.reduce(table ^ np.arange(len(table))))
    for place, wire in enumerate(reversed(wires)):
        if changed >> place & 1:
            bits[wire] = (table >> place & 1)[index]
    return index


@lru_cache(maxsize=2)
def without_known_controls(circuit: Circuit) -> Circuit:
    """Settle each control whose wire is sure to be in a basis state, as in an adder or a QFT."""
    known = dict.fromkeys(range(circuit.qubits), 0)
    kept: list[Operation] = []
    for operation in _opened(circuit.operations, circuit.size <= _LONGEST_OPENED):
        for item in _settled(operation, known) if isinstance(operation, Gate) else [operation]:
            kept.append(item)
            _follow(item, known)
    return Circuit(circuit.qubits, kept)


def split_mixing(operations: Sequence[Operation]) -> tuple[list[Operation], list[Gate]]:
    """Return the operations as some that come first, and monomial gates that follow them."""
    first: list[Operation] = []
    mixing: list[Gate] = []
    blocked: set[int] = set()
    for item in reversed(operations):
        if isinstance(item, Gate) and blocked.isdisjoint(item.wires) and monomial(item):
            mixing.append(item)
        else:
            first.append(item)
            blocked.update(_wires(item))
    return first[::-1], mixing[::-1]


def _wires(operation: Operation) -> tuple[int, ...]:
    return operation.wires if isinstance(operation, Gate) else wires_of([operation])


def _opened(operations: Iterable[Operation], may_grow: bool) -> Iterator[Operation]:
    for item in operations:
        if isinstance(item, Gate):
            yield item
        elif item.times == 1 or (may_grow and item.size and len(_wires(item)) > _NARROW_REPEAT):
            yield from [*_opened(item.operations, may_grow)] * item.times
        elif item.size:
            yield item


def _settled(gate: Gate, known: dict[int, int]) -> list[Operation]:
    if len(gate.wires) < 2 or known.keys().isdisjoint(gate.wires):
        return [gate]
    parts = split_controls(gate)
    if len(parts) > 1:
        return [gate] if any(known.get(w) != 0 for w in gate.wires[:1]) else []
    ((controls, base),) = parts
    if base.name in _PHASES:
        *others, target = sorted(gate.wires, key=lambda wire: wire not in known)
        controls, base = tuple(others), Gate(base.name, (target,), base.params)
    if any(known.get(wire) == 0 for wire in controls):
        return []
    return controlled([base], [wire for wire in controls if wire not in known])


def _follow(operation: Operation, known: dict[int, int]) -> None:
    """Bring the known bits up to date with one operation."""
    wires = _wires(operation)
    if known.keys().isdisjoint(wires):
        return
    action = monomial(operation) if isinstance(operation, Gate) else None
    if action and all(wire in known for wire in wires):
        before = sum(known[wire] << place for place, wire in enumerate(reversed(wires)))
        after = int(np.argsort(action.sources)[before])
        known.update((wire, after >> place & 1) for place, wire in enumerate(reversed(wires)))
    elif not (action and action.is_diagonal):
        for wire in wires:
            known.pop(wire, None)
