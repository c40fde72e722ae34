"""Most decimal fractions have no exact float, so a product or quotient that should be whole can
fall just short of it. `int` then cuts off a whole unit: a shot, or a time step.
"""

from collections.abc import Iterator
from fractions import Fraction

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import Factors, factors, number_or_default, strip_views
from qnumcheck.lint.analysis.dtypes import asked_dtype, is_integer, library
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.sources import Fix
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip

HAZARD = HAZARDS["int-truncation"]


def check(term: Term) -> Iterator[Hit]:
    value = strip(term.args[0], ("copy", "index", "each"))
    asked = asked_dtype(term)
    if not asked or asked.kind not in ("int", "uint") or value.op not in ("mul", "div"):
        return
    product = factors(value)
    if not all(map(is_integer, product.all)) and _should_be_whole(product):
        yield Hit(term, _rounded(term))


def _should_be_whole(product: Factors) -> bool:
    above, below = product
    is_steps = any(has(f, Tag.TIME) for f in above) and any(has(f, Tag.STEP) for f in below)
    is_share = any(has(f, Tag.SHOTS) for f in above) and not all(map(is_integer, product.variable))
    return is_steps or is_share or any(map(_is_inexact_decimal, product.all))


def _is_inexact_decimal(term: Term) -> bool:
    """Recognise a number such as 0.1, alone or in an array that is written out. π is not one."""
    term = strip_views(term)
    if term.op == "sequence":
        return any(map(_is_inexact_decimal, term.args))
    number = number_or_default(term)
    if number is None or term.op == "pow" or float(f"{number:.12g}") != number:
        return False
    return Fraction(repr(number)) != number


def _rounded(cast: Term) -> Fix | None:
    [x] = cast.args
    if cast.library == "python":
        return rewrite(cast, HAZARD.rewrites["int(x)"], x=x)
    return rewrite(x, "{x}.round()", x=x) if library(x) or not cast.library else None


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("cast",),
    fix="unsafe",
    bad="steps = int(total_time / dt)",
    good="steps = round(total_time / dt)",
    witness=Witness(
        risky="int(100 * 0.29)",
        better="round(100 * 0.29)",
        exact='100 * mp.mpf("0.29")',
    ),
)
