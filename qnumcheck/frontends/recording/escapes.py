"""Finds work that was done out of the recorder's sight.

The function is recorded again with its arguments moved a little. A constant that has changed was
computed from them. One that also changes while they stay is random, which is fine as long as no
float has left the record.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qnumcheck.core.formats import format_of
from qnumcheck.core.frames import Frame, innermost
from qnumcheck.core.wording import printable
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.recording.recorder import Mark, Place, Recorder, Value
from qnumcheck.program.types import is_float

_SHARE = 2.0**-10
_MODERATE = (0.3, 0.9)

#: Records a run on other arrays and with a ``Recorder.share``. Tells whether it came to its end.
Rerun = Callable[[Sequence[Array], float], tuple[Recorder, bool]]


@dataclass(frozen=True)
class Escape:
    """Where a value came into the record, and where a float had last left it."""

    entry: Place
    leak: Place | None

    def reason(self, known: dict[tuple[int, int], Frame]) -> str:
        entry, leak = (x and innermost(x.frames(known)) for x in (self.entry, self.leak))
        used = f"a number used at {printable(str(entry))}" if entry else "the result"
        if not leak:
            return f"{used} is computed from the arguments where the recorder cannot see it"
        return f"a value leaves the record at {printable(str(leak))}, and {used} can depend on it"


def found(
    first: Recorder, outputs: Sequence[Value], rerun: Rerun, sees_leaks: bool
) -> dict[Value, Escape]:
    """Return the values of a record that a replay cannot take as given."""
    arrays = [value.array for value in first.inputs]
    changed, is_settled = set[Any](), False
    for moved, share in zip(_nearby(arrays), (_SHARE, _SHARE, 0), strict=True):
        changes, is_settled = _compared(first, rerun(moved, share), arrays, rerun)
        changed |= changes
        if is_settled:
            break
    if (is_settled if first.leak else not sees_leaks) and not changed:
        # 1 - cos(t) is 0 all around a small t, and a move there shows nothing.
        far = list(map(_moderate, arrays))
        changed = _compared(rerun(far, 0)[0], rerun(next(_nearby(far)), _SHARE), far, rerun)[0]
    if first.leak and is_settled and not changed:
        changed = _with_nan(rerun(arrays, np.nan)[0]) - _with_nan(first)
    marks = first.marks if changed else []
    escapes = {x.value: Escape(x.place, x.leak) for x in marks if x.place.key in changed}
    is_unplaced = bool(changed - {x.entry.key for x in escapes.values()})
    if first.leak and (is_unplaced or not (escapes or is_settled)):
        return dict.fromkeys(outputs, Escape(Place(), first.leak))
    return escapes


def _compared(
    base: Recorder, moved: tuple[Recorder, bool], arrays: Sequence[Array], rerun: Rerun
) -> tuple[set[Any], bool]:
    """Return the places of the constants that changed, and whether all could be compared."""
    other, has_ended = moved
    changed, is_aligned = _differences(base, other)
    if changed or (has_ended and not is_aligned):
        # A first run may also have filled caches that later ones only read.
        again, control = rerun(arrays, 0)[0], rerun(arrays, 0)[0]
        changed, is_aligned = _differences(again, other)
        random = {x.place.key for x in _differences(again, control)[0] if not x.leak}
        changed = [mark for mark in changed if mark.place.key not in random]
    return {mark.place.key for mark in changed}, has_ended and is_aligned


def _differences(base: Recorder, other: Recorder) -> tuple[list[Mark], bool]:
    """Compare two runs for as long as they go the same way, and tell whether that is to the end."""
    changed: list[Mark] = []
    for a, b in zip(base.marks, other.marks, strict=False):
        if not a.place.ends_as(b.place) or a.is_decision != b.is_decision:
            return changed, False
        if _content(a.value) != _content(b.value):
            if a.is_decision:
                return changed, False
            changed.append(a)
    is_alike = len(base.marks) == len(other.marks) and len(base.operations) == len(other.operations)
    return changed, is_alike


def _with_nan(recorder: Recorder) -> set[Any]:
    """If Python is given NaN for each float that it reads, that shows in what it computes."""
    floats = (mark for mark in recorder.marks if is_float(mark.value.array))
    return {mark.place.key for mark in floats if np.isnan(mark.value.array).any()}


def _content(value: Value) -> bytes:
    return (value.array if value.written is None else value.written).tobytes()


def _nearby(arrays: Sequence[Array]) -> Iterator[list[Array]]:
    """Yield ever gentler moves, since a function may refuse a state that is not normalised."""
    random = np.random.default_rng(0)

    def scattered(x: Array) -> Array:
        shares = max(_SHARE, 4 * format_of(x.dtype).eps) * random.uniform(0.5, 1, x.shape)
        return np.asarray(np.where(x == 0, shares, x * (1 - shares))).astype(x.dtype)

    yield list(map(scattered, arrays))
    for least in (_SHARE, 0):
        shares = (max(least, 2 * format_of(x.dtype).eps) for x in arrays)
        pairs = zip(arrays, shares, strict=True)
        yield [np.asarray(x * np.float64(1 - share)).astype(x.dtype) for x, share in pairs]


def _moderate(array: Array) -> Array:
    sizes = np.clip(abs(array).astype(float), *_MODERATE)
    return np.asarray(np.where(array == 0, 1, np.sign(array)) * sizes).astype(array.dtype)
