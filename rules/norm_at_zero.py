"""The slope of a root at zero is infinite, so the gradient of a norm is NaN at the zero vector,
even if the norm is squared afterwards. That is just where a fit has converged, or where parameters
start. torch's own `norm` handles the point.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    REARRANGING,
    addends,
    difference,
    operand,
    squared_modulus,
    strip_views,
    uses_past,
)
from qnumcheck.lint.analysis.derivatives import derivative_order, is_variable
from qnumcheck.lint.analysis.guards import is_positive
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import is_in_tests
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.reading.operations import COMPARISONS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, same, strip


def check(term: Term) -> Iterator[Hit]:
    inner = strip_views(term.args[0])
    is_root = _is_norm_that_may_vanish(term) if term.op == "norm" else _is_sum_of_squares(inner)
    is_tested_only = bool(term.uses) and all(use.op in COMPARISONS for use in term.uses)
    is_safe = is_positive(inner) or is_tested_only or _only_divides(term) or is_in_tests(term)
    if is_root and not is_safe and derivative_order(term):
        yield Hit(term)


def _is_norm_that_may_vanish(norm: Term) -> bool:
    vector, order = strip_views(norm.args[0]), norm.option("ord")
    if norm.library != "jax" or (order and order.number != 2 and order.text != "fro"):
        return False
    if difference(vector):
        return True
    are_parameters = has(vector, Tag.PARAMETERS, Tag.ANGLE) or is_variable(vector)
    return are_parameters and vector.op != "where" and not has(vector, Tag.STATE, Tag.GATE)


def _is_sum_of_squares(term: Term) -> bool:
    if term.op in ("dot", "vdot", "inner", "matmul"):
        return same(strip(term.args[0], ("conj",)), term.args[1])
    if term.op in ("sum", "mean"):
        return _is_raw_square(term.args[0])
    summands = addends(term)
    return len(summands) > 1 and all(sign > 0 and _is_raw_square(x) for sign, x in summands)


def _is_raw_square(term: Term) -> bool:
    """Recognise a square of what no inner ``where`` has made safe."""
    base = squared_modulus(strip_views(term)) or operand(strip_views(term), "square")
    return base is not None and base.op != "where"


def _only_divides(norm: Term) -> bool:
    """Whoever divides by a norm keeps it from 0, or has lost the value before the gradient."""
    uses = uses_past(norm, *REARRANGING)
    return bool(uses) and all(
        use.op == "div" and same(strip_views(use.args[1]), norm) for use in uses
    )


RULE = Rule(
    hazard=HAZARDS["norm-at-zero"],
    reason=__doc__,
    check=check,
    on=("norm", "sqrt"),
    bad="""
        import jax

        slope = jax.grad(lambda pulse: jnp.linalg.norm(pulse - target) ** 2)
    """,
    good="""
        import jax

        slope = jax.grad(lambda pulse: jnp.sum((pulse - target) ** 2))
    """,
    witness=Witness(
        risky="jax.grad(lambda d: jnp.linalg.norm(d) ** 2)(jnp.zeros(2))[0]",
        better="jax.grad(lambda d: jnp.sum(d**2))(jnp.zeros(2))[0]",
        exact="mp.diff(lambda d: d**2, 0)",
    ),
)
