"""The kinds of circuit. Each expands a few drawn choices into at most ``depth`` gates."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from hypothesis import strategies as st

from qnumcheck.circuits import Gate, Operation, Repeat
from qnumcheck.circuits.modifiers import inverse
from qnumcheck.circuits.table import CHANNELS
from qnumcheck.strategies._wide import wide
from qnumcheck.strategies.choices import Drawn, Seeded
from qnumcheck.strategies.gate_sets import GateSet, angle_count, spread, width

_MOST_DRAWN = 4


@dataclass(frozen=True)
class CircuitRecipe:
    expand: Callable[[Drawn, GateSet, int], list[Operation]]
    usable: Callable[[GateSet], GateSet] = lambda gates: gates
    """Narrows a gate set to what the recipe needs. With no gates left, it cannot be made."""


def _random(drawn: Drawn, gates: GateSet, depth: int) -> list[Operation]:
    head = drawn.draw(st.lists(gates.strategy(), min_size=1, max_size=min(depth, _MOST_DRAWN)))
    seeded = Seeded(drawn.fraction())
    tail = [gates.choose(seeded) for _ in range(depth - len(head))]
    # Mostly all are kept. Shrinking this drops the front, as shrinking the depth drops the end.
    kept = math.ceil(len(tail) * min(8 * drawn.fraction(), 1))
    return [*head, *tail[len(tail) - kept :]]


def _germ(drawn: Drawn, gates: GateSet, depth: int) -> list[Operation]:
    """A repeated gate repeats its rounding error, which then grows linearly."""
    germ = drawn.draw(st.lists(gates.strategy(), min_size=1, max_size=min(depth, _MOST_DRAWN)))
    # Without a few gates in front, most controlled germs would leave |0…0⟩ as it is.
    spare = min(depth - len(germ), gates.qubits) if drawn.pick((False, True)) else 0
    front = spread(Seeded(drawn.fraction()), gates)[:spare]
    times = (depth - len(front)) // len(germ)
    return [*front, *germ] if times == 1 else [*front, Repeat(germ, times)]


def _mirror(drawn: Drawn, gates: GateSet, depth: int) -> list[Operation]:
    forward: list[Operation] = []
    backward: list[Operation] = []
    for gate in _random(drawn, gates, max(depth // 2, 1)):
        undo = inverse([gate])
        if forward and len(forward) + len(backward) + 1 + len(undo) > depth:
            break
        forward.append(gate)
        backward += reversed(undo)
    return [*forward, *reversed(backward)]


def _invertible(gates: GateSet) -> GateSet:
    def has_inverse(name: str) -> bool:
        if name in CHANNELS:
            return False
        undo = inverse([Gate(name, range(width(name)), [0.0] * angle_count(name))])
        return all(isinstance(gate, Gate) and gate.name in gates.names for gate in undo)

    return gates.only(has_inverse)


def _tiny(drawn: Drawn, gates: GateSet, depth: int) -> list[Operation]:
    return drawn.pick((_germ, _random))(drawn, gates.with_angles("tiny"), depth)


def _ansatz(drawn: Drawn, gates: GateSet, depth: int) -> list[Operation]:
    """Layers of one-qubit rotations, each followed by a line of two-qubit gates."""
    singles, pairs = _single_rotations(gates).names, gates.only(lambda name: width(name) == 2).names
    layer: list[tuple[str, tuple[int, ...]]] = []
    for name in drawn.draw(st.lists(st.sampled_from(singles), min_size=1, max_size=3)):
        layer += [(name, (wire,)) for wire in range(gates.qubits)]
    if pairs:
        entangler = drawn.pick(pairs)
        layer += [(entangler, (wire, wire + 1)) for wire in range(gates.qubits - 1)]
    seeded = Seeded(drawn.fraction())
    return [gates.choose(seeded, *layer[index % len(layer)]) for index in range(depth)]


def _rotations(gates: GateSet) -> GateSet:
    # u2 is a quarter turn even when its angles are zero.
    return gates.only(lambda name: angle_count(name) and name not in ("u2", "u0", "gphase"))


def _single_rotations(gates: GateSet) -> GateSet:
    return _rotations(gates).only(lambda name: width(name) == 1)


def _qft(drawn: Drawn, gates: GateSet, depth: int) -> list[Operation]:
    """The Fourier transform of a basis state, once or many times."""
    qubits, phase = gates.qubits, "cp" if "cp" in gates.names else "cu1"
    flipped = [wire for wire in range(qubits) if "x" in gates.names and drawn.pick((False, True))]
    front = [Gate("x", (wire,)) for wire in flipped]
    transform = []
    for wire in range(qubits):
        transform.append(Gate("h", (wire,)))
        for other in range(wire + 1, qubits):
            transform.append(Gate(phase, (other, wire), (math.pi / 2 ** (other - wire),)))
    if "swap" in gates.names:
        transform += [Gate("swap", (wire, qubits - 1 - wire)) for wire in range(qubits // 2)]
    times = (depth - len(front)) // len(transform)
    return [*front, Repeat(transform, times)] if times > 1 else [*front, *transform]


def _fourier(gates: GateSet) -> GateSet:
    has_phase = gates.qubits == 1 or "cp" in gates.names or "cu1" in gates.names
    return gates.only(lambda name: has_phase and "h" in gates.names)


RECIPES = {
    "random": CircuitRecipe(_random),
    "germ": CircuitRecipe(_germ),
    "mirror": CircuitRecipe(_mirror, _invertible),
    "tiny": CircuitRecipe(_tiny, _rotations),
    "ansatz": CircuitRecipe(
        _ansatz, lambda gates: gates.only(lambda _: _single_rotations(gates).names)
    ),
    "qft": CircuitRecipe(_qft, _fourier),
    "wide": CircuitRecipe(wide),
}
