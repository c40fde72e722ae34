"""Exact gradients, by a reverse pass over the circuit as it is written."""

import math
from collections.abc import Sequence
from typing import Any

from qnumcheck.circuits import Gate, Operation, Repeat
from qnumcheck.circuits.repeat import written
from qnumcheck.exact import Fixed, mp_context
from qnumcheck.oracle.evolution import Evolution, embedded
from qnumcheck.oracle.observables import inner
from qnumcheck.oracle.steps import MatrixStep, Wires, apply, gathered, identity, power


def pull_back(
    evolution: Evolution, operations: Sequence[Operation], before: Fixed, after: Fixed, wires: Wires
) -> tuple[list[Any], Fixed]:
    """Differentiate Re ⟨after, U·before⟩, where U is the operations' matrix.

    Return the derivative by each angle as written, and U†·after. Of a density matrix only the row
    side is differentiated: the column side gives as much again, just as the bra of a state does.
    """
    if not operations:
        return [], after
    if len(operations) > 1:
        # Halving recomputes states rather than storing them, and needs no inverse of a channel.
        first, second = operations[: len(operations) // 2], operations[len(operations) // 2 :]
        middle = evolution.run(first, before, wires)
        later, after = pull_back(evolution, second, middle, after, wires)
        earlier, after = pull_back(evolution, first, before, after, wires)
        return earlier + later, after
    (operation,) = operations
    if isinstance(operation, Gate):
        return _gate(evolution, operation, before, after, wires)
    return _repeat(evolution, operation, before, after, wires)


def _gate(
    evolution: Evolution, gate: Gate, before: Fixed, after: Fixed, wires: Wires
) -> tuple[list[Any], Fixed]:
    mp = mp_context(evolution.bits)
    steps = evolution.gate_steps(gate)
    slopes = []
    for index in range(len(gate.angles)):
        derivative = MatrixStep(gate.wires, _derivative(gate, index, evolution.bits))
        moved = apply([derivative, *steps[1:]], before, wires)
        slopes.append(mp.mpf(inner(after, moved).real.to_mpmath()[()]))
    return slopes, apply(
        [MatrixStep(step.wires, step.matrix.adjoint) for step in steps], after, wires
    )


def _repeat(
    evolution: Evolution, repeat: Repeat[Gate], before: Fixed, after: Fixed, wires: Wires
) -> tuple[list[Any], Fixed]:
    body, times, bits = repeat.operations, repeat.times, evolution.bits
    if not repeat.size:
        return [0 for gate, _ in written(body) for _ in gate.angles], after
    if times == 1:
        return pull_back(evolution, body, before, after, wires)
    own = evolution.wires_to_square(repeat, before.shape[0] * before.shape[1])
    if own is None:
        halves = [Repeat(body, times // 2), Repeat(body, times - times // 2)]
        slopes, after = pull_back(evolution, halves, before, after, wires)
        count = len(slopes) // 2
        return [a + b for a, b in zip(slopes[:count], slopes[count:], strict=True)], after
    # With B the body's matrix and E = after·before†, the derivative of Re ⟨E, Bᵏ⟩ by B is the sum
    # of B†ⁱ·E·B†ʲ over i + j = k - 1: the upper right block of [[B†, E], [0, B†]]ᵏ. Dividing E by
    # k keeps that block as small as E.
    size = 1 << len(own)
    share = Fixed.from_mpmath([[mp_context(bits).mpf(1) / times]], bits)
    block = Fixed.zeros((2 * size, 2 * size), bits)
    block[:size, :size] = block[size:, size:] = evolution.product(body, own).adjoint
    block[:size, size:] = share * (
        gathered(after, wires, own) @ gathered(before, wires, own).adjoint
    )
    block = power(block, times)
    slopes, _ = pull_back(evolution, body, identity(len(own), bits), block[:size, size:], own)
    return [times * slope for slope in slopes], apply(
        [MatrixStep(own, block[:size, :size])], after, wires
    )


def _derivative(gate: Gate, index: int, bits: int) -> Fixed:
    """Differentiate a gate's matrix by a central difference, whose error is the step squared."""
    halfway = bits // 2 + 1
    mp = mp_context(bits + halfway + 8 + max(math.frexp(gate.angles[index])[1], 0))
    sides = []
    for sign in (1, -1):
        angles: list[Any] = list(gate.angles)
        angles[index] += mp.ldexp(sign, -halfway)
        sides.append(gate.exact_block(mp, angles))
    factor = mp.ldexp(1, halfway - 1)
    slope = [
        [(up - down) * factor for up, down in zip(*rows, strict=True)]
        for rows in zip(*sides, strict=True)
    ]
    return embedded(slope, len(gate.wires), bits, outside=0.0)
