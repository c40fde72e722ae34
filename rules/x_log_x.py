"""The limit of `p * log(p)` at zero is 0, but in floating point it is 0 times minus infinity: NaN.
Most states of interest have outcomes of probability zero.
"""

import itertools
from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import REARRANGING, addends, factors, uses_past
from qnumcheck.lint.analysis.dtypes import is_integer
from qnumcheck.lint.analysis.guards import is_nan_handled, is_nonzero
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has, is_named, multiplicands
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.operations import LOGS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, same, strip_casts

HAZARD = HAZARDS["x-log-x"]


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    operands = multiplicands(term) if term.op == "einsum" else term.args
    for weight, logged in itertools.permutations(operands[:2], 2):
        for p, log in itertools.product(factors(weight).variable, _logs(logged)):
            inner = strip_casts(log)
            if _is_log_of(inner, p) and _is_entropy(p, term) and not _is_safe(p, inner, term):
                is_plain = (p, log) == (weight, logged) and (term.op, log.op) == ("mul", "log")
                fix = rewrite(term, HAZARD.rewrites["p * log(q)"], log, p=p, q=log.args[0])
                yield Hit(term, fix if is_plain else None)


def _logs(term: Term) -> list[Term]:
    """Return what may be a logarithm in ``log(p) / c`` or ``log(p) - log(q)``."""
    summands = (part for factor in factors(term).above for _, part in addends(factor))
    return [factor for part in summands for factor in factors(part).above]


def _is_log_of(log: Term, p: Term) -> bool:
    """Recognise ``log(p)``, and also ``log(p / q)``."""
    if log.op not in LOGS:
        return False
    ratio = factors(log.args[0]).all
    arrays = [factor.args[0] for factor in ratio if factor.op == "index"]
    if len(arrays) == 2 and same(*arrays):
        return False  # Two points of one grid, not two distributions.
    return any(same(p, factor) for factor in (log.args[0], *ratio))


def _is_entropy(p: Term, product: Term) -> bool:
    """Tell a term of a sum over outcomes from a cost such as ``n * log(n)``."""
    is_chance = has(p, Tag.PROBABILITY, Tag.EIGENVALUES) or is_named(p, r"^[pq]_?\w?$")
    if is_chance or product.op != "mul":
        return True
    uses = uses_past(product, *REARRANGING, "mul", "div", "neg", "cast", "add", "sub", "where")
    is_summed = any(use.op in ("sum", "mean") for use in uses) or any(
        arg.op == "carried" for use in product.uses for arg in use.args
    )
    is_negated = any(term.op == "neg" for term in (*product.args, *product.uses))
    # ``p * (log(p) - log_q)``, or that multiplied out.
    gaps = [term.args for term in (*product.args, *product.uses) if term.op == "sub"]
    is_relative = any(all(side.number is None and not same(side, p) for side in g) for g in gaps)
    return is_summed or is_negated or is_relative


def _is_safe(p: Term, log: Term, product: Term) -> bool:
    is_masked = log.option("where") is not None or any(
        is_nonzero(x, product) for x in (p, log.args[0])
    )
    return is_masked or is_integer(p) or is_nan_handled(product)


RULE = Rule(
    hazard=HAZARD,
    reason=__doc__,
    check=check,
    on=("mul", "dot", "matmul", "inner", "vdot", "einsum"),
    fix="unsafe",
    bad="""
        from scipy.special import xlogy

        entropy = -np.sum(p * np.log(p))
    """,
    good="""
        from scipy.special import xlogy

        entropy = -np.sum(xlogy(p, p))
    """,
    witness=Witness(
        note="The entropy of a Bell state's outcomes.",
        setup="p = np.array([0.5, 0, 0, 0.5])",
        risky="-np.sum(p * np.log(p))",
        better="-np.sum(scipy.special.xlogy(p, p))",
        exact="mp.log(2)",
    ),
)
