"""An eigenvalue that is exactly zero, as most are for a pure state, is computed as noise of either
sign. Its root or logarithm is then NaN. Clamping at zero leaves the root of the noise, about 1e-8;
dropping whatever is below `n * eps * max` leaves nothing.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import (
    contains,
    factors,
    fractional_power,
    strip_views,
)
from qnumcheck.lint.analysis.dtypes import is_complex
from qnumcheck.lint.analysis.evidence import is_result
from qnumcheck.lint.analysis.guards import (
    bounds,
    is_nan_handled,
    is_nonzero,
    is_offset,
    is_positive,
)
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.fixes.edits import clamp
from qnumcheck.lint.fixes.proofs import must_be_semidefinite
from qnumcheck.lint.reading.operations import LOGS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts, strip


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    values = term.args[0] if term.op in LOGS else fractional_power(term)
    if not values or not has(values, Tag.EIGENVALUES) or is_complex(term):
        return
    if not (is_result(term) or _comes_from_solver(values)):
        return
    if contains(values, _decomposes_a_unitary) or _gives_phases(term):
        return
    if _is_inverted(term) or not _may_hold_a_zero(values) or is_nan_handled(term):
        return
    if is_nonzero(values, term) and not contains(values, lambda part: part.op == "not_equal"):
        return  # The noise has been cut off by its size.
    if bounds(values, term).low < 0 and not is_positive(values, term):
        can_clamp = term.op not in LOGS and _is_negative_only_by_rounding(values)
        fix = clamp(values, 0, None, like=term) if can_clamp else None
        products = [*term.uses, *(outer for use in term.uses for outer in use.uses)]
        yield Hit(term, fix, covers=[use for use in products if use.op != "sqrt"])


def _comes_from_solver(values: Term) -> bool:
    """Eigenvalues that are only called so may have been cleaned where they came from."""
    sources = parts(values, enter=lambda part: part.op != "call")
    return any((p.text if p.op == "call" else p.op).startswith("eig") for p in sources)


def _is_negative_only_by_rounding(values: Term) -> bool:
    """Elsewhere a clamp would hide that a matrix is not positive."""
    solver = strip(values, ("index", "attribute"))
    return solver.op in ("eigh", "eigvalsh") and must_be_semidefinite(solver.args[0])


def _is_inverted(root: Term) -> bool:
    """Whoever divides by the roots knows that the matrix is not singular."""
    if root.op == "pow" and (root.args[1].real or 0) < 0:
        return True
    return root.op not in LOGS and any(
        use.op == "div" and use.args[1].origin is root.origin for use in root.uses
    )


def _may_hold_a_zero(values: Term) -> bool:
    """Rule out one chosen eigenvalue, a shifted spectrum, and that of a general matrix."""
    is_end = values.op == "index" and values.args[1].number in (0, -1)
    if is_end and values.args[0].op not in ("eig", "eigh"):
        return False
    spectrum = strip_views(values, "div")
    if spectrum.op in ("eig", "eigvals"):
        return has(spectrum.args[0], Tag.DENSITY, Tag.HERMITIAN, Tag.COVARIANCE)
    return spectrum.op not in ("add", "either") or not contains(spectrum, _is_shift)


def _is_shift(term: Term) -> bool:
    return term.op == "add" and any(is_offset(f) for arg in term.args for f in factors(arg).above)


def _decomposes_a_unitary(term: Term) -> bool:
    """The eigenvalues of a unitary are complex, and far from zero."""
    if term.op in ("eig", "eigvals"):
        return has(term.args[0], Tag.GATE)
    inside = term.origin.scope
    return "unitary" in (inside.name if inside.caller else term.text if term.op == "call" else "")


def _gives_phases(term: Term) -> bool:
    """Recognise ``1j * log(values)``, which is written only for values on the unit circle."""
    logs = [part for part in (term, *term.uses) if part.op == "log"]
    factors_met = (arg for log in logs for use in log.uses if use.op == "mul" for arg in use.args)
    return any(isinstance(factor.number, complex) for factor in factors_met)


RULE = Rule(
    hazard=HAZARDS["eigenvalue-domain"],
    reason=__doc__,
    check=check,
    on=("sqrt", "pow", *LOGS),
    beats=("QNC301", "QNC304"),
    fix="unsafe",
    bad="roots = np.sqrt(np.linalg.eigvalsh(rho))",
    good="""
        values = np.linalg.eigvalsh(rho)
        roots = np.sqrt(values[values > len(values) * np.finfo(float).eps * values.max()])
    """,
    witness=Witness(
        note="The trace of the root of a pure state.",
        setup="""
            psi = np.array([1, 2, 3, 4]) / np.sqrt(30)
            values = np.linalg.eigvalsh(np.outer(psi, psi))
        """,
        risky="np.sqrt(values).sum()",
        better="np.sqrt(values[values > 4 * np.finfo(float).eps * values.max()]).sum()",
        exact="1",
    ),
)
