"""An outcome that cannot occur has a zero on the diagonal of the density matrix, and after a few
gates that zero is noise of either sign. NumPy's samplers refuse any negative probability, and
dividing by the sum does not remove one.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import REARRANGING
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip

_SIGNED = ("diag", "diagonal", "eigvals", "eigvalsh", "eigh", "trace")
_PASSING = (REARRANGING | {"cast", "real", "div"}).difference(_SIGNED)


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    given = term.option("p", "pvals")
    if given and term.library == "numpy":
        source = strip(given, _PASSING)
        if source.op in _SIGNED and bounds(source, term).low < 0:
            yield Hit(term)


RULE = Rule(
    hazard=HAZARDS["negative-probabilities"],
    reason=__doc__,
    check=check,
    on=("choice", "multinomial"),
    beats=("QNC308",),
    bad="""
        p = np.diag(rho).real
        counts = rng.multinomial(shots, p / p.sum())
    """,
    good="""
        p = np.diag(rho).real.clip(0)
        counts = rng.multinomial(shots, p / p.sum())
    """,
    witness=Witness(
        note="The number of shots drawn.",
        setup="""
            def drawn(p):
                try:
                    return np.random.default_rng(0).multinomial(100, p / p.sum()).sum()
                except ValueError:
                    return 0

            p = np.array([1, 0.3 - 0.1 - 0.2])
        """,
        risky="drawn(p)",
        better="drawn(p.clip(0))",
        exact="100",
    ),
)
