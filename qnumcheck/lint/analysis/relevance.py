"""Whether a loss matters: what the inputs can be, and what the result flows into."""

import re
from collections.abc import Callable, Iterator
from functools import wraps
from typing import TypeVar

from qnumcheck.lint.analysis.algebra import REARRANGING, addends, factors, gap_to_one, strip_views
from qnumcheck.lint.analysis.closeness import is_test_data
from qnumcheck.lint.analysis.dtypes import asked_dtype
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.reading.operations import ELEMENTARY, PRODUCTS, ROUNDINGS
from qnumcheck.lint.terms import Term, consumers, parts, same

T = TypeVar("T")

# A cancellation that leaves this much has cost at most two digits.
_MODERATE = 0.01
_LINEAR = REARRANGING | {"mul", "neg", "cast", "real", "sum", "mean", "outer", "kron", *PRODUCTS}
_ARITHMETIC = _LINEAR | {"add", "sub", "div", "square", "pow", "sequence", *ELEMENTARY}
_PLOTS = ("plot", "scatter", "errorbar", "fill_between", "bar", "imshow", "plot_surface")


def is_in_tests(term: Term) -> bool:
    """Tell whether a term is in a file of tests: one with test functions, and assertions."""
    top = term.scope.host.module.top
    if "tests" not in top.facts:
        named = any(re.search(r"(^|\.)test[_A-Z]", function.name) for function in top.functions)
        top.facts["tests"] = named and "assert" in top.module.text
    return bool(top.facts["tests"])


def outside_tests(check: Callable[[Term], Iterator[T]]) -> Callable[[Term], Iterator[T]]:
    """Spare a test's formulas. Its inputs are fixed, so it would show a loss that mattered."""

    @wraps(check)
    def spared(term: Term) -> Iterator[T]:
        if not is_in_tests(term):
            yield from (hit for hit in check(term) if not is_test_data(term))

    return spared


def is_fixed(term: Term) -> bool:
    """Tell whether a value is computed from numbers that are written out, and nothing else."""

    def is_computed(part: Term) -> bool:
        return part.op in _ARITHMETIC or part.op in ("linspace", "arange")

    pending, seen = [term], set()
    while pending:
        part = pending.pop()
        if part.number is None and part.origin not in seen:
            seen.add(part.origin)
            if not is_computed(part):
                return False
            pending += part.args[:1] if part.op in REARRANGING else part.args
    return True


def is_moderate(x: Term, at: Term) -> bool:
    """Tell whether an argument stays away from 0, or runs over a fixed grid that leaves it."""
    low, high = bounds(x, at)
    is_coarse_grid = is_fixed(x) and max(-low, high) >= 10 * _MODERATE
    return is_coarse_grid or low >= _MODERATE or high <= -_MODERATE


def is_absorbed(small: Term) -> bool:
    """Tell whether a small result only joins values of order one, which round its digits away."""

    def passes(use: Term) -> bool:
        if use.op in ("add", "sub"):
            return not joins_large_term(use)
        return use.op in _LINEAR or (use.op == "div" and use.args[1].number is not None)

    def joins_large_term(total: Term) -> bool:
        own = {part.origin for _, part in addends(small)}
        others = (p for _, p in addends(total) if p.origin not in own and not _holds(p, small))
        # In ``start + small * (end - start)`` the small result is a share of the way.
        scales = [arg for use in small.uses if use.op == "mul" for arg in use.args]
        ends = [end for scale in scales if scale.op == "sub" for end in scale.args]
        ends = [end for end in ends if end.origin not in own]
        return any(_is_of_order_one(p) or any(same(p, end) for end in ends) for p in others)

    uses = consumers(small, through=passes)
    return bool(uses) and all(
        (use.op in ("exp", "expm") and not any(map(gap_to_one, use.uses)))
        or (use.op == "call" and use.text in _PLOTS)
        or (use.op in ("add", "sub") and joins_large_term(use))
        for use in uses
    )


def _holds(term: Term, inner: Term) -> bool:
    return any(part.origin is inner.origin for part in parts(term))


def _is_of_order_one(term: Term) -> bool:
    """A sine counts: beside ``1 - cos`` it is of lower order in the angle."""
    if term.number is not None:
        return abs(term.number) >= _MODERATE
    found = [strip_views(factor) for factor in factors(strip_views(term)).variable]
    return any(factor.op in ("eye", "ones", "cos", "sin", "exp", "len") for factor in found)


def is_made_whole(term: Term) -> bool:
    """Tell whether a value, perhaps scaled, only becomes an integer, as a number of qubits does."""
    uses = consumers(term, through=lambda use: use.op in ("mul", "div", "neg"))
    return bool(uses) and all(use.op in ROUNDINGS or is_integer_cast(use) for use in uses)


def is_integer_cast(term: Term) -> bool:
    asked = asked_dtype(term) if term.op == "cast" else None
    return asked is not None and asked.kind in ("int", "uint")
