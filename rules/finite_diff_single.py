"""A difference quotient has a rounding error of about eps / h. In single precision that is 1e-3 for
a step of 1e-4, and everything for a step of 1e-7. In 16 bits a step of 1e-2 is already too small.
"""

from collections.abc import Iterator

from qnumcheck.core.formats import FLOAT64, Format
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    difference,
    factors,
    first_formed,
    nearest_power_of_ten,
    number_or_default,
    strip_views,
)
from qnumcheck.lint.analysis.dtypes import common_precision
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts


def check(term: Term) -> Iterator[Hit]:
    if first_formed(term, _is_rough_quotient):
        yield Hit(term)


def _is_rough_quotient(term: Term) -> bool:
    above, below = factors(term)
    divisors = list(filter(None, map(number_or_default, below)))
    changes = filter(None, (difference(strip_views(factor)) for factor in above))
    return any(
        _is_too_small(step, common_precision([shifted, *values]))
        for values in changes
        for divisor in divisors
        for value in values
        for shifted in parts(value)
        if shifted.origin is not value.origin
        for step in _steps(shifted)
        if abs(divisor / step) in (1, 2)
    )


def _steps(point: Term) -> Iterator[float]:
    """Yield ``h`` from ``x + h``, ``x - h * direction`` or ``x.at[i].add(h)``."""
    for arg in point.args if point.op in ("add", "sub", "stored") else ():
        yield from filter(None, map(number_or_default, factors(arg).above))


def _is_too_small(step: float, held: Format | None) -> bool:
    """The best step is about the root of eps. A fifth of that is 1e-4 in single, 1e-2 in half."""
    if held is None or held is FLOAT64:
        return False
    return abs(step) <= nearest_power_of_ten(held.eps**0.5 / 5)


RULE = Rule(
    hazard=HAZARDS["finite-diff-single"],
    reason=__doc__,
    check=check,
    on=("div", "mul"),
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
