"""A clip to the very edge of a function's domain keeps the value finite, but the slope there is
infinite. Whenever the clip acts, the gradient is zero times infinity: NaN.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import fractional_power, one_minus, strip_views, unscaled
from qnumcheck.lint.analysis.derivatives import derivative_order
from qnumcheck.lint.analysis.guards import bounds, clamp_limits
from qnumcheck.lint.reading.operations import LOGS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip


def check(term: Term) -> Iterator[Hit]:
    value = fractional_power(term) if term.op == "pow" else term.args[0]
    if value and derivative_order(term) and _reaches_edge(value, term):
        yield Hit(term)


def _reaches_edge(value: Term, function: Term) -> bool:
    reach = bounds(value, function)
    if function.op in ("arccos", "arcsin"):
        return any(edge in reach and _is_clipped_at(value, edge) for edge in (-1, 1))
    if rest := one_minus(value):
        return reach.low == 0 and _is_clipped_at(strip(rest, ("square",)), 1)
    return reach.low == 0 and _is_clipped_at(unscaled(value), 0)


def _is_clipped_at(term: Term, edge: int) -> bool:
    if not (clamped := clamp_limits(strip_views(term))):
        return False
    inner, *limits = clamped
    return any(limit and limit.real == edge for limit in limits) or _is_clipped_at(inner, edge)


RULE = Rule(
    hazard=HAZARDS["clipped-singularity"],
    reason=__doc__,
    check=check,
    on=("sqrt", "pow", "arccos", "arcsin", *LOGS),
    bad="""
        import jax

        slope = jax.grad(lambda c: jnp.arccos(jnp.clip(c, -1, 1)))
    """,
    good="""
        import jax

        slope = jax.grad(lambda c: jnp.arccos(jnp.clip(c, -1 + 1e-6, 1 - 1e-6)))
    """,
    witness=Witness(
        note="The slope of a squared angle.",
        setup="t = jnp.float32(1e-4)",
        risky="jax.grad(lambda t: jnp.arccos(jnp.clip(jnp.cos(t), -1, 1)) ** 2)(t)",
        better="jax.grad(lambda t: jnp.arctan2(jnp.sin(t), jnp.cos(t)) ** 2)(t)",
        exact="2 * mp.mpf(float(t))",
    ),
)
