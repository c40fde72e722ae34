"""NumPy's samplers refuse probabilities that are negative or whose sum is off by more than a tight
tolerance. Those of a single-precision state, or of a long circuit, are off by more.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import REARRANGING, squared_modulus
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.fixes.proofs import must_be_normalised
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip

HAZARD = HAZARDS["sample-unnormalised"]


def check(term: Term) -> Iterator[Hit]:
    given = term.option("p", "pvals")
    if not given or term.library != "numpy":
        return
    source = strip(given, (*(REARRANGING - {"diag", "diagonal"}), "cast", "real", "abs"))
    is_diagonal = source.op in ("diag", "diagonal") and has(source.args[0], Tag.DENSITY)
    if (state := squared_modulus(source)) or is_diagonal:
        # Dividing by the sum would hide a state that is not normalised at all.
        is_whole = state and squared_modulus(given) and must_be_normalised(state)
        yield Hit(term, rewrite(given, HAZARD.rewrites["p"], p=given) if is_whole else None)


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("choice", "multinomial"),
    fix="unsafe",
    default=False,
    bad="counts = rng.multinomial(shots, np.abs(psi) ** 2)",
    good="""
        p = np.abs(psi).astype(float) ** 2
        counts = rng.multinomial(shots, p / p.sum())
    """,
    witness=Witness(
        note="The number of shots drawn.",
        setup="""
            def drawn(p):
                try:
                    return np.random.default_rng(0).multinomial(100, p).sum()
                except ValueError:
                    return 0

            p = (np.abs(np.complex64([0.6, 0.8, 0])) ** 2).astype(float)
        """,
        risky="drawn(p)",
        better="drawn(p / p.sum())",
        exact="100",
    ),
)
