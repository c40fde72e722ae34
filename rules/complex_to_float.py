"""An overlap, a trace of complex matrices and whatever comes from `eigvals` or `sqrtm` have a
complex dtype, even where the exact value is real. `float` then raises `TypeError`, or in NumPy
warns and drops the imaginary part, however large that is.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import REARRANGING, contains
from qnumcheck.lint.analysis.conditions import tested_around
from qnumcheck.lint.analysis.dtypes import (
    asked_dtype,
    has_no_imaginary_part,
    is_complex,
    is_real,
    seems_complex,
)
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has, rank
from qnumcheck.lint.reading.operations import PRODUCTS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts

_PASSING = REARRANGING | {"sum", "mean", "prod", "trace", "sqrt", "square", "add", "sub", "mul"}
_PASSING |= {"div", "amax", "amin", "maximum", "minimum"}


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    asked, value = asked_dtype(term), term.args[0]
    converts = asked.kind == "float" if asked else term.library == "math"
    # A backend's cast is how its users take the real part.
    if not converts or term.text == "cast" or is_real(value) or value.text == "real_if_close":
        return
    if any("complex" in part.text or "isreal" in part.text for part in tested_around(term)):
        return
    sources = list(parts(value, enter=_passes_dtype))
    is_certain = is_complex(value) and not any(part.op == "either" for part in sources)
    if is_certain or any(map(_has_complex_dtype, sources)):
        yield Hit(term)


def _passes_dtype(term: Term) -> bool:
    return term.op in _PASSING and term.text != "real_if_close" and not is_real(term)


def _has_complex_dtype(term: Term) -> bool:
    if term.op in ("eig", "eigvals", "sqrtm"):
        return bool(term.library)
    is_bracket = (
        term.op in (*PRODUCTS, "inner", "sum")
        and has(term, Tag.OVERLAP)
        and contains(term, lambda part: part.op in ("conj", "adjoint"))
        and not has_no_imaginary_part(term)
    )
    is_scalar = term.op in ("vdot", "trace", "det") or (term.op == "einsum" and rank(term) == 0)
    return is_bracket or (is_scalar and seems_complex(term))


RULE = Rule(
    hazard=HAZARDS["complex-to-float"],
    reason=__doc__,
    check=check,
    on=("cast", "sqrt", "log", "exp", "arccos"),
    bad="size = float(np.vdot(phi, psi))",
    good="size = float(abs(np.vdot(phi, psi)))",
    witness=Witness(
        note="The size of the overlap of |0⟩ with itself, times a phase.",
        setup="overlap = np.vdot([1, 0], [0.6 + 0.8j, 0])",
        risky="float(overlap)",
        better="float(abs(overlap))",
        exact="1",
    ),
)
