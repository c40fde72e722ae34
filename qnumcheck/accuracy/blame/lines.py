"""From the provenance of the entries that are wrong to the lines that made them so."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain, islice

import numpy as np

from qnumcheck import jax_internals
from qnumcheck.accuracy.blame import provenance
from qnumcheck.accuracy.blame.causes import EXPM
from qnumcheck.accuracy.blame.loss_sites import LossSites, Site
from qnumcheck.accuracy.diagnosis import Blame
from qnumcheck.core.frames import innermost, is_user_file
from qnumcheck.core.hazards import HAZARDS, Cause
from qnumcheck.exact.engine import Array
from qnumcheck.program.steps import Step

# The wrong entries that are consulted, and the causes that are given for each line.
_MOST_ENTRIES, _MOST_CAUSES = 1000, 2
_MOST_LINES = 5
# A line is named for taking this many digits from the average wrong entry.
_NOTABLE = 0.3
# The digits that making an infinity and a NaN count for, so that the lines behind them come first.
_INFINITY_WEIGHT, _NAN_WEIGHT = 40, 20
# PennyLane calls every array function through this package, whose lines say nothing.
_DISPATCHER = "autoray"

#: A file, a line of it and the path of a torch module, as one line may run a whole model.
Line = tuple[str, int, str]


def at(step: Step, cause: str, hazard: str | None = None) -> Blame:
    """Blame a step's line for something other than rounding."""
    file, line, module = line_of(step)
    return Blame(
        file, line, cause, inside=_library_line(step), hazard=hazard, module=module or None
    )


def blamed(blame: Blame) -> Line:
    return blame.file, blame.line, blame.module or ""


def distinct(found: Iterable[Blame]) -> list[Blame]:
    """Keep the first blame of each line, and as many lines as a report shows."""
    first: dict[Line, Blame] = {}
    for blame in found:
        first.setdefault(blamed(blame), blame)
    return list(first.values())[:_MOST_LINES]


def for_expm(step: Step, digits: float) -> Blame:
    return _blame(line_of(step), Counter([Site(step, EXPM)]), digits, arose=True)


def assign(wrong: Array, losses: LossSites, eps: float) -> list[Blame]:
    """Return the lines to blame for the provenance of some wrong entries, the worst first.

    The line where the error arose is always among the first two.
    """
    wrong = wrong[np.lexsort((wrong["error"], wrong["level"]))[::-1][:_MOST_ENTRIES]]
    digits = _tally(wrong, losses, range(provenance.level_of(eps), provenance.ALL_LOST))
    origins = _tally(wrong, losses, range(1))
    harm = (
        digits
        + _tally(wrong, losses, range(provenance.ALL_LOST, provenance.INFINITE), _INFINITY_WEIGHT)
        + _tally(wrong, losses, range(provenance.INFINITE, provenance.NAN), _NAN_WEIGHT)
    )
    notable = [line for line, total in _by_line(harm).most_common() if total >= _NOTABLE]
    sources = [line for line, _ in _by_line(origins).most_common(1)]
    culprits = [site for site, total in harm.most_common() if total >= _NOTABLE]
    helpers = chain.from_iterable(losses.contributors[site] for site in culprits)
    contributors = Counter(dict.fromkeys(helpers, _NOTABLE / 2))
    sites: dict[Line, Counter[Site]] = defaultdict(Counter)
    for site, share in (harm + origins + contributors).items():
        sites[line_of(site.step)][site] = share
    named = dict.fromkeys(chain(notable[:1], sources, notable[1:], _by_line(contributors)))
    lost = _by_line(digits)
    return [_blame(line, sites[line], lost[line], line in sources) for line in named]


def _tally(wrong: Array, losses: LossSites, owners: range, weight: int = 1) -> Counter[Site]:
    """Count the levels that each site holds, averaged over the entries by their errors."""
    errors = np.clip(np.nan_to_num(wrong["error"]), 1e-300, 1e300)
    shares = weight * errors[:, None] / errors.sum() * (np.array(owners) < wrong["level"][:, None])
    totals = np.bincount(wrong["owners"][:, owners].ravel(), shares.ravel(), len(losses.sites) + 1)
    return +Counter(dict(zip(losses.sites, totals[1:].tolist(), strict=True)))


def _by_line(scores: Counter[Site]) -> Counter[Line]:
    totals: Counter[Line] = Counter()
    for site, score in scores.items():
        totals[line_of(site.step)] += score
    return totals


def _blame(line: Line, sites: Counter[Site], digits: float, arose: bool) -> Blame:
    shares: Counter[Cause] = Counter()
    for site, share in sites.items():
        shares[site.cause] += share
    first, *others = (cause for cause, _ in shares.most_common(_MOST_CAUSES))
    main = [first, *(cause for cause in others if shares[cause] >= _NOTABLE)]
    main += [c for c in shares if c.hazard == "narrowed-input" and c not in main][:1]
    hazards = [HAZARDS[cause.hazard] for cause in main if cause.hazard]
    hazard = next((each for each in hazards if each.code), hazards[0])
    return Blame(
        *line[:2],
        module=line[2] or None,
        cause="; ".join(dict.fromkeys(cause.cause for cause in main)),
        digits=float(digits),
        arose=arose,
        rule=hazard.rule,
        hazard=hazard.name,
        inside=_library_line(sites.most_common(1)[0][0].step),
    )


def line_of(step: Step) -> Line:
    """Return the user's line that led to a step; failing that, the one that asked for the check."""
    frame = innermost(chain(step.frames, jax_internals.calling_frames()))
    return (frame.file, frame.line, step.module) if frame else ("<unknown>", 0, step.module)


def _library_line(step: Step) -> str | None:
    frame = innermost(islice((f for f in step.frames if _DISPATCHER not in f.file), 1))
    return f"{frame.function} at {frame}" if frame and not is_user_file(frame.file) else None
