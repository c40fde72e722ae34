"""The exact result at repeated or zero levels, as a limit.

The derivative of ``eigh`` divides by the differences of levels, and that of a root or a logarithm
by the levels themselves. So the levels are moved a little, in several ways and several bases. What
all of them agree on is the limit. An entry on which they do not has no exact value.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qnumcheck.accuracy.replay import limits
from qnumcheck.accuracy.replay.call import CheckedCall, Replayed
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.exact.multiprecision import MpmathEngine
from qnumcheck.primitives.degeneracy import Splitting
from qnumcheck.program.types import is_float, is_opaque

# A derivative of this order divides by as high a power of the splitting.
_HIGHEST_ORDER = 3
_MARGIN = 16
# With a splitting this many bits wider, even a root of it grows by more than the second figure.
_WIDER, _GROWTH = 48, 12


def in_the_limit(call: CheckedCall, plain: Replayed, bits: int, most_reach: int) -> Replayed | None:
    """Return the limit, unless the plain replay is that already. Later replays follow suit."""
    assert isinstance(plain.engine, MpmathEngine)
    engine, places = plain.engine, range(len(plain.outputs))
    floats = [place for place in places if is_float(call.capture.results[place])]
    is_finite = {place: engine("is_finite", plain.outputs[place]) for place in floats}
    is_defined = all(each.all() for each in is_finite.values())
    derivatives = [step for step in plain.degenerate if step.is_derivative]
    if not (steps := derivatives or ([] if is_defined else plain.degenerate)):
        return None

    def variants(engine: Engine, depth: int, *which: int) -> list[Any]:
        """Return, for each output, its value in each variant."""
        runs = [call.replay(engine, splitting=Splitting(steps, depth, x)).outputs for x in which]
        return list(zip(*runs, strict=True))

    if is_defined:
        nearby = variants(engine, engine.trusted_bits - _MARGIN, 1, -1)
        if all(_agree(engine, plain.outputs[p], nearby[p], bits).all() for p in floats):
            return None
    # The levels stay below any threshold in the program, and their roots below the bits wanted.
    depth = int(min(engine.reach, most_reach)) + 2 * bits + _WIDER + _MARGIN
    engine = MpmathEngine(min(engine.bits + _HIGHEST_ORDER * depth * 4 // 3, limits.BITS))
    call.splitting = Splitting(steps, depth)
    limit, others = call.replay(engine), variants(engine, depth, 1, -1)
    wider = variants(engine, depth - _WIDER, 1)
    outputs, arbitrary = list(limit.outputs), []
    for place, kind in enumerate(call.capture.results):
        if is_opaque(kind) or not kind.size:
            continue
        value, old = outputs[place], plain.outputs[place]
        if is_float(kind):
            vanishes = _vanishes(engine, [value, *others[place]], *wider[place])
            is_known = vanishes | _agree(engine, value, others[place], bits)
            value = engine.where(vanishes, engine.cast(0, value), value)
            unknown = engine.where(is_finite[place], engine.cast(np.nan, value), old)
            value = engine.where(is_known, value, unknown)
            outputs[place] = value if derivatives else engine.where(is_finite[place], old, value)
        else:
            is_known = np.equal(others[place], value)
        if derivatives and not is_known.all():
            arbitrary.append(place)
    return replace(limit, outputs=outputs, arbitrary=arbitrary)


def _agree(engine: Engine, value: Array, others: Sequence[Array], bits: int) -> Array:
    """Tell where both variants give a value. The second may have left the function's domain."""
    is_finite = engine("is_finite", value)
    if not is_finite.any():
        return is_finite
    largest = engine.fold("max", engine("abs", value[is_finite]))
    allowed = engine("mul", largest, engine.power_of_two(-bits))
    near = [engine("le", engine("abs", engine("sub", value, x)), allowed) for x in others]
    return np.asarray(is_finite & near[0] & (near[1] | ~engine("is_finite", others[1])))


def _vanishes(engine: Engine, values: Sequence[Array], wider: Array) -> Array:
    """Tell which entries shrink with the splitting, in every variant."""
    bound = engine("mul", engine("abs", wider), engine.power_of_two(-_GROWTH))
    small = [engine("le", engine("abs", x), bound) for x in values]
    is_finite = engine("is_finite", wider)
    return np.asarray(
        is_finite & small[0] & small[1] & (small[2] | ~engine("is_finite", values[2]))
    )
