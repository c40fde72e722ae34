"""The slope of a root at zero is infinite, so the gradient of a norm is NaN at the zero vector,
even if the norm is squared afterwards. That is just where a fit has converged, or where parameters
start. torch's own `norm` handles the point.
"""

from collections.abc import Iterator

from qnumcheck.lint.analysis.algebra import (
    REARRANGING,
    addends,
    bare,
    contains,
    difference,
    peel,
    same,
    squared_modulus,
)
from qnumcheck.lint.analysis.derivatives import derivative_order, is_variable
from qnumcheck.lint.analysis.guards import is_positive
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.naming import Tag
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, consumers


def check(term: Term) -> Iterator[Hit]:
    inner = bare(term.args[0])
    if term.op == "norm":
        order = term.option("ord")
        is_euclidean = not order or order.number == 2 or order.text == "fro"
        can_vanish = (
            difference(inner) or has(inner, Tag.PARAMETERS, Tag.ANGLE) or is_variable(inner)
        )
        is_root = term.library == "jax" and is_euclidean and bool(can_vanish)
    else:
        is_root = _is_sum_of_squares(inner)
    is_guarded = (
        inner.op == "where" or is_positive(inner) or has(inner, Tag.STATE) and not difference(inner)
    )
    if is_root and not is_guarded and not _normalises(term) and derivative_order(term):
        yield Hit(term)


def _is_sum_of_squares(term: Term) -> bool:
    if term.op in ("dot", "vdot", "inner", "matmul"):
        return same(peel(term.args[0], ("conj",)), term.args[1])
    summands = term.args[:1] if term.op in ("sum", "mean") else [p for _, p in addends(term)]
    squares = [bare(part) for part in summands]
    return (
        term.op in ("sum", "mean") or term.op == "add" and all(s > 0 for s, _ in addends(term))
    ) and all(
        (part.op == "square" and peel(part.args[0], ("abs",)).op != "where")
        or (part.op != "square" and squared_modulus(part))
        for part in squares
    )


def _normalises(norm: Term) -> bool:
    """Tell whether a norm only divides the vector that it is the norm of."""
    uses = consumers(norm, through=lambda use: use.op in REARRANGING)
    return bool(uses) and all(
        use.op == "div" and contains(norm, lambda part, use=use: same(part, use.args[0]))
        for use in uses
    )


RULE = Rule(
    code="QNC402",
    name="norm-at-zero",
    message=(
        "The gradient of this norm is NaN where the vector is zero. Use the sum of squares,"
        " or add a small offset under the root."
    ),
    reason=__doc__,
    check=check,
    on=("norm", "sqrt"),
    needs=("norm sqrt",),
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
