"""Tests of closeness, with each library's defaults filled in."""

import re
from typing import NamedTuple

from qnumcheck.lint.analysis.algebra import difference, operand, strip_views, unscaled
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.reading.operations import CLOSENESS
from qnumcheck.lint.terms import Term, strip


class Closeness(NamedTuple):
    """Two values and the tolerances between them. A tolerance is ``None`` if it is unknown."""

    values: tuple[Term, Term]
    rtol: float | None
    atol: float | None
    has_rtol: bool = True
    has_atol: bool = True

    @property
    def slack(self) -> float | None:
        """The whole tolerance on values near one."""
        return None if self.rtol is None or self.atol is None else self.rtol + self.atol


def closeness(term: Term) -> Closeness | None:
    """Recognise ``isclose`` and its relatives, and ``abs(a - b)`` compared with a tolerance."""
    if term.op in CLOSENESS:
        return _call(term)
    if term.op in ("less", "less_equal"):
        for size, tolerance in (term.args, reversed(term.args)):
            gap = operand(strip(size, ("amax", "cast", "copy")), "abs")
            if gap and (values := difference(gap)):
                return Closeness(values, 0.0, tolerance.real)
    return None


def _call(term: Term) -> Closeness:
    values = term.args[0], term.args[1]
    if term.option("*", "**"):
        return Closeness(values, None, None)
    rtol, atol = term.option("rtol"), term.option("atol")
    default_rtol, default_atol = _defaults(term)
    return Closeness(
        values,
        rtol.real if rtol else default_rtol,
        atol.real if atol else default_atol,
        has_rtol=rtol is not None,
        has_atol=atol is not None,
    )


def _defaults(call: Term) -> tuple[float | None, float | None]:
    if call.op == "assert_close":
        return None, None  # torch picks them by dtype.
    if call.library in ("math", "cmath"):
        return 1e-9, 0.0
    return (1e-7, 0.0) if call.op == "assert_allclose" else (1e-5, 1e-8)


def is_loose_comparison(use: Term, error: float) -> bool:
    """Recognise a test of closeness that an error of this size does not upset."""
    if test := closeness(use):
        return test.slack is None or test.slack >= error
    if use.op == "equal":
        return any(
            side.op in ("round", "call") and side.text in ("round", "approx") for side in use.args
        )
    return use.op == "call" and bool(re.search("approx|almost|close", use.text, re.I))


def is_order_one(term: Term) -> bool:
    """Recognise a computed norm, trace, overlap or sum of probabilities."""
    inner = strip(strip_views(term), ("abs", "square", "sqrt", "real", "cast", "copy"))
    if inner.op in ("norm", "trace"):
        return True
    if inner.op == "sum":
        summed = unscaled(strip_views(inner.args[0]))
        if has(summed, Tag.PROBABILITY) or operand(strip(summed, ("square",)), "abs"):
            return has(summed, Tag.PROBABILITY) or summed.op == "square"
    is_computed = inner.op not in ("parameter", "unknown", "attribute")
    return is_computed and has(inner, Tag.OVERLAP, Tag.FIDELITY)
