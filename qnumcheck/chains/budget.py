"""The exact vectors of a set of chains, and the error that honest arithmetic can make on each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qnumcheck import budgets
from qnumcheck.chains import growth, oracle
from qnumcheck.chains.oracle import Answers, Array
from qnumcheck.chains.spelling import Chain
from qnumcheck.chains.tree import Tree
from qnumcheck.circuits.repeat import expanded
from qnumcheck.targets import Target

# The bound by cuts walks gate by gate, so it is kept for chains whose other bounds exceed the
# result 2³ times, and to what a few seconds allow: a length, and a total of gates × d².
_LOOSE_BITS = 3
MAX_CUT_LENGTH = 100_000
MAX_CUT_WORK = 10_000_000
# The oracle errs by this many bits less than the budget allows.
_SPARE_BITS = 12


@dataclass(frozen=True)
class Reference:
    """For each chain: the exact vector, and what an error of a given size shows."""

    exact: Answers
    budgets: Array
    """A larger error is a fault."""
    enough: Array
    """An error up to this is a pass. It is the budget, unless that is too wide to show anything."""
    telling: Array
    """Whether the result is large enough for the dtype to hold."""


def reference(
    chains: Sequence[Chain], tree: Tree, gates: Array, vector: Array, dtype: str, target: Target
) -> Reference:
    roundoff = budgets.ROUNDOFF[dtype]
    noise = budgets.product_cost(len(vector), target) * roundoff
    exact = oracle.answers(tree, gates, vector, bits := _bits(tree, len(vector), roundoff))

    # Every size below is a logarithm to base 2.
    start, tenth = oracle.log_norms(vector[None])[0], math.log2(budgets.CONCLUSIVE)
    rounding = np.log2(noise * (tree.lengths + 1))
    # Flushing to zero errs by the smallest normal number. As in LAPACK, that is allowed 1/u times.
    floor = math.log2(np.finfo(dtype).tiny / roundoff) + max(start, 0)
    gains = np.minimum(growth.by_norms(tree, gates, vector), growth.by_entries(tree, gates, vector))
    is_loose = gains > np.maximum(exact.log_sizes + _LOOSE_BITS, floor - rounding)
    if len(loose := _affordable(tree, is_loose, len(vector))):
        places = {label: index for index, label in enumerate(tree.labels)}
        walks = [np.array([places[label] for label in expanded(chains[i])]) for i in loose]
        gains[loose] = np.minimum(gains[loose], growth.by_cuts(walks, gates, vector, noise))
    bounds = np.logaddexp2(rounding + gains, floor)
    exact = _sharpened(exact, bits, bounds, tree, gates, vector)
    bounds = np.logaddexp2(bounds, exact.log_doubts)

    # A projector can make a result exactly zero. That is held against the vector that went in.
    scales = np.where(exact.log_sizes == -np.inf, start, exact.log_sizes)
    is_narrow = bounds <= np.maximum(scales + tenth, floor + 1)
    # Whatever the budget, a result is right if it is as accurate as a well-conditioned chain's.
    ideal = np.maximum(exact.log_sizes + np.minimum(rounding + _LOOSE_BITS, tenth), floor)
    has_ideal = ((rounding <= tenth) | (ideal == floor)) & (exact.log_doubts < ideal - _SPARE_BITS)
    enough = np.select([is_narrow, has_ideal], [np.exp2(bounds), np.exp2(ideal)], -math.inf)
    return Reference(exact, np.exp2(bounds), enough, floor <= scales + tenth)


def fixed_reference(tree: Tree, gates: Array, vector: Array, atol: float) -> Reference:
    """With a tolerance in place of the budgets, only the oracle's own error can leave a doubt."""
    exact = oracle.answers(tree, gates, vector, bits := _bits(tree, len(vector), 2.0**-53))
    tolerances = np.full(len(tree.ends), float(atol))
    needed = np.log2(tolerances + np.finfo(float).tiny)
    exact = _sharpened(exact, bits, needed, tree, gates, vector)
    is_sure = exact.log_doubts < np.maximum(needed - 1, exact.log_sizes - oracle.MAX_BITS / 2)
    return Reference(exact, tolerances, np.where(is_sure, atol, -math.inf), is_sure)


def _bits(tree: Tree, size: int, roundoff: float) -> int:
    """Guess the bits needed: the oracle's bound on its error grows about 2√d times at a level."""
    lost = (len(tree.widths) + 4) * math.log2(4 * size) / 2
    return min(math.ceil(lost - math.log2(roundoff)) + 2 * _SPARE_BITS, oracle.MAX_BITS)


def _sharpened(
    exact: Answers, bits: int, log_budgets: Array, tree: Tree, gates: Array, vector: Array
) -> Answers:
    """Answer again with more bits, if these leave a doubt that is not far below the budgets."""
    lacking = (exact.log_doubts - log_budgets).max() + _SPARE_BITS
    if lacking <= 0 or bits == oracle.MAX_BITS:
        return exact
    more = math.ceil(min(bits + lacking + _SPARE_BITS, oracle.MAX_BITS))
    return oracle.answers(tree, gates, vector, more)


def _affordable(tree: Tree, is_wanted: Array, size: int) -> Array:
    """Return those of the wanted chains that the bound by cuts has time for, shortest first."""
    wanted = np.flatnonzero(is_wanted & (tree.lengths > 0) & (tree.lengths <= MAX_CUT_LENGTH))
    wanted = wanted[np.argsort(tree.lengths[wanted], kind="stable")]
    return np.asarray(wanted[np.cumsum(tree.lengths[wanted]) * size**2 <= MAX_CUT_WORK])
