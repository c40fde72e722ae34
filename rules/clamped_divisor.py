"""A clamp that takes away rounding puts the value exactly on its limit. If a divisor is zero there,
the very inputs that the clamp was written for give NaN or infinity.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.guards import bounds, clamp_limits, is_nan_handled, is_nonzero
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts

_PLAIN = ("add", "sub", "mul", "neg", "square", "sqrt", "cast")


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    divisor = term.args[1]
    pieces = parts(divisor, lambda part: part.op in _PLAIN)
    ends = [p for p in pieces if p.op not in _PLAIN and p.number is None and p.op != "call"]
    if not ends or not all(map(_has_written_limits, ends)) or 0 not in bounds(divisor, term):
        return
    is_tested = term.place.conditions or any(use.op == "where" for use in term.uses)
    if not (is_tested or is_nonzero(divisor, term) or is_nan_handled(term)):
        yield Hit(term)


def _has_written_limits(term: Term) -> bool:
    limits = clamp_limits(term)
    return limits is not None and all(limit.number is not None for limit in limits[1:] if limit)


RULE = Rule(
    hazard=HAZARDS["clamped-divisor"],
    reason=__doc__,
    check=check,
    on=("div",),
    bad="ratio = np.sin(angle) / np.maximum(angle, 0)",
    good="""
        angle = np.maximum(angle, np.finfo(float).tiny)
        ratio = np.sin(angle) / angle
    """,
    witness=Witness(
        setup="zero, tiny = np.maximum(0.3 - 0.1 - 0.2, [0, np.finfo(float).tiny])",
        risky="np.sin(zero) / zero",
        better="np.sin(tiny) / tiny",
        exact="1",
    ),
)
