"""NumPy takes the root, logarithm or sine of 8-bit integers in float16, and of 16-bit integers in
float32. JAX with x64 takes those of up to 32 bits in float32. Unsigned integers wrap around, so
that `1 - 2 * bits` is 255 where it should be -1.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import both_orders, gap_to_one, one_plus
from qnumcheck.lint.analysis.dtypes import dtype, library
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.operations import ELEMENTARY
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    if term.op in ELEMENTARY:
        [x, *_] = term.args
        is_small = (given := dtype(x)) and given.bits in (8, 16)
        # With x64, JAX takes every integer of up to 32 bits to float32.
        is_narrowed = given and 0 < given.bits < 64 and term.scope.module.project.x64
        loses = is_small if term.library == "numpy" else is_narrowed and term.library == "jax"
        if loses and not term.option("dtype"):
            yield Hit(term, rewrite(x, "{x}.astype(float)", x=x))
    elif (bits := _bits_to_signs(term)) and (held := dtype(bits)) and held.kind == "uint":
        is_torch = library(bits) == "torch"
        yield Hit(term, rewrite(bits, "{x}.long()" if is_torch else "{x}.astype(int)", x=bits))


def _bits_to_signs(term: Term) -> Term | None:
    """Return ``bits`` from ``1 - 2 * bits`` or ``2 * bits - 1``."""
    gap = gap_to_one(term)
    doubled, two = (gap.value, 2) if gap else (one_plus(term), -2)
    if doubled is None or not all(type(arg.number) is not float for arg in term.args):
        return None
    pairs = both_orders(doubled, "mul")
    return next((x for n, x in pairs if n.number == two and type(n.number) is int), None)


RULE = Rule(
    hazard=HAZARDS["small-int-math"],
    reason=__doc__,
    check=check,
    on=(*ELEMENTARY, "sub", "add"),
    fix="unsafe",
    bad="spins = 1 - 2 * np.unpackbits(shots)",
    good="spins = 1 - 2 * np.unpackbits(shots).astype(int)",
    witness=Witness(
        risky="np.sqrt(np.int8(7))",
        better="np.sqrt(np.int8(7).astype(float))",
        exact="mp.sqrt(7)",
    ),
)
