"""Angles jump by 2π at the cut: at ±π for `angle`, at 0 for a remainder. Two phases that differ
only by rounding, one on each side, then seem a whole turn apart.
"""

import math
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    REARRANGING,
    contains,
    difference,
    is_zero,
    number_or_default,
    strip_views,
    uses_past,
)
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.operations import CLOSENESS, TRIG
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, same, strip

HAZARD = HAZARDS["angle-wrap"]
_ORDERS = ("less", "less_equal")
_SIZES = ("abs", "square", "norm", *_ORDERS, *CLOSENESS)


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    if term.op == "mod":
        yield from _remainder(term)
        return
    sides = term.args if term.op in CLOSENESS else difference(term) or ()
    phases = [strip_views(side) for side in sides if strip_views(side).op in ("angle", "arctan2")]
    if len(phases) == 2 and (term.op in CLOSENESS or _is_used_as_distance(term)):
        a, b = phases
        fix = rewrite(term, HAZARD.rewrites["angle(a) - angle(b)"], a, a=a.args[0], b=b.args[0])
        yield Hit(term, fix if a.op == b.op == "angle" and term.op not in CLOSENESS else None)


def _is_used_as_distance(gap: Term) -> bool:
    uses = uses_past(gap, *REARRANGING, "cast", "neg")
    sizes = [use for use in uses if use.op in _SIZES]
    later = [*uses, *(use for size in sizes for use in size.uses)]
    is_rewrapped = any(any(map(_is_turn, use.args)) or use.op in (*TRIG, "mod") for use in later)
    return bool(sizes) and not is_rewrapped


def _remainder(term: Term) -> Iterator[Hit]:
    x, turn = term.args
    if not _is_turn(turn) or (term.library, term.text) == ("math", "remainder"):
        return
    met = list(_what_it_meets(term))
    tests_far_end = any(contains(value, _is_turn) or (value.real or 0) > 6 for _, value in met)
    if any(_tests_zero(*pair) for pair in met) and not tests_far_end:
        # The distance to a whole turn suits a test for zero, and no other use of the angle.
        is_only_tested = all(_tests_zero(*pair) for pair in met) and len(term.uses) == 1
        fix = rewrite(term, HAZARD.rewrites["x % turn"], x=x, turn=turn)
        yield Hit(term, fix if is_only_tested else None)


def _what_it_meets(remainder: Term) -> Iterator[tuple[Term, Term]]:
    """Yield each use of a remainder, however often it is written, with its other operand."""
    for twin in remainder.scope.host.terms:
        if twin.op == "mod" and same(twin, remainder):
            for use in uses_past(twin, "abs", "cast"):
                others = (arg for arg in use.args if not same(strip(arg, ("abs",)), twin))
                yield from ((use, other) for other in others)


def _tests_zero(use: Term, other: Term) -> bool:
    if use.op in CLOSENESS:
        return is_zero(other)
    return use.op in _ORDERS and (
        has(other, Tag.EPSILON) or 0 < (number_or_default(other) or 0) < 0.1
    )


def _is_turn(term: Term) -> bool:
    return term.real is not None and math.isclose(term.real, math.tau)


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("sub", "add", "mod", *CLOSENESS),
    fix="unsafe",
    bad="gap = abs(np.angle(a) - np.angle(b))",
    good="gap = abs(np.angle(a * np.conj(b)))",
    witness=Witness(
        setup="a, b = -1 + 1e-9j, -1 - 1e-9j",
        risky="abs(np.angle(a) - np.angle(b))",
        better="abs(np.angle(a * np.conj(b)))",
        exact="2 * mp.atan(1e-9)",
    ),
)
