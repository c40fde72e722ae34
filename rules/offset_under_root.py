"""An offset of 1e-12 looks negligible, but its root is 1e-6. In a sum over a spectrum or a
distribution, where most entries are zero, each adds that much: the distance of a state from itself
grows with the dimension.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    REARRANGING,
    both_orders,
    factors,
    number_or_default,
    uses_past,
)
from qnumcheck.lint.analysis.guards import clamp_limits, is_offset, unclamped
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip_casts

_SPARSE = (Tag.EIGENVALUES, Tag.SINGULAR_VALUES, Tag.PROBABILITY)


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    uses = uses_past(term, *REARRANGING, "cast", "real", "mul", "div")
    if not any(use.op in ("sum", "mean") for use in uses):
        return
    radicand = strip_casts(term.args[0])
    inner, floor, _ = clamp_limits(radicand) or (radicand, None, None)
    # A floor under probabilities is the usual cure for an infinite slope.
    floors = [(floor, inner)] if floor and has(inner, Tag.EIGENVALUES) else []
    for offset, value in (*both_orders(radicand, "add"), *floors):
        size = number_or_default(offset)
        is_small = is_offset(offset) if size is None else 1e-20 < size <= 1e-5
        if is_small and any(has(entry, *_SPARSE) for entry in factors(unclamped(value)).above):
            yield Hit(term)


RULE = Rule(
    hazard=HAZARDS["offset-under-root"],
    reason=__doc__,
    check=check,
    on=("sqrt",),
    bad="distance = np.sum(np.sqrt(np.linalg.eigvalsh(rho - sigma) ** 2 + 1e-12)) / 2",
    good="distance = np.sum(np.abs(np.linalg.eigvalsh(rho - sigma))) / 2",
    witness=Witness(
        setup="values = np.array([-1e-7, 0, 0, 1e-7])",
        risky="np.sum(np.sqrt(values**2 + 1e-12)) / 2",
        better="np.sum(np.abs(values)) / 2",
        exact="mp.mpf(1e-7)",
    ),
)
