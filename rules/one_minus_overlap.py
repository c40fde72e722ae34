"""A fidelity is computed to within eps, so an infidelity below 1e-16 in double precision, or 1e-7
in single, is noise and may be negative. That is an angle of only 1e-8, or 3e-4. The norm of the
part of one state that is orthogonal to the other has no such floor.
"""

from collections.abc import Iterator

from qnumcheck.core.formats import FLOAT64
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    contains,
    nearest_power_of_ten,
    number_or_default,
    one_minus,
    uses_past,
)
from qnumcheck.lint.analysis.closeness import closeness
from qnumcheck.lint.analysis.dtypes import precision
from qnumcheck.lint.analysis.evidence import needs_digits
from qnumcheck.lint.analysis.naming import Tag, tags_of_name
from qnumcheck.lint.analysis.relevance import is_in_drawing, is_in_tests, is_test_data
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    fidelity = one_minus(term)
    if not fidelity or not has(fidelity, Tag.FIDELITY):
        return
    is_snapped = fidelity.op in ("either", "where") and any(arg.real == 1 for arg in fidelity.args)
    if is_snapped or _is_weighted(fidelity) or _is_quoted(fidelity) or is_in_drawing(term):
        return
    is_tested = is_in_tests(term) or is_test_data(term)
    well_above_eps = nearest_power_of_ten(200 * (precision(fidelity) or FLOAT64).eps)
    is_fine = any(0 < _threshold(use) < well_above_eps for use in term.uses)
    if not needs_digits(term) or (is_tested and not is_fine):
        return
    uses = uses_past(term, "abs", "cast", "copy", "amax")
    if not uses or not all(_threshold(use) >= well_above_eps for use in uses):
        yield Hit(term)


def _is_weighted(fidelity: Term) -> bool:
    """A fidelity times a number is not near 1. One divided by a number is being normalised."""
    return fidelity.op == "mul" and not contains(fidelity, lambda part: part.op == "trace")


def _is_quoted(fidelity: Term) -> bool:
    """Recognise a figure that is handed in or looked up, such as a device's ``gate_fidelity``."""
    return not contains(fidelity, _computes_overlap)


def _computes_overlap(term: Term) -> bool:
    if term.op == "call":
        is_lookup = all(arg.op == "literal" for arg in term.args) and bool(term.args)
        return not is_lookup and bool(tags_of_name(term.text) & {Tag.FIDELITY, Tag.OVERLAP})
    return term.op in ("vdot", "conj", "adjoint", "abs")


def _threshold(use: Term) -> float:
    if use.op in ("less", "less_equal"):
        given = [number for side in use.args if (number := number_or_default(side)) is not None]
        return max(given, default=1)  # A limit that the caller chooses is taken to be sensible.
    test = closeness(use)
    return (test and test.atol) or 0


RULE = Rule(
    hazard=HAZARDS["one-minus-overlap"],
    reason=__doc__,
    check=check,
    on=("sub", "add"),
    bad="infidelity = 1 - abs(np.vdot(phi, psi)) ** 2",
    good="infidelity = np.linalg.norm(psi - np.vdot(phi, psi) * phi) ** 2",
    witness=Witness(
        note="RY(1) against RY(1 + 1e-8).",
        setup="phi, psi = (np.array([np.cos(t / 2), np.sin(t / 2)]) for t in (1, 1 + 1e-8))",
        risky="1 - abs(np.vdot(phi, psi)) ** 2",
        better="np.linalg.norm(psi - np.vdot(phi, psi) * phi) ** 2",
        exact="mp.sin((mp.mpf(1 + 1e-8) - 1) / 2) ** 2",
    ),
)
