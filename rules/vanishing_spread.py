"""In an eigenstate every sample of an observable is the same, and so is every sample of a gradient
that vanishes. A signal-to-noise ratio or a standardised value is then 0 / 0, and the NaN spreads to
all that follows.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import REARRANGING, factors
from qnumcheck.lint.analysis.guards import is_nonzero
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    divisor = term.args[1]
    if any(use.op in ("nan_to_num", "where") for use in term.uses):
        return
    for factor in factors(strip(divisor, ("sqrt",))).above:
        spread = strip(factor, (*REARRANGING, "cast", "real", "sqrt"))
        is_spread = spread.op == "call" and spread.text in ("std", "var", "nanstd", "nanvar")
        if is_spread and not any(is_nonzero(value, term) for value in (divisor, factor, spread)):
            yield Hit(term)


RULE = Rule(
    hazard=HAZARDS["vanishing-spread"],
    reason=__doc__,
    check=check,
    on=("div",),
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
