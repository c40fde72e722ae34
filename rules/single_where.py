"""`where` evaluates both branches, and its derivative multiplies the unused one by zero. If that
branch has an infinite slope, the product is NaN: the value is right and the gradient is not.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import fractional_power
from qnumcheck.lint.analysis.derivatives import derivative_order
from qnumcheck.lint.analysis.guards import is_positive, tested_values
from qnumcheck.lint.fixes.edits import mask
from qnumcheck.lint.reading.operations import LOGS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts, same


def check(term: Term) -> Iterator[Hit]:
    condition, *branches = term.args
    if not derivative_order(term):
        return
    for x in tested_values(condition):
        if x.op == "where" or is_positive(x):
            continue
        for branch, arms in zip(branches, ("{x}, 1.0", "1.0, {x}"), strict=True):
            inside = _built_on(x, branch)
            if raw := [value for part in inside if (value := _singular_in(part, x))]:
                fix = mask(raw[0], "{where}({test}, " + arms + ")", term)
                yield Hit(term, fix if len(raw) == 1 else None, covers=inside)


def _built_on(x: Term, branch: Term) -> list[Term]:
    """Return the operations of a branch, but not those that ``x`` itself comes from."""
    return list(parts(branch, enter=lambda part: not same(part, x)))


def _singular_in(term: Term, x: Term) -> Term | None:
    """Return the operand that an operation divides by, roots or logs, if it vanishes with x."""
    if term.op == "div":
        value: Term | None = term.args[1]
    elif term.op == "norm":  # torch's own has a slope of 0 there.
        value = term.args[0] if term.library not in ("torch", "") else None
    elif term.op in LOGS or (term.op == "pow" and (term.args[1].real or 0) < 0):
        value = term.args[0]
    else:
        value = fractional_power(term)
    return value if value and _vanishes_with(value, x) else None


def _vanishes_with(value: Term, x: Term) -> bool:
    if same(value, x):
        return True
    if value.op in ("abs", "sqrt", "square", "pow", "neg", "div", "sin", "tan", "sinh", "cast"):
        return _vanishes_with(value.args[0], x)
    return value.op == "mul" and value.depth < 20 and any(_vanishes_with(a, x) for a in value.args)


RULE = Rule(
    hazard=HAZARDS["single-where"],
    reason=__doc__,
    check=check,
    on=("where",),
    beats=(*(f"QNC30{digit}" for digit in range(1, 9)), "QNC402"),
    fix="unsafe",
    bad="""
        import jax

        def sinc(x):
            return jnp.where(x == 0, 1.0, jnp.sin(x) / x)

        slope = jax.grad(sinc)
    """,
    good="""
        import jax

        def sinc(x):
            safe = jnp.where(x == 0, 1.0, x)
            return jnp.where(x == 0, 1.0, jnp.sin(safe) / safe)

        slope = jax.grad(sinc)
    """,
    witness=Witness(
        setup="""
            def sinc(x, safe):
                return jnp.where(x == 0, 1.0, jnp.sin(safe) / safe)
        """,
        risky="jax.grad(lambda x: sinc(x, x))(0.0)",
        better="jax.grad(lambda x: sinc(x, jnp.where(x == 0, 1.0, x)))(0.0)",
        exact="mp.diff(mp.sinc, 0)",
    ),
)
