"""Single precision ends at 3e38, and float16 at 65,504. A larger threshold, cap or scale becomes
infinity when it meets such an array, so the test never holds and the cap never acts.
"""

import math
import sys
from collections.abc import Iterator

from qnumcheck.core.formats import FLOAT16
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import number_or_default
from qnumcheck.lint.analysis.dtypes import common_precision, precision
from qnumcheck.lint.reading.operations import CLAMPS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    operands = term.args[1:] if term.op == "where" else [*term.args, *term.keywords.values()]
    if (size := max(map(_size, operands), default=0)) < 2**FLOAT16.max_exponent:
        return
    held = common_precision(operand for operand in operands if not _size(operand))
    if term.op in ("full", "cast") or (not held and term.library == "jax"):
        held = precision(term)
    if held and 2**held.max_exponent <= size:
        yield Hit(term)


def _size(operand: Term) -> float:
    """Return the largest finite number that is written out, or named as the limit of a double."""
    if operand.op == "sequence":
        return max(map(_size, operand.args), default=0)
    if operand.text == "sys.float_info.max":
        return sys.float_info.max
    size = abs(number_or_default(operand) or 0)
    return size if size < math.inf else 0


RULE = Rule(
    hazard=HAZARDS["constant-out-of-range"],
    reason=__doc__,
    check=check,
    on=(
        *("less", "less_equal", "mul", "div", "add", "sub", "where", *CLAMPS),
        *("full", "full_like", "cast", "stored", "nan_to_num"),
    ),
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
