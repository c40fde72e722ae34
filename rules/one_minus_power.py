"""This is the chance of at least one fault in `n` tries. `1 - p` rounds away the digits of a small
`p`, and the outer subtraction cancels what is left.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import is_literal, one_minus
from qnumcheck.lint.analysis.derivatives import derivative_order
from qnumcheck.lint.analysis.dtypes import library
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip_casts

HAZARD = HAZARDS["one-minus-power"]


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    power = one_minus(term)
    if not power or strip_casts(power).op != "pow":
        return
    base, n = strip_casts(power).args
    if (p := one_minus(strip_casts(base))) and not is_literal(p) and (n.real is None or n.real > 4):
        # math.log1p raises at p = 1, and the slope of expm1 is lost far below 0.
        is_worse = library(power) == "math" or derivative_order(term)
        fix = rewrite(term, HAZARD.rewrites["1 - (1 - p) ** n"], power, n=n, p=p)
        yield Hit(term, None if is_worse else fix)


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("sub", "add"),
    fix="unsafe",
    default=False,
    bad="failure = 1 - np.power(1 - p, rounds)",
    good="failure = -np.expm1(rounds * np.log1p(-p))",
    witness=Witness(
        setup="p, n = 1e-15, 1000",
        risky="1 - (1 - p) ** n",
        better="-np.expm1(n * np.log1p(-p))",
        exact="1 - (1 - mp.mpf(p)) ** n",
    ),
)
