"""`2 ** arange(n)` is an array of machine integers. As the weights that turn a string of bits into
a number, it silently wraps around from 64 bits on, and in JAX from 32: a width that samples from
devices, stabiliser and tensor-network simulators reach.
"""

import itertools
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    REARRANGING,
    addends,
    both_orders,
    strip_views,
    uses_past,
)
from qnumcheck.lint.analysis.dtypes import dtype, library
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import is_named, multiplicands
from qnumcheck.lint.reading.operations import COMPARISONS, PRODUCTS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts, same, strip

_DIGITS = "(?i)bit|digit|sample|outcome|measure|shot"


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    if term.op == "shift" and term.args[0].number is None:
        is_summed = any(use.op == "sum" for use in term.uses)
        pairs = [(term.args[0], term)] if is_summed else []
    elif term.op == "mul":
        pairs = list(both_orders(term, "mul")) if any(u.op == "sum" for u in term.uses) else []
    else:
        operands = multiplicands(term) if term.op in PRODUCTS else term.args
        pairs = list(itertools.permutations(operands[-2:], 2)) if term.op != "shift" else []
    for digits, weights in pairs:
        powers = strip_views(weights)
        if _can_wrap(powers, term) and _may_be_wide(digits, powers) and not _is_index(term, powers):
            yield Hit(powers)


def _can_wrap(powers: Term, use: Term) -> bool:
    if powers.op not in ("pow", "shift"):
        return False
    base, exponent = powers.args
    is_radix = type(base.number) is int and base.number >= 2
    if not (powers.op == "shift" or is_radix or is_named(base, "^(d|base|radix|(local_)?dim)$")):
        return False
    counters = (strip_views(part) for _, part in addends(strip_views(exponent)))
    places = next((each for each in counters if each.op == "arange" or each.text == "range"), None)
    if not places or (places.op != "arange" and not library(exponent) and not _is_array(powers)):
        return False
    held = dtype(exponent)  # Whoever asks for 64 bits has thought about the width.
    is_asked = exponent.option("dtype") or places.option("dtype")
    if not (held.kind in ("int", "uint") and held.bits < 64 if held else not is_asked):
        return False
    widest = 31 if library(powers) == "jax" or (held and held.bits) else 63
    return not places.args or any(bounds(end, use).high > widest for end in places.args[:2])


def _is_array(powers: Term) -> bool:
    """Tell Python's own integers in ``np.array([2**k for k in ...])`` from those in a list."""
    casts = (later for use in powers.uses if use.op == "each" for later in use.uses)
    return any(
        cast.op == "cast" and cast.library != "python" and not cast.keywords for cast in casts
    )


def _may_be_wide(digits: Term, powers: Term) -> bool:
    """The wires of one gate are few. Samples and a caller's arrays may be wide."""
    sized = (
        p.args[0] for p in parts(powers) if p.op == "len" or p.text in ("shape", "size") if p.args
    )
    source = strip_views(digits)
    is_own_width = any(
        same(strip_views(array), part) for array in sized for part in parts(digits, _is_entrywise)
    )
    return is_own_width or source.op == "parameter" or is_named(source, _DIGITS)


def _is_entrywise(term: Term) -> bool:
    return term.op in (*REARRANGING, *COMPARISONS, "cast")


def _is_index(number: Term, powers: Term) -> bool:
    """Recognise a place in a table, or a table's size beside it. Tables are far below the limit."""
    for use in uses_past(number, "cast", "copy", "sum"):
        is_place = use.op == "index" and same(strip(use.args[1], ("cast", "sum")), number)
        if is_place or use.text == "take":
            return True
    base, places = powers.args
    sizes = (term for term in number.scope.terms if term.op == "pow" and same(term.args[0], base))
    return any(same(size.args[1], end) for size in sizes for end in strip_views(places).args)


RULE = Rule(
    hazard=HAZARDS["integer-weights"],
    reason=__doc__,
    check=check,
    on=(*PRODUCTS, "inner", "mul", "shift"),
    bad="index = np.dot(bits, 2 ** np.arange(len(bits)))",
    good="index = np.dot(bits, 2 ** np.arange(len(bits), dtype=object))",
    witness=Witness(
        setup="bits = np.ones(70, dtype=int)",
        risky="np.dot(bits, 2 ** np.arange(70))",
        better="np.dot(bits, 2 ** np.arange(70, dtype=object))",
        exact="mp.mpf(2) ** 70 - 1",
    ),
)
