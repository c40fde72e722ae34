"""Whether a loss matters: what the inputs can be, and what the result flows into."""

import re
from collections.abc import Callable, Iterator
from functools import wraps
from typing import TypeVar

from qnumcheck.lint.analysis.algebra import (
    REARRANGING,
    addends,
    factors,
    gap_to_one,
    is_literal,
    is_zero,
    one_minus,
    strip_views,
    uses_past,
)
from qnumcheck.lint.analysis.dtypes import asked_dtype, is_integer
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.reading.operations import (
    CLOSENESS,
    COMPARISONS,
    ELEMENTARY,
    PRODUCTS,
    ROUNDINGS,
)
from qnumcheck.lint.terms import Term, consumers, parts, same

T = TypeVar("T")

# A cancellation that leaves this much has cost at most two digits.
_MODERATE = 0.01
_LINEAR = REARRANGING | {"mul", "neg", "cast", "real", "sum", "mean", "outer", "kron", *PRODUCTS}
_ARITHMETIC = _LINEAR | {"add", "sub", "div", "square", "pow", "sequence", *ELEMENTARY}
_DRAWING = re.compile(
    r"(?i)(^|[/._])(plot(s|ting|ter)?|draw(er|ing)|visuali[sz]\w*|ui|progress)([/._]|$)"
)
_PLOTS = ("plot", "scatter", "errorbar", "fill_between", "bar", "imshow", "plot_surface")


def is_in_tests(term: Term) -> bool:
    """Recognise a file in a folder of tests, and one with test functions and assertions."""
    top = term.scope.host.module.top
    if "tests" not in top.facts:
        named = any(re.search(r"(^|\.)test[_A-Z]", function.name) for function in top.functions)
        is_placed = re.search(r"/(tests?/|conftest\.py$)", top.module.file.key)
        top.facts["tests"] = bool(is_placed) or (named and "assert" in top.module.text)
    return bool(top.facts["tests"])


def is_test_data(term: Term) -> bool:
    """Tell whether a value is only what a test expects, or what it passes to the code under test.

    Its inputs are fixed, so the test itself would show a loss that mattered.
    """
    if not re.search(r"(^|[./])test", term.scope.host.name):
        return False
    uses = uses_past(term, "add", "sub", "mul", "div", "neg", "sum", "sequence")
    return bool(uses) and all(
        use.op in (*COMPARISONS, *CLOSENESS) or (use.op == "call" and not use.library)
        for use in uses
    )


def is_in_drawing(term: Term) -> bool:
    """Recognise a function, class or file whose name says that it draws."""
    host = term.scope.host
    return bool(_DRAWING.search(f"{host.module.file.key.partition('/')[2]}/{host.name}"))


def outside_tests(check: Callable[[Term], Iterator[T]]) -> Callable[[Term], Iterator[T]]:
    """Spare a test's formulas. Its inputs are fixed, so it would show a loss that mattered.

    A drawing needs few digits. A script's helper is judged by the script's own calls of it.
    """

    @wraps(check)
    def spared(term: Term) -> Iterator[T]:
        hits = [] if is_in_tests(term) else list(check(term))
        if hits and not (is_test_data(term) or is_in_drawing(term)):
            calls = _as_its_script_calls_it(term)
            if not calls or any(any(check(twin)) for twin in calls):
                yield from hits

    return spared


def _as_its_script_calls_it(term: Term) -> list[Term]:
    module = term.scope.module
    if module.file.package or term.scope.caller or not term.scope.function:
        return []
    return [twin for twin in module.top.terms if twin.node is term.node and twin.op == term.op]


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


def loses_digits(gap: Term, x: Term) -> bool:
    """Tell whether a formula that cancels at ``x = 0`` gets there, and its digits are needed."""
    return not (is_literal(x) or is_zero(x) or _is_moderate(x, gap) or is_absorbed(gap))


def _is_moderate(x: Term, at: Term) -> bool:
    """Tell whether an argument stays away from 0, or runs over a fixed grid that leaves it."""
    low, high = bounds(x, at)
    is_coarse_grid = is_fixed(x) and max(-low, high) >= 10 * _MODERATE
    return is_coarse_grid or low >= _MODERATE or high <= -_MODERATE


def is_absorbed(small: Term) -> bool:
    """Tell whether a small result only joins values of order one, which round its digits away."""

    def passes(use: Term) -> bool:
        if use.op in ("add", "sub"):
            return not joins_large_term(use)
        return use.op in (*_LINEAR, "abs") or (use.op == "div" and use.args[1].number is not None)

    def joins_large_term(total: Term) -> bool:
        own = {part.origin for _, part in addends(small)}
        others = (p for _, p in addends(total) if p.origin not in own and not _holds(p, small))
        # In ``start + small * (end - start)`` the small result is a share of the way.
        scales = [arg for use in small.uses if use.op == "mul" for arg in use.args]
        ends = [end for scale in scales if scale.op == "sub" for end in scale.args]
        ends = [end for end in ends if end.origin not in own]
        weights = (one_minus(f) for side in total.args for f in factors(side).above)
        is_blend = any(weight and weight.origin is small.origin for weight in weights)
        return is_blend or any(
            _is_of_order_one(p) or any(same(p, end) for end in ends) for p in others
        )

    uses = consumers(small, through=passes)
    return bool(uses) and all(
        (use.op in ("exp", "expm", "cos") and not any(map(gap_to_one, use.uses)))
        or _needs_few_digits(use)
        or _is_row_of_rotation(use)
        or (use.op in ("add", "sub") and joins_large_term(use))
        for use in uses
    )


def _needs_few_digits(use: Term) -> bool:
    """Recognise a plot, a few decimals, a random draw's threshold, and a coarse limit."""
    if use.op in ("less", "less_equal"):
        return any(side.op == "random" or abs(side.real or 0) >= _MODERATE for side in use.args)
    if use.op == "other" and type(use.node).__name__ == "FormattedString":
        specs = re.findall(r"\{[^{}]*?(:[^{}:]*)?\}", use.scope.text_of(use.node))
        return any(specs) and all(re.search(r"\.[0-6][f%]", spec) for spec in specs if spec)
    return use.op in ROUNDINGS or (use.op == "call" and use.text in _PLOTS)


def _is_row_of_rotation(use: Term) -> bool:
    """Recognise a row of a matrix that has a sine among its entries."""
    is_row = use.op == "sequence" and any(
        outer.op == "sequence" for outer in uses_past(use, "stack", "cast")
    )
    pieces = (piece for entry in use.args for _, piece in addends(entry)) if is_row else ()
    return any(factor.op == "sin" for piece in pieces for factor in factors(piece).above)


def _holds(term: Term, inner: Term) -> bool:
    return any(part.origin is inner.origin for part in parts(term))


def _is_of_order_one(term: Term) -> bool:
    """A sine counts: beside ``1 - cos`` it is of lower order in the angle."""
    if term.number is not None:
        return abs(term.number) >= _MODERATE
    found = [strip_views(factor) for factor in factors(strip_views(term)).variable]
    is_count = len(found) == 1 and is_integer(found[0])
    return is_count or any(f.op in ("eye", "ones", "cos", "sin", "exp", "len") for f in found)


def is_made_whole(term: Term) -> bool:
    """Tell whether a value, perhaps scaled, only becomes an integer, as a number of qubits does."""
    uses = uses_past(term, "mul", "div", "neg")
    return bool(uses) and all(use.op in ROUNDINGS or is_integer_cast(use) for use in uses)


def is_integer_cast(term: Term) -> bool:
    asked = asked_dtype(term) if term.op == "cast" else None
    return asked is not None and asked.kind in ("int", "uint")
