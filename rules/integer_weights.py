"""`2 ** arange(n)` is an array of machine integers. As the weights that turn a string of bits into
a number, it silently wraps around from 64 bits on, and in JAX from 32: a width that samples from
devices, stabiliser and tensor-network simulators reach.
"""

import re
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import REARRANGING, contains, strip_views
from qnumcheck.lint.analysis.dtypes import dtype
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.reading.operations import PRODUCTS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, consumers

_NARROWEST = 31
_DIGITS = "(?i)bit|digit|sample|outcome|measure|shot"


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    base, exponent = term.args
    is_power = type(base.number) is int and (term.op == "shift" or (base.real or 0) >= 2)
    shifts_digits = term.op == "shift" and any(use.op == "sum" for use in term.uses)
    places = strip_views(exponent)
    if not (is_power or shifts_digits) or places.op != "arange":
        return
    held = dtype(exponent)  # Whoever asks for 64 bits has thought about the width.
    is_machine = (
        held.kind in ("int", "uint") and held.bits < 64 if held else not places.option("dtype")
    )
    if is_machine and bounds(places, term).high > _NARROWEST and _weighs_digits(term):
        yield Hit(term)


def _weighs_digits(powers: Term) -> bool:
    uses = consumers(powers, through=lambda use: use.op in (*REARRANGING, "cast"))
    sums = (
        [powers]
        if powers.args[0].number is None
        else [
            use
            for use in uses
            if use.op in PRODUCTS
            or (use.op == "mul" and any(later.op == "sum" for later in use.uses))
        ]
    )
    if any(later.op == "index" and later.args[1].origin in sums for s in sums for later in s.uses):
        return False  # An index into an array is far below the limit.
    # The wires of one gate are few. Samples and a caller's arrays may be wide.
    names = (name for use in sums for digits in use.args for name in strip_views(digits).names)
    is_sized = contains(powers, lambda part: part.op == "len" or part.text in ("shape", "size"))
    is_given = any(digits.op == "parameter" for use in sums for digits in use.args)
    return bool(sums) and (is_sized or is_given or any(re.search(_DIGITS, name) for name in names))


RULE = Rule(
    hazard=HAZARDS["integer-weights"],
    reason=__doc__,
    check=check,
    on=("pow", "shift"),
    bad="index = np.dot(bits, 2 ** np.arange(len(bits)))",
    good="index = np.dot(bits, 2 ** np.arange(len(bits), dtype=object))",
    witness=Witness(
        setup="bits = np.ones(70, dtype=int)",
        risky="np.dot(bits, 2 ** np.arange(70))",
        better="np.dot(bits, 2 ** np.arange(70, dtype=object))",
        exact="mp.mpf(2) ** 70 - 1",
    ),
)
