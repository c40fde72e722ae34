"""Evidence that a loss matters: the inputs can reach the edge, and the result needs its digits.

A formula's shape is no evidence. Where the code shows neither, a rule stays quiet.
"""

import math
import re

from qnumcheck.lint.analysis.algebra import (
    REARRANGING,
    addends,
    factors,
    gap_to_one,
    is_zero,
    number_or_default,
    uses_past,
)
from qnumcheck.lint.analysis.dtypes import asked_dtype
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.reading.operations import CLAMPS, CLOSENESS, LOGS, PRODUCTS, ROUNDINGS
from qnumcheck.lint.terms import Term, consumers, fact

# A cancellation that leaves this much has cost at most two digits.
_MODERATE = 0.01
_COLLECTING = REARRANGING | {"neg", "cast", "real", "sum", "mean"}
# The result of each of these has the relative error of its operands.
_SCALING = _COLLECTING | {"mul", "div", "abs", "sqrt", "square", "pow", "outer", "kron", "prod"}
_SCALING |= {"sequence", "stack", "where", "either", "amax", "amin", "expm1", *PRODUCTS, *CLAMPS}
_VANISHING = {"norm", "radians", "sin", "tan", "sinh", "tanh", "arcsin", "arctan", "angle"}
_VANISHING |= {"log", "log1p", "trace", "diff", "cumsum"}
_ARITHMETIC = _SCALING | _VANISHING | {"add", "sub", "linspace"}
_GIVEN = ("parameter", "attribute", "global", "unknown")
_HANDING_ON = ("call", "other", "stored", "assign", "dictionary", "choice", "multinomial")
_PLOTS = ("plot", "scatter", "errorbar", "fill_between", "bar", "imshow", "plot_surface")


def is_result(term: Term) -> bool:
    """Tell whether a function returns this formula nearly as it is, and so for any input."""

    def keeps(use: Term) -> bool:
        is_scaled = use.op in ("mul", "div") and any(arg.number is not None for arg in use.args)
        return is_scaled or use.op in _COLLECTING

    return all(
        keeps(use) or (use.op == "other" and use.args[0] in use.scope.returns)
        for use in consumers(term, through=keeps)
    )


@fact
def free_inputs(term: Term) -> frozenset[Term]:
    """Return the arguments and attributes of which a value is plain arithmetic, on every path."""
    if term.number is not None or term.op not in _ARITHMETIC:
        return frozenset([term.origin] if term.number is None and term.op in _GIVEN else [])
    found = list(map(free_inputs, term.args[:1] if term.op in REARRANGING else term.args))
    return frozenset().union(*found if term.op != "either" or all(found) else ())


def loses_digits(gap: Term, x: Term) -> bool:
    """Tell whether a formula that cancels at ``x = 0`` gets there, and its digits are needed."""
    low, high = bounds(x, gap)
    if low >= _MODERATE or high <= -_MODERATE or is_zero(x):
        return False
    defaults = map(number_or_default, free_inputs(x))
    is_free = any(default is None or abs(default) < _MODERATE for default in defaults)
    is_small = 0 < max(-low, high) < 10 * _MODERATE or _is_scaled_down(x) or _is_swept_down(x, low)
    # Whoever divides by it, or takes its logarithm, has a result that is large where it cancels.
    is_magnified = any(use.op in LOGS or _divides_by(use, gap) for use in gap.uses)
    return (is_free or is_small or is_magnified) and needs_digits(gap)


def _is_scaled_down(term: Term) -> bool:
    """Recognise a small multiple of anything, such as ``1e-4 * noise``."""
    above, below = (
        math.prod(abs(factor.number) for factor in side if factor.number is not None)
        for side in factors(term)
    )
    return 0 < above < _MODERATE * below


def _is_swept_down(term: Term, low: float) -> bool:
    return term.op == "linspace" and 0 < low < _MODERATE


def _divides_by(use: Term, divisor: Term) -> bool:
    return use.op == "div" and use.args[1].origin is divisor.origin


def needs_digits(small: Term) -> bool:
    """Tell whether a small value is logged, finely compared or handed on with its relative error.

    A sum rounds that away, unless a division has made the value large or the rest is as small.
    """
    pending, seen = [(small, False)], set()
    while pending:
        value, is_large = pending.pop()
        if not value.uses:
            return True
        for use in value.uses:
            if _reads_digits(use):
                return True
            if use not in seen and _keeps_digits(use, is_large):
                seen.add(use)
                pending.append((use, is_large or (use.op == "div" and use.args[1].number is None)))
    return False


def _reads_digits(use: Term) -> bool:
    if use.op in ("less", "less_equal"):
        return not any(s.op == "random" or abs(s.real or 0) >= _MODERATE for s in use.args)
    if use.op == "other" and type(use.node).__name__ == "FormattedString":
        specs = re.findall(r"\{[^{}]*?(:[^{}:]*)?\}", use.scope.text_of(use.node))
        return not any(specs) or not all(re.search(r"\.[0-6][f%]", spec) for spec in specs if spec)
    if use.op in ("exp", "cos"):
        return any(map(gap_to_one, use.uses))
    is_handed_on = use.op in _HANDING_ON and use.text not in _PLOTS and "inlined" not in use.facts
    return is_handed_on or use.op in (*LOGS, *CLOSENESS)


def _keeps_digits(use: Term, is_large: bool) -> bool:
    if use.op in ("add", "sub"):
        return is_large or any(map(is_zero, use.args)) or all(map(_is_gap, use.args))
    # In a row of a rotation, a sine beside it is of lower order in the angle.
    pieces = (p for entry in use.args for _, p in addends(entry)) if use.op == "sequence" else ()
    is_beside_sine = any(f.op == "sin" for piece in pieces for f in factors(piece).above)
    return use.op in _SCALING and not is_beside_sine and not is_integer_cast(use)


@fact
def _is_gap(term: Term) -> bool:
    """Recognise a multiple of ``1 - exp(x)``, or a sum of such."""
    gaps = (gap_to_one(factor) for factor in factors(term).above)
    is_sum = term.op in ("add", "sub") and all(map(_is_gap, term.args))
    return is_sum or any(gap and gap.value.op == "exp" for gap in gaps)


def is_made_whole(term: Term) -> bool:
    """Tell whether a value, perhaps scaled, only becomes an integer, as a number of qubits does."""
    uses = uses_past(term, "mul", "div", "neg")
    return bool(uses) and all(use.op in ROUNDINGS or is_integer_cast(use) for use in uses)


def is_integer_cast(term: Term) -> bool:
    asked = asked_dtype(term) if term.op == "cast" else None
    return asked is not None and asked.kind in ("int", "uint")
