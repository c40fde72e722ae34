"""A gate built from 0.7071 or 3.14159 is wrong in the fifth digit in any dtype, and the error adds
up over a circuit. Most short constants in real code scale random data or a demonstration, where
that does no harm, so the rule is opt-in.
"""

import itertools
from collections.abc import Iterator
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import is_literal, uses_past
from qnumcheck.lint.analysis.closeness import is_loose_comparison
from qnumcheck.lint.analysis.relevance import is_test_data
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.operations import IRRATIONALS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts


def check(term: Term) -> Iterator[Hit]:
    constant = _truncated(term)
    if constant is None or _is_in_table(term):
        return
    error = abs(abs(term.number or 0) - constant)
    uses = uses_past(term, "neg", "sequence", "cast", "sub", "abs")
    is_expected = uses and all(is_loose_comparison(use, error) for use in uses)
    is_test_input = is_test_data(term) and all(use.op == "call" for use in uses)
    if not is_expected and not is_test_input:
        unit = "j" if isinstance(term.number, complex) else ""
        yield Hit(term, rewrite(term, f"{constant!r}{unit}"))


def _truncated(literal: Term) -> float | None:
    """Return the constant that a literal is, rounded or cut to between 4 and 14 digits."""
    if not isinstance(literal.number, float | complex) or not 0.5 < abs(literal.number) < 7:
        return None
    written = Decimal(literal.text.rstrip("jJ"))
    if 4 <= len(written.as_tuple().digits) <= 14:
        for constant, way in itertools.product(IRRATIONALS, (ROUND_DOWN, ROUND_HALF_UP)):
            if Decimal(constant).quantize(written, way) == written:
                return constant
    return None


def _is_in_table(literal: Term) -> bool:
    """A table has other numbers of many digits, so this one is likely a measurement too."""
    table = literal
    while outer := next(filter(_is_data, table.uses), None):
        table = outer
    entries = (part for part in parts(table) if part.op == "literal" and not _truncated(part))
    sizes = {abs(entry.number or 0) for entry in entries}
    return sum(size % 0.25 != 0 for size in sizes) >= 2


def _is_data(term: Term) -> bool:
    is_number = term.op in ("neg", "add", "sub") and is_literal(term)
    return is_number or term.op in ("sequence", "dictionary")


RULE = Rule(
    hazard=HAZARDS["truncated-constant"],
    reason=__doc__,
    check=check,
    on=("literal",),
    fix="unsafe",
    default=False,
    bad="hadamard = 0.7071 * np.array([[1, 1], [1, -1]])",
    good="hadamard = np.sqrt(0.5) * np.array([[1, 1], [1, -1]])",
    witness=Witness(
        note="The squared norm of |+⟩.",
        risky="2 * 0.7071**2",
        better="2 * np.sqrt(0.5) ** 2",
        exact="1",
    ),
)
