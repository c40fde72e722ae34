"""From the trails of the entries that are wrong to the lines that made them so."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from qnumcheck.exact.floating import Array
from qnumcheck.shadow import trails
from qnumcheck.shadow.causes import LINT_RULES, Cause
from qnumcheck.shadow.program import Step
from qnumcheck.targets import internals
from qnumcheck.targets.frames import Frame, innermost, is_user_file

# The wrong entries that are consulted, the lines that are named, and the causes for each line.
_MOST_ENTRIES, _MOST_LINES, _MOST_CAUSES = 1000, 5, 2
# A line is named for taking this many digits from the average wrong entry.
_NOTABLE = 0.3
# What the rungs of infinity and NaN count for, so that the line behind them comes first.
_FATAL = (40, 20)
# PennyLane calls every array function through this package, whose lines say nothing.
_DISPATCHER = "autoray"


@dataclass(frozen=True)
class Blame:
    """A line of the user's that costs digits.

    ``digits`` is how many it takes. ``arose`` says that the error began here; otherwise the line
    amplified it. ``rule`` is the lint rule that covers the cause, and ``inside`` the line of a
    library, called from this one, that did the arithmetic.
    """

    file: str
    line: int
    cause: str
    digits: float = 0.0
    arose: bool = True
    rule: str | None = None
    inside: str | None = None


def at(step: Step, cause: str) -> Blame:
    """Blame a step's line for something other than rounding."""
    frame = _users_frame(step)
    return Blame(frame.file, frame.line, cause, inside=_library_line(step))


def assign(wrong: Array, sites: Mapping[tuple[Step, Cause], int], eps: float) -> list[Blame]:
    """Return the lines to blame for the trails of some wrong entries, the worst first.

    The line where the error arose is always among the first two.
    """
    wrong = wrong[np.lexsort((wrong["error"], wrong["height"]))[::-1][:_MOST_ENTRIES]]
    rungs = np.where(np.arange(trails.NAN) < wrong["height"][:, None], wrong["rungs"], 0)
    errors = np.fmin(wrong["error"], 1e300)
    weights = errors / errors.sum() if errors.any() else np.full(len(wrong), 1 / len(wrong))

    def tally(start: int, stop: int) -> Array:
        part = rungs[:, start:stop]
        return np.bincount(part.ravel(), weights.repeat(part.shape[1]), len(sites) + 1)

    taken = tally(trails.height_of(eps), trails.ALL_LOST)
    fatal = _FATAL[0] * tally(trails.INFINITE - 1, trails.INFINITE)
    fatal += _FATAL[1] * tally(trails.NAN - 1, trails.NAN)
    origins = tally(0, 1)

    lines: dict[Frame, list[tuple[Step, Cause, int]]] = defaultdict(list)
    for (step, cause), site in sites.items():
        if taken[site] + fatal[site] + origins[site] > 0:
            lines[_line(step)].append((step, cause, site))

    def total(scores: Array, line: Frame) -> float:
        return float(sum(scores[site] for *_, site in lines[line]))

    ranked = sorted(lines, key=lambda line: -total(taken + fatal, line))
    notable = [line for line in ranked if total(taken + fatal, line) >= _NOTABLE]
    source = max(ranked, key=lambda line: total(origins, line), default=None)
    named = dict.fromkeys(chain(notable[:1], filter(None, [source]), notable[1:]))
    return [
        _of_line(line, lines[line], taken + fatal + origins, total(taken, line), line == source)
        for line in list(named)[:_MOST_LINES]
    ]


def _of_line(
    line: Frame, sites: list[tuple[Step, Cause, int]], scores: Array, digits: float, arose: bool
) -> Blame:
    shares: Counter[Cause] = Counter()
    for _, cause, site in sites:
        shares[cause] += scores[site]
    main = [cause for cause, _ in shares.most_common(_MOST_CAUSES)]
    main = main[:1] + [cause for cause in main[1:] if shares[cause] >= _NOTABLE]
    code = next((cause.rule for cause in main if cause.rule), None)
    step = max(sites, key=lambda site: scores[site[2]])[0]
    return Blame(
        line.file,
        line.line,
        "; ".join(dict.fromkeys(cause.words for cause in main)),
        digits,
        arose,
        code and f"{code} {LINT_RULES[code]}",
        _library_line(step),
    )


def _line(step: Step) -> Frame:
    frame = _users_frame(step)
    return Frame(frame.file, frame.line, "")


def _users_frame(step: Step) -> Frame:
    """Return the user's line that led to a step; failing that, the one that asked for the check."""
    frames = chain(step.frames, internals.calling_frames())
    return innermost(frames) or Frame("<unknown>", 0, "")


def _library_line(step: Step) -> str | None:
    frame = innermost(islice((f for f in step.frames if _DISPATCHER not in f.file), 1))
    return f"{frame.function} at {frame}" if frame and not is_user_file(frame.file) else None
