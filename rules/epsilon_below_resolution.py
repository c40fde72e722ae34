"""A guard that is too small for its dtype is no guard. `1 - 1e-12` is exactly 1 in single
precision, and 1e-40 is below its smallest normal number, which accelerators flush to zero.
bfloat16 has the range of single precision, but in it even `1 - 1e-3` is 1.
"""

import math
from collections.abc import Iterator

from qnumcheck.core.formats import FLOAT64, Format
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import both_orders, contains, number_or_default
from qnumcheck.lint.analysis.dtypes import common_precision, precision
from qnumcheck.lint.analysis.guards import clamp_limits
from qnumcheck.lint.reading.operations import SIGNATURES, TRIG
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip_casts


def check(term: Term) -> Iterator[Hit]:
    operands = [*term.args, *term.keywords.values()]
    if not (_guards(term) or any(value.op in ("add", "sub") for value in (term, *operands))):
        return
    held = FLOAT64  # Python computes with plain numbers in double.
    if term.number is None:
        arrays = (value for value in operands if value.number is None)
        held = precision(term) or common_precision(arrays) or FLOAT64
        if any(0 < (number_or_default(guard) or 0) < held.tiny for guard in _guards(term)):
            yield Hit(term)
    yield from (Hit(value) for value in (term, *operands) if _rounds_to_one(value, held))


def _guards(term: Term) -> list[Term]:
    """Return what may be an offset, a floor or a threshold."""
    if term.op == "add" or (term.op == "less" and term.args[0].number is None):
        return list(term.args)
    limits = clamp_limits(term)
    return [limits[1]] if limits and limits[1] else []


def _rounds_to_one(term: Term, held: Format) -> bool:
    """Floats are twice as dense just below 1 as just above it."""
    if term.op not in ("add", "sub"):
        return False
    for one, offset in both_orders(term, term.op):
        epsilon = number_or_default(offset)
        if (unit := strip_casts(one).real) in (1, -1) and epsilon and not _is_noise(offset):
            is_inward = (unit != math.copysign(1, epsilon)) == (term.op == "add")
            return abs(epsilon) <= held.eps / (4 if is_inward else 2)
    return False


def _is_noise(number: Term) -> bool:
    """Recognise what is left of a zero, as in ``cos(pi / 2)``: nobody meant it as a guard."""
    return contains(number, lambda part: part.op in TRIG)


RULE = Rule(
    hazard=HAZARDS["epsilon-below-resolution"],
    reason=__doc__,
    check=check,
    on=tuple(SIGNATURES),
    bad="p = jnp.clip(p, 0, 1 - 1e-12)",
    good="p = jnp.clip(p, 0, 1 - jnp.finfo(p.dtype).eps)",
    witness=Witness(
        note="The logarithm of 1 - p, with p = 1 clipped from above.",
        setup="p, eps = np.float32(1), np.finfo(np.float32).eps",
        risky="np.log1p(-np.minimum(p, 1 - 1e-12))",
        better="np.log1p(-np.minimum(p, 1 - eps))",
        exact="mp.log(float(eps))",
    ),
)
