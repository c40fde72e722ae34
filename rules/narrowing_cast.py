"""A state or gate that was computed in double precision keeps only seven digits in single. Widening
it again later brings none of them back.
"""

from collections.abc import Iterator

from qnumcheck.core.formats import FLOAT32, FLOAT64
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.dtypes import asked_dtype, precision
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    [source] = term.args
    to_single = (asked := asked_dtype(term)) and asked.format is FLOAT32
    was_double = precision(source) is FLOAT64 and source.op not in ("sequence", "each")
    if to_single and was_double and has(term, Tag.STATE, Tag.GATE):
        yield Hit(term)


RULE = Rule(
    hazard=HAZARDS["narrowing-cast"],
    reason=__doc__,
    check=check,
    on=("cast",),
    default=False,
    bad="""
        psi = np.ones(2, dtype=np.complex128) / np.sqrt(2)
        stored = psi.astype(np.complex64)
    """,
    good="""
        psi = np.ones(2, dtype=np.complex128) / np.sqrt(2)
        stored = psi.copy()
    """,
    witness=Witness(
        setup="amplitude = np.exp(0.3j) / np.sqrt(2)",
        risky="amplitude.astype(np.complex64)",
        better="amplitude",
        exact="mp.expj(0.3) / mp.sqrt(2)",
    ),
)
