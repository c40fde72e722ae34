"""Angles jump by 2π at the cut: at ±π for `angle`, at 0 for a remainder. Two phases that differ
only by rounding, one on each side, then seem a whole turn apart.
"""

import math
from collections.abc import Iterator

from qnumcheck.lint.analysis.algebra import REARRANGING, bare, contains, difference, is_zero, same
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.edits import rewrite
from qnumcheck.lint.naming import Tag
from qnumcheck.lint.operations import CLOSENESS, TRIG
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, consumers


def check(term: Term) -> Iterator[Hit]:
    if term.op == "mod":
        x, turn = term.args
        is_centred = term.text == "remainder" and term.library == "math"
        if _is_turn(turn) and not is_centred and _is_tested_near_zero(term):
            template = "abs(({x} + {turn} / 2) % {turn} - {turn} / 2)"
            yield Hit(term, rewrite(term, template, x=x, turn=turn))
        return
    phases = [
        bare(side) for side in (term.args if term.op in CLOSENESS else difference(term) or ())
    ]
    if not phases or not all(phase.op in ("angle", "arctan2") for phase in phases):
        return
    if term.op in CLOSENESS:
        yield Hit(term)
    elif _is_used_as_distance(term):
        a, b = (phase.args[0] for phase in phases)
        fix = rewrite(term, "{angle}({a} * {conj}({b}))", phases[0], a=a, b=b)
        yield Hit(term, fix if phases[0].op == phases[1].op == "angle" else None)


def _is_turn(term: Term) -> bool:
    return term.real is not None and math.isclose(term.real, math.tau)


def _is_used_as_distance(gap: Term) -> bool:
    uses = consumers(gap, through=lambda use: use.op in (*REARRANGING, "cast", "neg"))
    sizes = [
        use for use in uses if use.op in ("abs", "square", "norm", "less", "less_equal", *CLOSENESS)
    ]
    later = [*uses, *(use for size in sizes for use in size.uses)]
    is_rewrapped = any(any(map(_is_turn, use.args)) or use.op in (*TRIG, "mod") for use in later)
    return bool(sizes) and not is_rewrapped


def _is_tested_near_zero(remainder: Term) -> bool:
    """Tell whether a remainder is compared with 0, and nowhere with the other end."""
    twins = [
        term for term in remainder.scope.host.terms if term.op == "mod" and same(term, remainder)
    ]
    uses = [use for twin in twins for use in consumers(twin, lambda u: u.op in ("abs", "cast"))]
    others = [
        (use, side)
        for use in uses
        for side in use.args
        if not contains(side, lambda p: p.origin in twins)
    ]
    if any(contains(side, _is_turn) or (side.real or 0) > 6 for _, side in others):
        return False
    return any(
        is_zero(side)
        if use.op in CLOSENESS
        else use.op in ("less", "less_equal")
        and (has(side, Tag.EPSILON) or 0 < (side.real or 0) < 0.1)
        for use, side in others
    )


RULE = Rule(
    code="QNC704",
    name="angle-wrap",
    message=(
        "Angles that differ only by rounding can lie on both sides of the cut, and then seem"
        " 2π apart. Use angle(a * conj(b)), or abs(math.remainder(x, math.tau))."
    ),
    reason=__doc__,
    check=check,
    on=("sub", "add", "mod", *CLOSENESS),
    needs=(
        "angle arctan2 mod",
        "angle arctan2 pi tau digits radians",
        "abs square norm less isclose allclose assert_allclose assert_close",
    ),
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
