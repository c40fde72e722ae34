"""Where the two sides are equal in exact arithmetic, as for a maximally entangled state or two
equal states, rounding makes the difference slightly negative half of the time, and its root is NaN.
A clamp prevents the NaN, but still leaves an error of the root of eps.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    difference,
    is_literal,
    is_on_grid,
    one_minus,
    operand,
    squared_modulus,
    traced,
    unscaled,
)
from qnumcheck.lint.analysis.conditions import is_ordered
from qnumcheck.lint.analysis.dtypes import is_complex
from qnumcheck.lint.analysis.evidence import is_result
from qnumcheck.lint.analysis.guards import bounds, unclamped
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has, is_named
from qnumcheck.lint.fixes.edits import clamp
from qnumcheck.lint.fixes.proofs import must_be_within_one
from qnumcheck.lint.reading.operations import PRODUCTS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts, strip_casts

_BOUNDED = (Tag.OVERLAP, Tag.FIDELITY, Tag.EIGENVALUES, Tag.SINGULAR_VALUES, Tag.STATE, Tag.GATE)


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    [radicand] = term.args
    sides = _sides(unscaled(unclamped(radicand)))
    if not sides or is_literal(radicand) or is_complex(term) or bounds(radicand, term).low >= 0:
        return
    larger, smaller = (operand(side, "square") or side for side in sides)
    is_tested = is_ordered(*sides, term) or is_ordered(larger, smaller, term)
    sources = parts(smaller, enter=lambda part: part.op not in ("add", "sub"))
    may_pass = (is_result(term) or any(map(_is_rounded, sources))) and not is_on_grid(smaller)
    if may_pass and not is_tested and not _is_regime(larger, smaller):
        # A clamp may take away rounding, but not the NaN of a value that is truly too large.
        # Nor does it cure one minus an overlap, which is a finding of its own.
        is_cosine = must_be_within_one(sides[1]) and not has(sides[1], Tag.OVERLAP, Tag.FIDELITY)
        can_clamp = is_cosine and one_minus(radicand)
        fix = clamp(radicand, 0, None, like=term) if can_clamp else None
        yield Hit(term, fix, covers=list(parts(radicand)))


def _is_rounded(term: Term) -> bool:
    """Recognise what can pass its limit by rounding, as a caller's plain number cannot."""
    is_bounded = has(term, *_BOUNDED) or is_named(term, "concurrence|purity|^cos")
    return is_bounded or term.op in ("abs", "conj", "norm", "trace", "sum", "inner", *PRODUCTS)


def _is_regime(larger: Term, smaller: Term) -> bool:
    """Recognise two given scales, as in ``w**2 - gamma**2`` or ``1 - (v / c)**2``.

    Their order is the caller's choice, not rounding's, and a clamp would hide a wrong one.
    """
    plain = ("add", "sub", "mul", "div", "neg", "square", "sqrt", "abs", "cast", "index")
    given = ("parameter", "unknown", "attribute", "literal", "global", "slice", "sequence")
    ends = (p for side in (larger, smaller) for p in parts(side, lambda p: p.op in plain))
    are_given = all(end.op in (*plain, *given) or end.number is not None for end in ends)
    is_ratio = is_named(smaller, "ratio|damp|zeta|beta")
    has_scale = is_ratio or smaller.op == "div" or (larger.number is None and not _sides(larger))
    return are_given and has_scale and not has(smaller, Tag.OVERLAP, Tag.FIDELITY)


def _sides(term: Term) -> tuple[Term, Term] | None:
    """Return the two sides of ``1 - x**2``, ``1 - overlap`` or ``a**2 - b**2``."""
    if not (pair := difference(term)):
        return None
    first, second = map(strip_casts, pair)
    matrix = traced(second)
    if first.real and (
        has(second, Tag.OVERLAP, Tag.FIDELITY) or (matrix and matrix.op in PRODUCTS)
    ):
        return pair
    starts_well = first.real == 1 or first.op == "square" or _sides(first)
    return pair if starts_well and (second.op == "square" or squared_modulus(second)) else None


RULE = Rule(
    hazard=HAZARDS["sqrt-of-difference"],
    reason=__doc__,
    check=check,
    on=("sqrt",),
    beats=("QNC603", "QNC605"),
    fix="unsafe",
    bad="gap = np.sqrt(1 - concurrence**2)",
    good="gap = np.sqrt(np.maximum(1 - concurrence**2, 0))",
    witness=Witness(
        note="The concurrence of a Bell state.",
        setup="concurrence = 2 * np.sqrt(0.5) * np.sqrt(0.5)",
        risky="np.sqrt(1 - concurrence**2)",
        better="np.sqrt(np.maximum(1 - concurrence**2, 0))",
        exact="0",
    ),
)
