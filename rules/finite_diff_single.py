"""A difference quotient has a rounding error of about eps / h. In single precision that is 1e-3 for
a step of 1e-4, and everything for a step of 1e-7.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    bare,
    difference,
    factors,
    first_formed,
    number_or_default,
)
from qnumcheck.lint.analysis.dtypes import HALF, SINGLE, SINGLE_WORDS, common_precision
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts

_LARGEST_STEP = 1e-4


def check(term: Term) -> Iterator[Hit]:
    if first_formed(term, _is_rough_quotient):
        yield Hit(term)


def _is_rough_quotient(term: Term) -> bool:
    above, below = factors(term)
    steps = [h for h in map(number_or_default, below) if h and abs(h) <= 2 * _LARGEST_STEP]
    changes = filter(None, (difference(bare(factor)) for factor in above))
    return any(
        common_precision([shifted, *values]) in (HALF, SINGLE)
        for values in changes
        for h in steps
        for value in values
        for shifted in parts(value)
        if shifted.origin is not value.origin and _is_shifted_by(shifted, h)
    )


def _is_shifted_by(point: Term, divisor: float) -> bool:
    """Recognise ``x + h``, ``x - h * direction`` and ``x.at[i].add(h)``."""
    if point.op not in ("add", "sub", "stored"):
        return False
    sizes = (number_or_default(factor) for arg in point.args for factor in factors(arg).above)
    return any(h and abs(h) <= _LARGEST_STEP and abs(divisor / h) in (1, 2) for h in sizes)


RULE = Rule(
    hazard=HAZARDS["finite-diff-single"],
    reason=__doc__,
    check=check,
    on=("div", "mul"),
    needs=("div pow", "sub neg", "small", SINGLE_WORDS),
    bad="""
        h = 1e-6
        slope = (jnp.cos(theta + h) - jnp.cos(theta)) / h
    """,
    good="slope = (jnp.cos(theta + jnp.pi / 2) - jnp.cos(theta - jnp.pi / 2)) / 2",
    witness=Witness(
        setup="x, h, shift = np.float32([1, 1e-6, np.pi / 2])",
        risky="(np.cos(x + h) - np.cos(x)) / h",
        better="(np.cos(x + shift) - np.cos(x - shift)) / 2",
        exact="-mp.sin(1)",
    ),
)
