"""Adding a small `x`, such as an error rate, to 1 rounds most of its digits away before the
logarithm sees them.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import factors, one_minus, one_plus
from qnumcheck.lint.analysis.dtypes import is_complex, is_integer, seems_complex
from qnumcheck.lint.analysis.evidence import is_made_whole, loses_digits
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.fixes.edits import restate
from qnumcheck.lint.fixes.proofs import must_be_real
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip_casts

HAZARD = HAZARDS["log-one-plus"]


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    total = strip_casts(term.args[0])
    taken = one_minus(total)
    x = taken or one_plus(total)
    if not x or is_integer(x) or seems_complex(x) or is_complex(term):
        return
    if x.op == "exp" and term.uses and all(use.op == "add" for use in term.uses):
        return  # The correction to the larger of two exponents, as in softplus.
    if taken and any(
        one_minus(weight) for use in term.uses if use.op == "mul" for weight in use.args
    ):
        return  # A cross-entropy, whose other terms are far larger.
    if any(map(one_minus, factors(x).above)):
        return  # A gap to 1 has no more digits than the sum keeps.
    if not loses_digits(term, x) or is_made_whole(term):
        return
    # A sum that is used in several more places is a quantity of its own, not a step to the log.
    if len(total.uses) <= 2:
        template = HAZARD.rewrites["log(1 - x)" if taken else "log(1 + x)"]
        # On the branch cut, the sign of a complex x's zero decides between +π and -π.
        is_safe = term.library == "math" or must_be_real(x)
        yield Hit(term, restate(term, template, term, x), is_safe=is_safe)


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("log",),
    fix="safe",
    bad="""
        import math

        rate = -math.log(1 - error) / gate_time
    """,
    good="""
        import math

        rate = -math.log1p(-error) / gate_time
    """,
    witness=Witness(
        setup="x = np.float32(1e-7)",
        risky="np.log(1 - x)",
        better="np.log1p(-x)",
        exact="mp.log(1 - mp.mpf(float(x)))",
    ),
)
