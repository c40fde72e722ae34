"""A product of many factors leaves the range of a float long before its logarithm is large: 150
halves vanish in single precision, 1,075 in double. So do `x**n` and `factorial(n)`, whose ratio is
moderate.
"""

import re
from collections.abc import Iterator

from qnumcheck.lint.analysis.algebra import (
    factors,
    first_formed,
    is_literal,
    operand,
    peel,
    plain,
    same,
)
from qnumcheck.lint.analysis.dtypes import seems_complex
from qnumcheck.lint.edits import rewrite
from qnumcheck.lint.operations import CONSTRUCTORS, LOGS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term

# 20! is the largest factorial in 64 bits, and 20 ordinary factors stay in range.
_SMALL = 20


def check(term: Term) -> Iterator[Hit]:
    if term.op not in LOGS:
        if first_formed(term, _is_power_over_factorial):
            yield Hit(term)
        return
    product = peel(term.args[0], ("abs", "real", "cast", "copy"))
    if product.op in ("prod", "det") and not _is_small(x := product.args[0]):
        template = "{slogdet}({x})[1]" if product.op == "det" else "{log}(abs({x})).sum()"
        is_simple = term.op == "log" and not product.keywords and not seems_complex(term.args[0])
        yield Hit(term, rewrite(term, template, product, x=x) if is_simple else None)


def _is_power_over_factorial(term: Term) -> bool:
    above, below = factors(term)
    exponents = [power.args[1] for power in map(plain, above) if power.op == "pow"]
    counts = [operand(peel(plain(factor), ("sqrt",)), "factorial") for factor in below]
    return any(n and same(n, e) and not _is_small(n) for n in counts for e in exponents)


def _is_small(term: Term) -> bool:
    """Tell whether an array is a shape or has a small literal size, or a count is small."""
    if term.op == "sequence":
        return len(term.args) <= _SMALL
    if term.real is not None:
        return term.real <= _SMALL
    if any(re.search("shape|dims|sizes", name) for name in (term.text, *term.names)):
        return True
    if term.op in CONSTRUCTORS or term.text == "range":
        sizes = [*term.args, *filter(None, [term.option("shape", "size")])]
        return (
            bool(sizes)
            and all(_is_small(size) and is_literal(size) for size in sizes)
            and all(_is_small(axis) for size in sizes for axis in size.args)
        )
    if term.op == "index" and term.args[1].op == "slice":
        return bool(term.args[1].args) and term.args[1].text == "" and _is_small(term.args[0])
    operands = term.args[:1] if term.op == "index" else [a for a in term.args if a.number is None]
    return (
        term.op != "call" and bool(operands) and term.depth < 12 and all(map(_is_small, operands))
    )


RULE = Rule(
    code="QNC307",
    name="product-overflow",
    message=(
        "With many factors this product overflows or vanishes, though the result is moderate."
        " Add logarithms instead: a sum of logs, slogdet or gammaln."
    ),
    reason=__doc__,
    check=check,
    on=(*LOGS, "div", "mul"),
    needs=("prod det factorial", "log log2 log10 factorial"),
    fix="unsafe",
    bad="log_likelihood = np.log(np.prod(probabilities))",
    good="log_likelihood = np.sum(np.log(probabilities))",
    witness=Witness(
        setup="halves = np.full(1100, 0.5)",
        risky="np.log(np.prod(halves))",
        better="np.sum(np.log(halves))",
        exact="-1100 * mp.log(2)",
    ),
)
