"""The overlap of a unit vector with itself can round to just above 1, and its arc cosine is then
NaN. Clipping prevents that, but an angle below 1e-8 is lost all the same, since its cosine is 1.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import REARRANGING, strip_views
from qnumcheck.lint.analysis.dtypes import is_complex
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.fixes.edits import clamp
from qnumcheck.lint.fixes.proofs import must_be_within_one
from qnumcheck.lint.reading.operations import CLAMPS, PRODUCTS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip

_PASSING = REARRANGING | {"cast", "real", "imag", "abs", "neg", "sqrt", "square", "div"}


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    [cosine] = term.args
    low, high = bounds(cosine, term)
    if (low < -1 or high > 1) and _is_computed_cosine(cosine) and not is_complex(term):
        yield Hit(term, clamp(cosine, -1, 1, like=term) if must_be_within_one(cosine) else None)


def _is_computed_cosine(term: Term) -> bool:
    """Look for an overlap, dot product, trace or gate entry, perhaps scaled or shifted."""
    if term.number is not None:
        return False
    if term.op in (*PRODUCTS, "inner", "trace") or has(term, Tag.OVERLAP, Tag.FIDELITY):
        return True
    if term.text == "cosine_similarity" or (term.op == "index" and has(term, Tag.GATE)):
        return True
    if term.op == "sum":
        return strip(strip_views(term.args[0]), ("sqrt",)).op == "mul"
    if term.op in ("add", "sub", "mul", *CLAMPS):
        return any(map(_is_computed_cosine, term.args))
    return term.op in _PASSING and _is_computed_cosine(term.args[0])


RULE = Rule(
    hazard=HAZARDS["arccos-domain"],
    reason=__doc__,
    check=check,
    on=("arccos", "arcsin"),
    fix="unsafe",
    bad="angle = np.arccos(np.dot(a, b))",
    good="angle = np.arctan2(np.linalg.norm(np.cross(a, b)), np.dot(a, b))",
    witness=Witness(
        setup="a = np.ones(3) / np.sqrt(3)",
        risky="np.arccos(np.dot(a, a))",
        better="np.arctan2(np.linalg.norm(np.cross(a, a)), np.dot(a, a))",
        exact="0",
    ),
)
