"""Most decimal fractions have no exact float, so a product or quotient that should be whole can
fall just short of it. `int` then cuts off a whole unit: a shot, a time step, or a site in
`log(243) / log(3)`. A split of data and a rule of thumb mean the floor, and are not flagged.
"""

import re
from collections.abc import Iterator
from fractions import Fraction

from qnumcheck.core.formats import FLOAT32
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import Factors, factors, number_or_default, strip_views
from qnumcheck.lint.analysis.dtypes import is_integer, precision
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import is_integer_cast, outside_tests
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.operations import ELEMENTARY, LOGS
from qnumcheck.lint.reading.sources import Fix
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, consumers, same, strip, strip_casts

HAZARD = HAZARDS["int-truncation"]
_SHARES = r"(?i)(^|_)(p|share|freq|frequency)$"
_TOTALS = r"(?i)(^|_)(runs|reps|repetitions|trials|samples|steps|counts?)$"


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    value = strip(term.args[0], ("copy", "index", "each"))
    if term.op != "cast":  # An explicit floor is meant, but not of a number of digits.
        if _counts_digits(term if term.op == "floor_divide" else value):
            yield Hit(term)
    elif is_integer_cast(term) and _should_be_whole(value) and not _is_meant_as_floor(term, value):
        yield Hit(term, _rounded(term))


def _should_be_whole(value: Term) -> bool:
    if value.op not in ("mul", "div"):
        return _counts_digits(value) or _is_inexact_root(value)
    product = factors(value)
    above, below = product
    if all(map(is_integer, product.all)):
        return False
    is_steps = any(has(f, Tag.TIME) for f in above) and any(has(f, Tag.STEP) for f in below)
    if any(has(f, Tag.EPSILON) or _is_named(f, "^max|max$") for f in below):
        return False  # A limit, which nothing is a multiple of.
    divides = is_steps or any(map(_is_inexact_decimal, below))
    is_exact = "Fraction" in value.scope.module.top.variables  # Its shares are likely rational.
    return divides or (_is_share(product) and not is_exact) or _counts_digits(value)


def _is_share(product: Factors) -> bool:
    """Recognise a number of shots times a fraction, or any count times a probability."""
    if len(product.below) > 1 or len(product.above) != 2:
        return False
    for total, share in (product.above, reversed(product.above)):
        is_total = has(total, Tag.SHOTS) or _is_named(total, _TOTALS)
        if share.number is not None:  # A fixed part of some samples is a split of data.
            if is_total and _is_inexact_decimal(share) and not _is_named(total, "samples|count"):
                return True
        elif total.op not in ELEMENTARY and (product.below or not is_integer(share)):
            is_named = has(share, Tag.PROBABILITY) or _is_named(share, _SHARES)
            if is_total or (is_named and total.number is None):
                return True
    return False


def _is_named(term: Term, pattern: str) -> bool:
    return any(re.search(pattern, name) for name in (*term.names, *strip_casts(term).names))


def _counts_digits(value: Term) -> bool:
    """Recognise ``log(size) / log(base)``. In double precision the base 2 never falls short."""
    if value.op in ("div", "floor_divide") and all(arg.op in LOGS for arg in value.args):
        base = value.args[1].args[0]
    elif value.op == "log_base":
        base = value.keywords["base"]
    else:
        return False
    return base.number != 2 or precision(value) is FLOAT32


def _is_inexact_root(value: Term) -> bool:
    """``64 ** (1 / 3)`` is just below 4. The root of a constant is a budget, and may be cut."""
    exponent = value.args[1] if value.op == "pow" else value
    is_root = value.op == "pow" and exponent.op == "div" and exponent.args[0].number == 1
    return is_root and value.args[0].number is None and exponent.args[1].number not in (2, 4, 8)


def _is_meant_as_floor(cast: Term, value: Term) -> bool:
    """Recognise the end of a slice, and a count of whole steps whose remainder is then taken."""
    steps = factors(value).below
    uses = consumers(cast, through=lambda use: use.op in ("abs", "cast"))
    spans = [use for use in uses if any(same(arg, step) for arg in use.args for step in steps)]
    has_rest = any(later.op == "sub" for span in spans for later in span.uses)
    return has_rest or (not steps and any(use.op == "slice" for use in uses))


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
    """Round away the noise of a double and no more, so that 10.9 still gives 10."""
    [x] = cast.args
    is_double = cast.library == "python" and precision(x) is not FLOAT32
    return rewrite(cast, HAZARD.rewrites["int(x)"], x=x) if is_double else None


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("cast", "floor", "floor_divide"),
    fix="unsafe",
    bad="steps = int(total_time / dt)",
    good="steps = round(total_time / dt)",
    witness=Witness(
        risky="int(100 * 0.29)",
        better="round(100 * 0.29)",
        exact='100 * mp.mpf("0.29")',
    ),
)
