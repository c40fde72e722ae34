"""One step of rewriting. A step need not hold everywhere, since every result is tried."""

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import permutations

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.repairs.formulas.algebra import expanded, filled, scaled, summands, total
from qnumcheck.repairs.formulas.terms import (
    NO_OPTIONS,
    REDUCTIONS,
    Formula,
    matches,
    parts,
    pattern,
    replaced,
)

# Most are divided differences: f(a) - f(b) in terms of a - b, which the next step works on.
_TABLE = """
sqrt(a) - sqrt(b)      = tidy(a - b) / (sqrt(a) + sqrt(b))
sqrt(a) - b            = tidy(a - b**2) / (sqrt(a) + b)
sqrt(a) - b            = where(b > 0, tidy(a - b**2) / (sqrt(a) + where(b > 0, b, 1)), sqrt(a) - b)
sqrt(a) - b            = where(real(b) > 0, tidy(a - b**2) / (sqrt(a) + where(real(b) > 0, b, 1)), \
    sqrt(a) - b)
hypot(a, b) - a        = where(a > 0, b**2 / (hypot(a, b) + abs(a)), hypot(a, b) - a)
cbrt(a) - cbrt(b)      = tidy(a - b) / (cbrt(a)**2 + cbrt(a) * cbrt(b) + cbrt(b)**2)
exp(a) - exp(-a)       = 2 * sinh(a)
exp(a) - exp(b)        = 2 * exp(tidy((a + b) / 2)) * sinh(tidy((a - b) / 2))
exp(a) - exp(b)        = exp(b) * expm1(tidy(a - b))
exp(a) + exp(b)        = 2 * exp(tidy((a + b) / 2)) * cosh(tidy((a - b) / 2))
log(a) - log(b)        = log1p(tidy(a - b) / b)
sin(a) - sin(b)        = cos(b) * sin(tidy(a - b)) - 2 * sin(b) * sin(tidy(a - b) / 2)**2
cos(a) - cos(b)        = -sin(b) * sin(tidy(a - b)) - 2 * cos(b) * sin(tidy(a - b) / 2)**2
tan(a) - tan(b)        = tan(tidy(a - b)) * (1 + tan(b)**2) / (1 - tan(b) * tan(tidy(a - b)))
sinh(a) - sinh(b)      = 2 * cosh(tidy((a + b) / 2)) * sinh(tidy((a - b) / 2))
cosh(a) - cosh(b)      = 2 * sinh(tidy((a + b) / 2)) * sinh(tidy((a - b) / 2))
tanh(a) - tanh(b)      = sinh(tidy(a - b)) / cosh(a) / cosh(b)
arctan(a) - arctan(b)  = arctan2(tidy(a - b), 1 + a * b)
erf(a) - erf(b)        = erfc(b) - erfc(a)
cosh(a) - sinh(a)      = exp(-a)
cosh(a) - 1            = 2 * sinh(a / 2)**2
1 + cos(a)             = 2 * cos(a / 2)**2
1 - cos(a)**2          = sin(a)**2
1 - sin(a)**2          = cos(a)**2
cosh(a)**2 - 1         = sinh(a)**2
1 - tanh(a)**2         = 1 / cosh(a)**2
1 - tanh(a)            = 2 * sigmoid(-2 * a)
1 - tanh(a)            = 2 * exp(-logaddexp(0, 2 * a))
1 + tanh(a)            = 2 * exp(-logaddexp(0, -2 * a))
1 - sigmoid(a)         = sigmoid(-a)
1 - 1 / (1 + exp(a))   = sigmoid(a)
1 - 1 / (1 + exp(a))   = exp(-logaddexp(0, -a))
abs(a) - 1             = (a**2 - 1) / (abs(a) + 1)
abs(a)**2              = a**2
a**0.5                 = sqrt(a)
a**2 - b**2            = tidy(a - b) * tidy(a + b)
a**2 - 1               = tidy(a - 1) * tidy(a + 1)
a**n - 1               = expm1(n * log1p(tidy(a - 1)))
a**n - 1               = expm1(n * log(a))
a**n - b**n            = b**n * expm1(n * log1p(tidy(a - b) / b))
a**n * b**m - 1        = expm1(n * log1p(tidy(a - 1)) + m * log1p(tidy(b - 1)))
prod(a, o) - 1         = expm1(sum(log1p(tidy(a - 1)), o))
prod(a, o) - 1         = where(max(abs(tidy(a - 1)), o) < 0.5, \
    expm1(sum(log1p(where(abs(tidy(a - 1)) < 0.5, tidy(a - 1), 0)), o)), prod(a, o) - 1)
mean(a, o) - 1         = mean(a - 1, o)
a * c - b * c          = tidy(a - b) * c
a * c - c              = tidy(a - 1) * c
a * b - 1              = tidy(a - 1) * b + tidy(b - 1)
a * b - c * d          = tidy(a - c) * b + c * tidy(b - d)
a / c - b / c          = tidy(a - b) / c
a / b - c / d          = tidy(a * d - c * b) / (b * d)
a / b - c / d          = tidy(a * d - c * b) / b / d
a / b - c              = tidy(a - c * b) / b
mean(a**2, o) - mean(a, o)**2      = mean((a - mean(a, kept(o)))**2, o)
mean(abs(a)**2, o) - abs(mean(a, o))**2 = mean(abs(a - mean(a, kept(o)))**2, o)
mean(a * b, o) - mean(a, o) * mean(b, o) = \
    mean((a - mean(a, kept(o))) * (b - mean(b, kept(o))), o)
sum(p * a**2, o) - sum(p * a, o)**2 = sum(p * (a - sum(p * a, kept(o)))**2, o)
sum(a, o) - sum(b, o)  = sum(tidy(a - b), o)
log(a)                 = log1p(tidy(a - 1))
log2(a)                = log1p(tidy(a - 1)) / 0.6931471805599453
log10(a)               = log1p(tidy(a - 1)) / 2.302585092994046
log(exp(a))            = a
log(a * b)             = log(a) + log(b)
log(a / b)             = log(a) - log(b)
log(a**n)              = n * log(a)
log(prod(a, o))        = sum(log(a), o)
log(prod(a, o))        = sum(log(abs(a)), o) + log(prod(sign(a), o))
log1p(exp(a))          = logaddexp(0, a)
log(exp(a) + exp(b))   = logaddexp(a, b)
log(cosh(a))           = where(abs(a) < 1, log1p(2 * sinh(where(abs(a) < 1, a, 0) / 2)**2), \
    logaddexp(a, -a) - 0.6931471805599453)
log(sum(exp(a), o))    = logsumexp(a, o)
log(sum(exp(a), o))    = max(a, o) + log(sum(exp(a - max(a, kept(o))), o))
log(mean(exp(a), o))   = max(a, o) + log(mean(exp(a - max(a, kept(o))), o))
exp(a) / sum(exp(a), o) = softmax(a, o)
exp(a) / exp(b)        = exp(tidy(a - b))
exp(a) * exp(b)        = exp(tidy(a + b))
exp(a) / (1 + exp(a))  = sigmoid(a)
exp(a) / (1 + exp(a))  = exp(-logaddexp(0, -a))
exp(a) / (exp(a) + exp(b)) = exp(-logaddexp(0, tidy(b - a)))
(exp(a) - exp(b)) / (exp(a) + exp(b)) = tanh(tidy((a - b) / 2))
(exp(a) - 1) / (exp(a) + 1) = tanh(a / 2)
a * b / c              = a * (b / c)
sinh(a) / cosh(a)      = tanh(a)
cosh(a) / sinh(a)      = 1 / tanh(a)
a**n / b**m            = (a / b)**n / b**tidy(m - n)
sqrt(a**2 + b**2)      = hypot(a, b)
sqrt(a**2)             = abs(a)
sqrt(a * b)            = sqrt(a) * sqrt(b)
arccos(a)              = 2 * arcsin(sqrt(tidy(1 - a) / 2))
p * log(q)             = p * log(where(p == 0, 1, q))
p * log2(q)            = p * log2(where(p == 0, 1, q))
dot(p, log(q))         = dot(p, log(where(p == 0, 1, q)))
dot(p, log2(q))        = dot(p, log2(where(p == 0, 1, q)))
p @ log(q)             = p @ log(where(p == 0, 1, q))
p @ log2(q)            = p @ log2(where(p == 0, 1, q))
"""

_OF_HAZARDS = [
    (form, re.sub("[{}]", "", template))
    for hazard in HAZARDS.values()
    for form, template in hazard.rewrites.items()
    # The others call methods or change the result, and so are for the linter alone.
    if not re.search(r"[.=\[%]|round|angle|atan|arctan", template)
]
_RULES = [
    (pattern(form.strip()), template.strip())
    for form, template in (*_OF_HAZARDS, *(x.split(" = ", 1) for x in _TABLE.strip().split("\n")))
]


def rewritings(formula: Formula) -> Iterator[Formula]:
    """Yield other ways to write the outermost operation."""
    yield from _by_table(formula)
    if formula[0] in ("+", "-"):
        yield expanded(formula)
        yield from _by_pairs(formula)
    yield from shifts(formula)


def shifts(formula: Formula) -> Iterator[Formula]:
    """A quotient of sums of exponentials is the same when every exponent is shifted."""
    options = next((x[2] for x in parts(formula) if x[0] in REDUCTIONS), NO_OPTIONS)
    for power in (x for x in parts(formula) if x[0] == "exp" and formula[0] == "/"):
        names = {pattern("a"): power[1], pattern("o"): options}
        yield replaced(formula, {power: filled("exp(a - max(a, kept(o)))", names)})


def _by_table(formula: Formula) -> Iterator[Formula]:
    for form, template in _RULES:
        if form[0] == formula[0]:
            yield from (filled(template, names) for names in matches(form, formula))


def _by_pairs(formula: Formula) -> Iterator[Formula]:
    """Take any two terms of a sum together, whatever their order, signs and common factor."""
    terms = summands(formula)
    for i, j in permutations(range(min(len(terms), 6)), 2):
        (c, a), (d, b) = terms[i], terms[j]
        rest = [term for k, term in enumerate(terms) if k not in (i, j)]
        if not c:
            continue
        pairs = [(c, ("-", a, scaled(-d / c, b))), *[(c, ("+", a, b))] * (c == d)]
        if abs(c) != 1:
            pairs.append((Fraction(1), ("-", scaled(c, a), scaled(-d, b))))
        for factor, pair in pairs:
            for better in _by_table(pair):
                yield total([*summands(scaled(factor, better)), *rest])
