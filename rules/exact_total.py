"""Probabilities that add up to 1 on paper often miss it by a bit in floats: `0.7 + 0.2 + 0.1` is
below 1, and `0.56 + 0.34 + 0.1` above. A check without a tolerance then refuses valid input. Two
numbers alone never add up to too much, so `p + q > 1` is not flagged.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import addends, both_orders, strip_views
from qnumcheck.lint.analysis.dtypes import is_integer
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has, is_named
from qnumcheck.lint.reading.operations import CLOSENESS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term

_CHANCES = r"^p_?[a-z\d]{0,2}$|^p_|(?i:(^|_)(prob|priors?$))"


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    for total, one in both_orders(term, term.op):
        # ``1 < total`` and ``total <= 1`` are the limit. ``total < 1`` asks if anything is left.
        is_upper = (term.args[0] is one) == (term.op == "less")
        is_exact = term.op in ("equal", "not_equal") or is_upper
        if (
            one.real == 1
            and is_exact
            and _adds_probabilities(total)
            and not _has_slack(term, total)
        ):
            yield Hit(term)


def _adds_probabilities(total: Term) -> bool:
    total = strip_views(total)
    if total.op == "sum":
        summed = strip_views(total.args[0])
        owners = summed.callee.args if summed.callee and summed.text == "values" else ()
        return _is_probability(owners[0] if owners else summed)
    shares = addends(total)
    return len(shares) > 2 and all(sign > 0 and _is_probability(share) for sign, share in shares)


def _is_probability(term: Term) -> bool:
    return (has(term, Tag.PROBABILITY) or is_named(term, _CHANCES)) and not is_integer(term)


def _has_slack(test: Term, total: Term) -> bool:
    """Recognise a total that is also tested with a tolerance, or that is then divided by."""
    others = (use for use in total.uses if use is not test)
    return any(use.op in ("div", *CLOSENESS) for use in others)


RULE = Rule(
    hazard=HAZARDS["exact-total"],
    reason=__doc__,
    check=check,
    on=("equal", "not_equal", "less", "less_equal"),
    beats=("QNC504",),
    bad="is_valid = p_x + p_y + p_z <= 1",
    good="is_valid = p_x + p_y + p_z <= 1 + 1e-12",
    witness=Witness(
        risky="0.56 + 0.34 + 0.1 <= 1",
        better="0.56 + 0.34 + 0.1 <= 1 + 1e-12",
        exact="56 + 34 + 10 <= 100",
    ),
)
