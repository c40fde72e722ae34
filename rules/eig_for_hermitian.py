"""`eig` does not know that a matrix is Hermitian. Its eigenvalues come unsorted and with imaginary
noise, and within a degenerate level its eigenvectors are not orthogonal, so `V @ D @ V†` is wrong
in the first digit.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.fixes.edits import rename
from qnumcheck.lint.fixes.proofs import must_be_hermitian
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts, same


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    if term.library and has(term.args[0], Tag.HERMITIAN) and not _is_fallback(term):
        is_certain = term.text == term.op and must_be_hermitian(term.args[0])
        yield Hit(
            term, rename(term, "eigh" if term.op == "eig" else "eigvalsh") if is_certain else None
        )


def _is_fallback(solver: Term) -> bool:
    """Recognise code that also calls ``eigh`` on the matrix, and so knows when it may."""
    others = (term for term in solver.scope.host.terms if term.op in ("eigh", "eigvalsh"))
    return any(same(part, solver.args[0]) for other in others for part in parts(other))


RULE = Rule(
    hazard=HAZARDS["eig-for-hermitian"],
    reason=__doc__,
    check=check,
    on=("eig", "eigvals"),
    fix="unsafe",
    bad="energies, vectors = np.linalg.eig(hamiltonian)",
    good="energies, vectors = np.linalg.eigh(hamiltonian)",
    witness=Witness(
        note="The first row of exp(-iH), for an H with a threefold level.",
        setup="""
            h = np.ones((4, 4)) - np.eye(4)

            def evolved(energies, vectors):
                return ((vectors * np.exp(-1j * energies)) @ vectors.conj().T)[0]
        """,
        risky="evolved(*np.linalg.eig(h))",
        better="evolved(*np.linalg.eigh(h))",
        exact="mp.expm(-1j * mp.matrix(h))[0, :]",
    ),
)
