"""Raises the precision of a replay until its answer stops changing.

The replay starts with 32 bits to spare and at least doubles them until the answer stops changing.
Two replays could agree by losing the same small term, so the last must also hold the square of the
smallest number met on the way; and an output counts as zero only once it is below the range of its
dtype.

For a result in single precision or less, ``check`` first tries three replays in float64: one plain,
and two in which every result is moved by opposite random amounts of about 2⁻⁴⁰. If they agree,
mpmath is not needed.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qnumcheck.accuracy.replay import limits
from qnumcheck.accuracy.replay.call import CheckedCall, Replayed
from qnumcheck.accuracy.replay.degenerate_limit import in_the_limit
from qnumcheck.accuracy.sizes import distances
from qnumcheck.core.errors import LimitError
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.exact.float64 import Float64Engine
from qnumcheck.exact.multiprecision import MpmathEngine
from qnumcheck.primitives.degeneracy import Splitting
from qnumcheck.program.types import is_float, is_opaque

# Bits that the first replay may lose and still be right.
_SPARE_BITS = 32
# float64's own rounding is 2**13 times smaller than a perturbation. This leaves it a wide margin.
_NOISE = 2.0**-4


class Unsettled(LimitError):
    """More bits do not lead to an exact result."""


def in_float64(call: CheckedCall, allowed: Callable[[int, Array], float]) -> Replayed | None:
    """Return a float64 replay, if perturbing it moves no output by more than ``allowed`` says."""
    plain = call.replay(Float64Engine())
    if plain.degenerate and not all(np.isfinite(x).all() for x in _floats(call, plain)):
        return None
    noise: list[Any] = [0.0] * len(plain.outputs)
    derivatives = [step for step in plain.degenerate if step.is_derivative]
    for perturbation in (1, -1):
        other_basis = Splitting(derivatives, variant=perturbation)
        perturbed = call.replay(Float64Engine(perturbation), splitting=other_basis)
        for place, aval in enumerate(call.capture.results):
            a, b = plain.outputs[place], perturbed.outputs[place]
            if not is_float(aval):
                if not _equal(a, b, aval):
                    return None
                continue
            changes = distances(plain.engine, a, b)
            if changes.max(initial=0) > allowed(place, a):
                return None
            noise[place] = np.maximum(noise[place], changes * _NOISE)
    return replace(plain, noise=noise)


def in_mpmath(call: CheckedCall, bits: int, depths: Sequence[int]) -> tuple[Replayed, Engine]:
    """Return a replay whose outputs are right to ``bits``, and the engine of the one before it.

    An output is taken for zero only once it is known to be below ``2**-depth``.
    """
    call.splitting = Splitting()
    plain, coarser = _settled(call, bits, depths)
    limit = in_the_limit(call, plain, bits, max(depths)) if plain.degenerate else None
    return (limit, limit.engine) if limit else (plain, coarser)


def _settled(call: CheckedCall, bits: int, depths: Sequence[int]) -> tuple[Replayed, Engine]:
    engine = MpmathEngine(_bits_to_trust(bits + _SPARE_BITS))
    fine = call.replay(engine)
    if not engine.rounded:
        return fine, engine
    while True:
        coarse, needed = fine, _bits_needed(call, fine, bits, depths)
        if engine.bits >= limits.BITS:
            raise Unsettled(
                f"the replay is still changing at the limit of {limits.BITS:,} bits. The function "
                "may be chaotic, or may measure the rounding of its own arithmetic"
            )
        engine = MpmathEngine(min(max(2 * engine.bits, needed), limits.BITS))
        fine = call.replay(engine)
        outputs = [
            _settled_output(coarse, fine, place, aval, bits, depths[place])
            for place, aval in enumerate(call.capture.results)
        ]
        is_settled = all(output is not None for output in outputs)
        if is_settled and engine.bits >= _bits_needed(call, fine, bits, depths):
            return replace(fine, outputs=outputs), coarse.engine


def _floats(call: CheckedCall, replayed: Replayed) -> list[Array]:
    pairs = zip(replayed.outputs, call.capture.results, strict=True)
    return [output for output, kind in pairs if is_float(kind)]


def _bits_to_trust(bits: float) -> int:
    """Return the precision of an engine that trusts so many bits."""
    return 32 * math.ceil(bits / 24)


def _bits_needed(call: CheckedCall, replayed: Replayed, bits: int, depths: Sequence[int]) -> int:
    """Return the bits below which two replays could agree only by losing the same small term.

    Such a term is as small as the square of a number met on the way, as in 1 - cos(t), or else
    it is all there is to an output that comes out as zero.
    """
    assert isinstance(replayed.engine, MpmathEngine)
    needs = [2 * min(replayed.engine.reach, max(depths))]
    for output, aval, least in zip(replayed.outputs, call.capture.results, depths, strict=True):
        if is_float(aval) and aval.size and not replayed.engine.sizes(output).any():
            needs.append(least)
    return _bits_to_trust(max(needs) + bits)


def _settled_output(
    coarse: Replayed, fine: Replayed, place: int, aval: Any, bits: int, least: int
) -> Any:
    """Return an output of the finer replay, or ``None`` if it has changed."""
    engine, old, new = fine.engine, coarse.outputs[place], fine.outputs[place]
    if not is_float(aval):
        return new if _equal(old, new, aval) else None
    if not aval.size:
        return new
    # Sizes are compared inside the engine, since they may lie outside float64's range.
    is_finite = engine("is_finite", new) & engine("is_finite", old)
    if distances(engine, new[~is_finite], old[~is_finite]).any():
        return None
    if not is_finite.any():
        return new
    size = engine.fold("max", engine("abs", new[is_finite]))
    change = engine.fold("max", engine("abs", engine("sub", new[is_finite], old[is_finite])))
    if engine("le", engine("mul", change, engine.power_of_two(bits)), size):
        return new
    is_noise = engine("lt", engine("mul", size, engine.power_of_two(bits)), change)
    if is_noise and engine("lt", size, engine.power_of_two(-least)):
        return engine.where(is_finite, engine.cast(0, new), new)
    return None


def _equal(a: Any, b: Any, aval: Any) -> bool:
    return is_opaque(aval) or np.array_equal(a, b)
