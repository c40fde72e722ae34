"""Guards: what clamps, masks and enclosing tests say about the range of a value.

A bound that the code computes, as in ``maximum(x, floor)``, is taken to suit its purpose: a
floor is positive, and a ceiling is below one.
"""

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

from qnumcheck.lint.analysis.algebra import (
    REARRANGING,
    both_orders,
    gap_to_one,
    one_minus,
    one_plus,
    operand,
    squared_modulus,
    unscaled,
    uses_past,
)
from qnumcheck.lint.analysis.conditions import SELECTORS, conditions, facts, orders
from qnumcheck.lint.analysis.dtypes import is_complex
from qnumcheck.lint.analysis.helpers import results
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.reading.operations import CLOSENESS, COMPARISONS
from qnumcheck.lint.terms import Condition, Term, same, strip, strip_casts

_SLIGHT = 1e-9
# How many operations back a range is followed.
_MOST_STEPS_BACK = 6
_KEEPING = REARRANGING | {"cast", "real", "amax", "amin", "mean"}


class Bounds(NamedTuple):
    """The least and the greatest value."""

    low: float = -math.inf
    high: float = math.inf

    def within(self, other: "Bounds") -> "Bounds":
        return Bounds(max(self.low, other.low), min(self.high, other.high))


def bounds(term: Term, at: Term) -> Bounds:
    """Return the range of a value where the operation ``at`` uses it."""
    return _bounds(term, conditions(at), _MOST_STEPS_BACK)


def is_positive(term: Term, at: Term | None = None) -> bool:
    """Tell whether a value is kept above zero. A positive offset counts: that is its purpose."""
    known = conditions(at) if at else term.place.conditions
    if _bounds(term, known, _MOST_STEPS_BACK).low > 0:
        return True
    term = strip(term, _KEEPING)
    if term.op == "div":
        return is_positive(term.args[0], at)
    return term.op == "add" and any(map(is_offset, term.args))


def is_offset(term: Term) -> bool:
    """Recognise a positive number, a machine constant, or a value named like ``eps``."""
    if term.number is not None:
        return term.real is not None and term.real > 0
    return has(term, Tag.EPSILON) or (term.op == "attribute" and term.args[0].op == "finfo")


def is_nonzero(term: Term, at: Term) -> bool:
    """Tell whether a value is positive, or a test or a mask has ruled out zero."""
    if is_positive(term, at):
        return True
    term = strip(term, ("cast", "real", "copy"))
    if (calls := _calls_that_pass(term)) and all(is_nonzero(c.args[0], c) for c in calls):
        return True
    known = [*conditions(at), *term.place.conditions]
    while term.op in REARRANGING or term.op == "cast":
        if term.op == "index":
            mask = term.args[1]
            if mask.op == "call" and mask.text in SELECTORS:
                return True
            known.append((mask, True))
        if any(_rules_out_zero(term, *fact) for fact in facts(known)):
            return True
        known += term.args[0].place.conditions
        term = term.args[0]
    return any(_rules_out_zero(term, *fact) for fact in facts(known))


def _calls_that_pass(parameter: Term) -> list[Term]:
    """Return all calls of the inner function of one parameter that a term is the parameter of."""
    function = parameter.origin.scope.function
    if parameter.op != "parameter" or not function or not function.home.function:
        return []
    name = function.name.rpartition("/")[2]
    calls = [term for term in function.home.terms if term.op == "call" and term.text == name]
    return calls if all(len(call.args) == 1 for call in calls) else []


def is_nan_handled(term: Term) -> bool:
    """Tell whether a result's NaNs are expected, looked for, dropped or replaced."""
    if any(
        context.text == "errstate" and context.option("invalid", "all")
        for context in term.place.contexts
    ):
        return True
    uses = uses_past(term, "neg", "mul", "div", "cast")
    is_tested = any(use.text in ("isnan", "isfinite") for use in uses)
    return is_tested or (bool(uses) and all(use.op in ("nansum", "nan_to_num") for use in uses))


def _rules_out_zero(term: Term, test: Term, truth: bool) -> bool:
    if test.op in ("equal", "not_equal", "member", "not_member", *CLOSENESS):
        subject, root = (gap.value, 1) if (gap := gap_to_one(term)) else (term, 0)
        return truth == test.op.startswith("not") and any(
            same(tested, subject) and root in (value.number, *(v.number for v in value.args))
            for tested, value in both_orders(test, test.op)
        )
    if test.op in COMPARISONS:
        return any(
            same(strip(high, ("abs",)), term) and (low.number != 0 or strictly)
            for low, high, strictly in orders([(test, truth)])
        ) and not any(arg.real is not None and arg.real < 0 for arg in test.args)
    return truth and same(test, term)


def _bounds(term: Term, known: Sequence[Condition], depth: int) -> Bounds:
    if term.real is not None:
        return Bounds(term.real, term.real)
    if not depth:
        return Bounds()
    if term.source and term.place.conditions:
        known = [*known, *term.place.conditions][-50:]
    found = _computed(term, known, depth - 1)
    for low, high, strictly in orders(known):
        margin = _SLIGHT if strictly else 0
        if same(_whole_if_least(high), term):
            found = found.within(Bounds(low=_floor(low, 1) + margin))
        if same(strip(low, ("amax", "real")), term):
            found = found.within(Bounds(high=_ceiling(high, 1) - margin))
        elif (size := strip(low, ("amax",))).op in ("abs", "square") and same(size.args[0], term):
            found = found.within(Bounds(-_ceiling(high, 1) + margin, _ceiling(high, 1) - margin))
    # What is not close to 1 is out of reach of the rounding that passes it.
    for test, truth in facts(known) if term.op == "abs" else ():
        if not truth and any(
            same(x, term) and one.real == 1 for x, one in both_orders(test, "isclose", "allclose")
        ):
            found = found.within(Bounds(high=1 - _SLIGHT))
    return found


def _whole_if_least(term: Term) -> Term:
    """Return ``x`` from ``min(x)``, and from ``x[0]`` where a solver has sorted it."""
    is_first = term.op == "index" and term.args[1].number == 0
    if is_first and strip(term.args[0], ("index",)).op in ("eigh", "eigvalsh"):
        return term if term.args[0].op == "eigh" else term.args[0]
    return strip(term, ("amin", "real"))


def _floor(limit: Term, depth: int) -> float:
    low = _bounds(limit, (), depth + 1).low
    if limit.op == "neg" and low == -math.inf:
        return -1 + _SLIGHT
    return _SLIGHT if low == -math.inf or (low == 0 and limit.number is None) else low


def _ceiling(limit: Term, depth: int) -> float:
    high = _bounds(limit, (), depth + 1).high
    return 1 - _SLIGHT if high == math.inf else high


def clamp_limits(term: Term) -> tuple[Term, Term | None, Term | None] | None:
    """Return the value, the floor and the ceiling of a ``clip``, ``maximum`` or ``minimum``."""
    if term.op == "clip":
        return term.args[0], term.option("min"), term.option("max")
    if term.op not in ("maximum", "minimum"):
        return None
    value, limit = sorted(term.args, key=lambda arg: arg.number is not None or is_offset(arg))
    return (value, limit, None) if term.op == "maximum" else (value, None, limit)


def unclamped(term: Term) -> Term:
    """Return what is inside any clamps."""
    while limits := clamp_limits(strip_casts(term)):
        term = limits[0]
    return term


def tested_values(test: Term) -> list[Term]:
    """Return the values that a condition compares, or whose sizes it compares."""
    if test.op in ("and", "or", "not", "all", "any", "cast"):
        return [value for arg in test.args if test.depth < 12 for value in tested_values(arg)]
    if test.op not in (*COMPARISONS, *CLOSENESS):
        return [test]
    values = [arg for arg in test.args if arg.number is None and not is_offset(arg)]
    return [*values, *(x for value in values if (x := operand(value, "abs", "square", "norm")))]


def _computed(term: Term, known: Sequence[Condition], depth: int) -> Bounds:
    op, args = term.op, term.args

    def of(arg: Term, *more: Condition) -> Bounds:
        return _bounds(arg, [*known, *more], depth)

    if 0 < len(returned := results(term)) <= 4:
        return _hull(*(_bounds(each, each.place.conditions, depth) for each in returned))
    if clamp := clamp_limits(term):
        value, floor, ceiling = clamp
        low, high = of(value)
        if floor:
            low = max(low, _floor(floor, depth))
        if ceiling:
            high = min(high, _ceiling(ceiling, depth))
            if value.op == "div" and of(value.args[0]).low >= 0:  # A size as a share of another.
                low = max(low, 0)
        return Bounds(min(low, high), max(low, high))
    if op == "where":
        return _hull(of(args[1], (args[0], True)), of(args[2], (args[0], False)))
    if op == "stored":
        return _hull(of(args[2]), of(args[0], (args[1], False)))
    if op == "either":
        return _hull(*map(of, args[:4])) if len(args) <= 4 else Bounds()
    if op == "index":
        return of(args[0], (args[1], True))
    if op == "amax" and args[0].op == "sequence" and 0 < len(args[0].args) <= 4:
        return Bounds(*map(max, zip(*map(of, args[0].args), strict=True)))
    if op in _KEEPING:
        return _bounds(args[0], known, depth + 1)
    if op in ("abs", "square"):
        low, high = of(args[0])
        least, most = max(low, -high, 0), max(-low, high)
        return Bounds(least, most) if op == "abs" else Bounds(least * least, most * most)
    if op == "sqrt":
        return Bounds(*(math.sqrt(max(limit, 0)) for limit in of(args[0])))
    if op in ("norm", "hypot", "svdvals", "exp", "cosh", "softplus") or squared_modulus(term):
        return Bounds(low=0)
    if op in ("sin", "cos", "tanh") and not is_complex(term):
        return Bounds(-1, 1)
    if op == "sequence" and 0 < len(args) <= 20:
        return _hull(*map(of, args))
    if op == "linspace" and len(args) >= 2:
        ends = _hull(*map(of, args[:2]))
        if term.text != "logspace":
            return ends
        if len(args) < 4 and not term.option("base") and ends.high < sys.float_info.max_10_exp:
            return Bounds(10.0**ends.low, 10.0**ends.high)
    if op == "arange" and args:
        return _hull(*map(of, args[:2])) if len(args) > 1 else Bounds(0, of(args[0]).high)
    if any(_is_sign_of(sign, x) for sign, x in both_orders(term, "mul")):
        return Bounds(low=0)
    if op == "call" and term.text == "copysign" and len(args) == 2 and of(args[1]).low >= 0:
        return Bounds(low=0)
    if op in ("sigmoid", "softmax"):
        return Bounds(0, 1)
    if op == "sum":
        return Bounds(low=low) if (low := of(args[0]).low) >= 0 else Bounds()
    if op == "neg":
        return _arithmetic("sub", Bounds(0, 0), of(args[0]))
    if op == "sub" and any(same(a, args[0]) and same(b, args[1]) for a, b, _ in orders(known)):
        return Bounds(high=0)
    if op == "div" and args[1].op == "amax" and same(strip(args[1].args[0], ("abs",)), args[0]):
        return Bounds(0 if of(args[0]).low >= 0 else -1, 1)
    if op == "pow" and (args[1].real is None or args[1].real > 0):
        low, high = of(args[0])
        if 0 <= low <= high <= 1:
            return Bounds(0, 1)
    if op in ("add", "sub", "mul", "div"):
        return _arithmetic(op, *map(of, args))
    return Bounds(_SLIGHT, 1e-3) if is_offset(term) else Bounds()


def _is_sign_of(sign: Term, x: Term) -> bool:
    """Recognise ``sign(x)``, ``1 - 2 * signbit(x)`` and ``where(x < 0, -1, 1)``."""
    if sign.op == "sign":
        return same(strip(sign.args[0], ("real",)), x)
    if sign.op == "where":
        test, *arms = sign.args
        is_order = test.op in ("less", "less_equal") and {arm.real for arm in arms} == {1, -1}
        is_below = arms[0].real == -1
        return is_order and test.args[is_below].real == 0 and same(test.args[not is_below], x)
    bit = unscaled(one_minus(sign) or one_plus(sign) or sign)
    is_bit = bit is not sign and bit.text == "signbit" and bool(bit.args)
    return is_bit and same(strip(bit.args[0], ("real",)), x)


def _hull(*ranges: Bounds) -> Bounds:
    return Bounds(min(low for low, _ in ranges), max(high for _, high in ranges))


def _arithmetic(op: str, first: Bounds, second: Bounds) -> Bounds:
    if op == "add":
        return Bounds(first.low + second.low, first.high + second.high)
    if op == "sub":
        return Bounds(first.low - second.high, first.high - second.low)
    if op == "div":
        if second.low < 0 or second.high <= 0:
            return Bounds()
        second = Bounds(max(1 / second.high, _SLIGHT), 1 / max(second.low, 1e-300))
    corners = [x * y if x and y else 0 for x in first for y in second]
    return Bounds(min(corners), max(corners))
