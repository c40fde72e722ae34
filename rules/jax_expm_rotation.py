"""JAX's `expm` (0.10 to 0.12) takes one squaring too few once the norm of its argument passes about
4. The result is still nearly unitary, so nothing looks wrong, but in complex64 it can be off in the
third digit at an angle of 16, and in the first at 1,000.
"""

import math
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import factors
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip_casts


def check(term: Term) -> Iterator[Hit]:
    product = factors(strip_casts(term.args[0]))
    numbers = [factor.number for factor in product.above if factor.number is not None]
    if term.library != "jax" or not any(isinstance(number, complex) for number in numbers):
        return
    is_scaled = len(product.variable) > 1
    if is_scaled or any(abs(number) > math.tau for number in numbers):
        yield Hit(term)


RULE = Rule(
    hazard=HAZARDS["jax-expm-rotation"],
    reason=__doc__,
    check=check,
    on=("expm",),
    default=False,
    bad="""
        from jax.scipy.linalg import expm

        gate = expm(-0.5j * theta * X)
    """,
    good="gate = jnp.cos(theta / 2) * jnp.eye(2) - 1j * jnp.sin(theta / 2) * X",
    witness=Witness(
        setup="x, angle = jnp.complex64([[0, 1], [1, 0]]), jnp.float32(1000)",
        risky="jax.scipy.linalg.expm(-0.5j * angle * x)[0]",
        better="(jnp.cos(angle / 2) * jnp.eye(2) - 1j * jnp.sin(angle / 2) * x)[0]",
        exact="[mp.cos(500), -1j * mp.sin(500)]",
    ),
)
