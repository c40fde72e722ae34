"""Most decimal fractions have no exact float, so a product or quotient that should be whole can
fall just short of it. `int` then cuts off a whole unit: a shot, a time step, or a site in
`log(243) / log(3)`. A split of data and a rule of thumb mean the floor, and are not flagged.
"""

from collections.abc import Iterator
from fractions import Fraction

from qnumcheck.core.formats import FLOAT32
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    Factors,
    factors,
    is_on_grid,
    number_or_default,
    strip_views,
    uses_past,
)
from qnumcheck.lint.analysis.conditions import is_tested_whole
from qnumcheck.lint.analysis.dtypes import is_integer, precision
from qnumcheck.lint.analysis.evidence import is_integer_cast
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has, is_named
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.operations import ELEMENTARY, LOGS
from qnumcheck.lint.reading.sources import Fix
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, same, strip, strip_casts

HAZARD = HAZARDS["int-truncation"]
_SHARES = r"(?i)(^|_)(p|share|freq|frequency)$"
_RATES = r"(?i)sampl\w*_(rate|freq)"
_TOTALS = (
    r"(?i)(^|_)(runs|reps|repeats|repetitions|"
    r"trials|tries|draws|executions|samples|budget|counts?)$"
)
_PORTIONS = r"(?i)train|test|valid|val_|split|warm|burn|keep|drop"


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    value = strip(term.args[0], ("copy", "index", "each"))
    if term.op in (
        "floor",
        "floor_divide",
    ):  # An explicit floor is meant, but not of a number of digits.
        if _counts_digits(term if term.op == "floor_divide" else value):
            yield Hit(term)
        return
    is_cut = term.op == "trunc" or is_integer_cast(term)
    if not (is_cut and _should_be_whole(value)) or is_tested_whole(value, term):
        return
    if not _is_meant_as_floor(term, value):
        yield Hit(term, _rounded(term) if term.op == "cast" else None)


def _should_be_whole(value: Term) -> bool:
    if value.op == "floor_divide":
        return (
            has(value.args[0], Tag.TIME)
            and has(value.args[1], Tag.STEP)
            and not is_integer(value.args[1])
        )
    if value.op not in ("mul", "div"):
        return _counts_digits(value) or _is_inexact_root(value)
    product = factors(value)
    above, below = product
    if all(map(is_integer, product.all)):
        return False
    is_steps = any(has(f, Tag.TIME) for f in above) and any(has(f, Tag.STEP) for f in below)
    if any(has(f, Tag.EPSILON) or is_named(f, "^max|max$") for f in below):
        return False  # A limit, which nothing is a multiple of.
    if any(is_named(factor, _PORTIONS) for factor in above):
        return False
    is_sampled = any(has(f, Tag.TIME) for f in above) and any(is_named(f, _RATES) for f in above)
    divides = (
        is_steps or is_sampled or any(_is_inexact_decimal(f) and below.count(f) == 1 for f in below)
    )
    is_exact = "Fraction" in value.scope.module.top.variables  # Its shares are likely rational.
    return divides or (_is_share(product) and not is_exact) or _counts_digits(value)


def _is_share(product: Factors) -> bool:
    """Recognise a number of shots times a fraction, or any count times a probability."""
    if len(product.below) > 1 or len(product.above) != 2:
        return False
    for total, share in (product.above, reversed(product.above)):
        is_total = has(total, Tag.SHOTS) or is_named(total, _TOTALS)
        is_total &= not (product.below and is_named(total, "count$"))
        if share.number is not None:  # A fixed part of some samples is a split of data.
            if is_total and _is_inexact_decimal(share) and not is_named(total, "samples|count"):
                return True
        elif (
            total.op not in ELEMENTARY
            and not is_on_grid(share)
            and (product.below or not is_integer(share))
        ):
            is_part = has(share, Tag.PROBABILITY) or is_named(share, _SHARES)
            if is_total or (is_part and total.number is None):
                return True
    return False


def _counts_digits(value: Term) -> bool:
    """Recognise ``log(size) / log(base)``. In double precision the base 2 never falls short."""
    above, below = (
        ([value.args[0]], [value.args[1]]) if value.op == "floor_divide" else factors(value)
    )
    logs = [[factor for factor in side if not is_integer(factor)] for side in (above, below)]
    if all(len(side) == 1 and side[0].op in LOGS for side in logs):
        size, base = logs[0][0].args[0], logs[1][0].args[0]
    elif value.op == "log_base":
        size, base = value.args[0], value.keywords["base"]
    else:
        return False
    # A size is often an exact power. A formula is a bound or an estimate.
    is_size = strip_casts(size).op not in ("add", "sub", "mul", "div")
    return is_size and (base.number != 2 or precision(value) is FLOAT32)


def _is_inexact_root(value: Term) -> bool:
    """``64 ** (1 / 3)`` is just below 4. The root of a constant is a budget, and may be cut."""
    exponent = value.args[1] if value.op == "pow" else value
    is_root = value.op == "pow" and exponent.op == "div" and exponent.args[0].number == 1
    return is_root and value.args[0].number is None and exponent.args[1].number not in (2, 4, 8)


def _is_meant_as_floor(cast: Term, value: Term) -> bool:
    """Recognise a place in a list, a clamped share, and steps whose remainder is then taken."""
    steps = value.args[1:] if value.op == "floor_divide" else factors(value).below
    uses = uses_past(cast, "abs", "cast")
    spans = [use for use in uses if any(same(arg, step) for arg in use.args for step in steps)]
    has_rest = any(later.op == "sub" for span in spans for later in span.uses) or any(
        use.op == "mod" for step in steps for use in step.uses
    )
    is_rough = any(use.op in ("maximum", "minimum") for use in uses)
    is_place = any(
        use.op == "slice" or (use.op == "index" and use.args[1].origin is cast) for use in uses
    )
    return has_rest or (not steps and (is_place or is_rough)) or is_named(cast, _PORTIONS)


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
    on=("cast", "trunc", "floor", "floor_divide"),
    fix="unsafe",
    bad="steps = int(total_time / dt)",
    good="steps = round(total_time / dt)",
    witness=Witness(
        risky="int(100 * 0.29)",
        better="round(100 * 0.29)",
        exact='100 * mp.mpf("0.29")',
    ),
)
