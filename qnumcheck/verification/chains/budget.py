"""The exact vectors of a set of chains, and the error that honest arithmetic can make on each.

Let u be the unit roundoff, and P(i, j) the part of a chain of L gates between two cuts. One product
costs c·u times the norms of its factors, with c = (√5 + d)·√d as for a dense gate in ``budgets``.
That is a worst case for matrix·vector. Matrix·matrix could reach √d times more, but only if the
errors of all columns lined up.

Whatever the order of the products, each cut j is closed by exactly one of them, P(j, k)·P(i, j). To
first order, that one moves the result by at most c·u·‖P(k, L)‖·‖P(j, k)‖·‖P(i, j)‖·‖P(0, i)·v‖. The
budget is c·u·(L + 1)·G + floor, where G is the least of the bounds in ``growth`` on the mean of
those norms. The floor allows for underflow: the smallest normal number ÷ u, times ‖v‖ if that is
above 1. The oracle adds bits until its own error is 4,096 times below each budget.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qnumcheck import budgets
from qnumcheck.chains.tree import ProductTree
from qnumcheck.circuits.repeat import expanded
from qnumcheck.core.arguments import scalar
from qnumcheck.core.formats import FLOAT64, FORMATS
from qnumcheck.targets import Target
from qnumcheck.verification.chains import growth, oracle
from qnumcheck.verification.chains.inputs import ChainInputs
from qnumcheck.verification.chains.oracle import Answers
from qnumcheck.verification.values import Array

# The bound by cuts walks gate by gate, so it is kept for chains whose other bounds exceed the
# result 2³ times, and to what a few seconds allow: a length, and a total of gates × d².
_LOOSE_BITS = 3
MAX_CUT_LENGTH = 100_000
MAX_CUT_WORK = 10_000_000
# The oracle errs by this many bits less than the budget allows.
_SPARE_BITS = 12
# How finely the oracle looks when atol is zero.
_FINEST = 1e-200


@dataclass(frozen=True)
class Reference:
    """For each chain: the exact vector, and what an error of a given size shows."""

    exact: Answers
    budgets: Array
    """A larger error is a fault."""
    pass_limits: Array
    """An error up to this is a pass. It is the budget, unless that is too wide to show anything."""
    representable: Array
    """Whether the result is large enough for the dtype to hold."""


def reference(given: ChainInputs, dtype: str, target: Target) -> Reference:
    tree, gates, vector = given.tree, given.gates, given.vector
    roundoff = FORMATS[dtype].roundoff
    noise = budgets.product_cost(len(vector), target) * roundoff
    exact, bits = _first_answers(given, roundoff)

    # Every size below is a logarithm to base 2.
    start, tenth = oracle.log_norms(vector[None])[0], math.log2(budgets.CONCLUSIVE)
    rounding = np.log2(noise * (tree.lengths + 1))
    # Flushing to zero errs by the smallest normal number. As in LAPACK, that is allowed 1/u times.
    floor = math.log2(FORMATS[dtype].tiny / roundoff) + max(start, 0)
    gains = np.minimum(growth.by_norms(tree, gates, vector), growth.by_entries(tree, gates, vector))
    coarse = np.logaddexp2(rounding + gains, floor)
    is_loose = gains > np.maximum(exact.log_sizes + _LOOSE_BITS, floor - rounding)
    if len(loose := _affordable(tree, is_loose, len(vector))):
        places = {label: index for index, label in enumerate(tree.labels)}
        walks = [
            np.array([places[scalar(each)] for each in expanded(given.chains[i])]) for i in loose
        ]
        gains[loose] = np.minimum(gains[loose], growth.by_cuts(walks, gates, vector, noise))
    bounds = np.logaddexp2(rounding + gains, floor)

    def scales(exact: Answers) -> Array:
        """A projector can make a result exactly zero. That is held against the input."""
        return np.where(exact.log_sizes == -np.inf, start, exact.log_sizes)

    def pass_limits(exact: Answers) -> Array:
        """Within a wide budget, a result is right if it errs as a well-conditioned chain may."""
        is_narrow = bounds <= np.maximum(scales(exact) + tenth, floor + 1)
        ideal = np.maximum(exact.log_sizes + np.minimum(rounding + _LOOSE_BITS, tenth), floor)
        has_ideal = (rounding <= tenth) | (ideal == floor)
        return np.where(is_narrow, bounds, np.where(has_ideal, ideal, -math.inf))

    def needed(exact: Answers) -> Array:
        return np.where(np.isneginf(passing := pass_limits(exact)), bounds, passing)

    exact, is_sure = _sharpened(exact, bits, needed, given)
    passing = pass_limits(exact)
    # The bound by cuts is of first order, and so convicts only where it is small beside the result.
    failing = np.where(passing == bounds, bounds, coarse)
    return Reference(
        exact,
        np.exp2(np.logaddexp2(failing, exact.log_oracle_errors)),
        np.where(is_sure & ~np.isneginf(passing), np.exp2(passing), -math.inf),
        floor <= scales(exact) + tenth,
    )


def fixed_reference(given: ChainInputs, atol: float) -> Reference:
    """With a tolerance in place of the budgets, only the oracle's own error can leave a doubt."""
    tolerances = np.full(len(given.chains), atol)
    needed = np.log2(tolerances + (0 if atol else _FINEST))
    exact, is_sure = _sharpened(*_first_answers(given, FLOAT64.roundoff), lambda _: needed, given)
    failing = np.where(is_sure, atol, atol + np.exp2(exact.log_oracle_errors))
    return Reference(exact, failing, np.where(is_sure, atol, -math.inf), is_sure)


def _first_answers(given: ChainInputs, roundoff: float) -> tuple[Answers, int]:
    """Guess the bits needed: the oracle's bound on its error grows about 2√d times at a level."""
    lost = (len(given.tree.widths) + 4) * math.log2(4 * len(given.vector)) / 2
    bits = min(math.ceil(lost - math.log2(roundoff)) + 2 * _SPARE_BITS, oracle.MAX_BITS)
    return oracle.answers(given.tree, given.gates, given.vector, bits), bits


def _sharpened(
    exact: Answers, bits: int, needed: Callable[[Answers], Array], given: ChainInputs
) -> tuple[Answers, Array]:
    """Add bits until the oracle errs far less than is needed. Also return where it does."""
    while True:
        lacking = exact.log_oracle_errors - needed(exact) + _SPARE_BITS
        if lacking.max() <= 0 or bits == oracle.MAX_BITS:
            return exact, lacking <= 0
        bits = math.ceil(min(bits + max(lacking.max(), bits / 2), oracle.MAX_BITS))
        exact = oracle.answers(given.tree, given.gates, given.vector, bits)


def _affordable(tree: ProductTree, is_wanted: Array, size: int) -> Array:
    """Return those of the wanted chains that the bound by cuts has time for, shortest first."""
    wanted = np.flatnonzero(is_wanted & (tree.lengths > 0) & (tree.lengths <= MAX_CUT_LENGTH))
    wanted = wanted[np.argsort(tree.lengths[wanted], kind="stable")]
    return np.asarray(wanted[np.cumsum(tree.lengths[wanted]) * size**2 <= MAX_CUT_WORK])
