"""In an eigenstate every sample of an observable is the same, and so is every sample of a gradient
that vanishes. A signal-to-noise ratio or a standardised value is then 0 / 0, and the NaN spreads to
all that follows.
"""

import re
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    difference,
    factors,
    operand,
    squared_modulus,
    strip_views,
)
from qnumcheck.lint.analysis.guards import is_nan_handled, is_nonzero
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, same, strip

_SPREADS = r"^(nan|reduce_)?(std|var|variance)$|^(p?stdev|pvariance|sem)$"


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    if spread := _unguarded_spread(term):
        # One cure serves all that divide by the same spread.
        earlier = (t for t in term.scope.terms_before(term) if t.op in ("div", "pow"))
        if not any(
            (other := _unguarded_spread(t)) and other.origin is spread.origin for t in earlier
        ):
            yield Hit(term)


def _unguarded_spread(quotient: Term) -> Term | None:
    if quotient.op == "pow" and (quotient.args[1].real or 0) >= 0:
        return None
    divisor = quotient.args[quotient.op == "div"]
    for factor in factors(strip(divisor, ("sqrt",))).above:
        spread = strip_views(factor, "sqrt")
        if _is_spread(spread) and not any(
            is_nonzero(v, quotient) for v in (divisor, factor, spread)
        ):
            is_handled = is_nan_handled(quotient) or any(use.op == "where" for use in quotient.uses)
            return None if is_handled else spread
    return None


def _is_spread(term: Term) -> bool:
    """Recognise ``std(x)`` and its relatives, and ``mean((x - mean(x))**2)``."""
    if term.op == "mean" and (
        gap := squared_modulus(term.args[0]) or operand(term.args[0], "square")
    ):
        sides = difference(gap)
        return bool(sides and (mean := operand(sides[1], "mean")) and same(mean, sides[0]))
    return term.op == "call" and bool(re.search(_SPREADS, term.text))


RULE = Rule(
    hazard=HAZARDS["vanishing-spread"],
    reason=__doc__,
    check=check,
    on=("div", "pow"),
    bad="score = (samples - samples.mean()) / samples.std()",
    good="""
        spread = samples.std()
        score = (samples - samples.mean()) / np.where(spread > 0, spread, 1)
    """,
    witness=Witness(
        setup="samples = np.ones(4)\nspread = samples.std()",
        risky="(samples[0] - samples.mean()) / spread",
        better="(samples[0] - samples.mean()) / np.where(spread > 0, spread, 1)",
        exact="0",
    ),
)
