"""Single precision ends at 3e38, and float16 at 65,504. A larger threshold, cap or scale becomes
infinity when it meets such an array, so the test never holds and the cap never acts.
"""

import math
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import number_or_default
from qnumcheck.lint.analysis.dtypes import common_precision, precision
from qnumcheck.lint.reading.operations import CLAMPS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    operands = term.args[1:] if term.op == "where" else [*term.args, *term.keywords.values()]
    sizes = [abs(number_or_default(operand) or 0) for operand in operands]
    held = (
        precision(term)
        if term.op in ("full", "cast")
        else common_precision(operand for operand in operands if operand.number is None)
    )
    if held and any(2**held.max_exponent <= size < math.inf for size in sizes):
        yield Hit(term)


RULE = Rule(
    hazard=HAZARDS["constant-out-of-range"],
    reason=__doc__,
    check=check,
    on=("less", "less_equal", "mul", "div", "add", "sub", "where", "full", "cast", *CLAMPS),
    bad="capped = jnp.minimum(jnp.exp(x), 1e100)",
    good="capped = jnp.minimum(jnp.exp(x), jnp.finfo(x.dtype).max)",
    witness=Witness(
        note="A capped weight over itself.",
        setup="weight = np.exp(np.float32(100))",
        risky="np.minimum(weight, 1e100) / np.minimum(weight, 1e100)",
        better="np.minimum(weight, 1e38) / np.minimum(weight, 1e38)",
        exact="1",
    ),
)
