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
# result this many times, and to what a few seconds allow: a length, and a total of gates × d².
_LOOSE = 8
MAX_CUT_LENGTH = 100_000
MAX_CUT_WORK = 10_000_000
# The oracle errs by this many bits less than the budget allows.
_SPARE_BITS = 12


@dataclass(frozen=True)
class Reference:
    """For each chain: the exact vector, the budget, and what staying within it shows."""

    exact: Answers
    budgets: Array
    telling: Array
    """The budget is small beside the result."""
    vanishing: Array
    """The result, and any honest error in it, is too small for the dtype to hold."""


def reference(
    chains: Sequence[Chain],
    tree: Tree,
    gates: Array,
    vector: Array,
    dtype: str,
    target: Target,
    atol: float | None,
) -> Reference:
    size, roundoff = len(vector), budgets.ROUNDOFF[dtype]
    noise = budgets._pass(size, target) * roundoff
    log_start = oracle.log_norms(vector[None])[0]
    # Flushing to zero errs by the smallest normal number. As in LAPACK, that is allowed 1/u times.
    log_floor = math.log2(np.finfo(dtype).tiny / roundoff) + max(log_start, 0)
    log_rounding = np.log2(noise * (tree.lengths + 1))

    # The oracle's bound on its own error grows by about 2√d at each level.
    bits = 30 + math.ceil(-math.log2(roundoff) + (len(tree.widths) + 4) * math.log2(4 * size) / 2)
    bits = min(bits, oracle.MAX_BITS)
    exact = oracle.answers(tree, gates, vector, bits)
    if atol is None:
        logs = np.minimum(*(by(tree, gates, vector) for by in (growth.by_norms, growth.by_entries)))
        is_loose = logs > np.maximum(exact.log_sizes + math.log2(_LOOSE), log_floor - log_rounding)
        if len(loose := _affordable(tree, is_loose, size)):
            places = {label: index for index, label in enumerate(tree.labels)}
            walks = [np.array([places[label] for label in expanded(chains[i])]) for i in loose]
            logs[loose] = np.minimum(logs[loose], growth.by_cuts(walks, gates, vector, noise))
        log_budgets = np.logaddexp2(log_rounding + logs, log_floor)
    else:
        log_budgets = np.full(len(chains), math.log2(atol) if atol else -math.inf)

    lacking = (exact.log_doubts - log_budgets).max() + _SPARE_BITS
    if lacking > 0 and bits < oracle.MAX_BITS:
        bits = math.ceil(min(bits + lacking + oracle.LIMB_BITS, oracle.MAX_BITS))
        exact = oracle.answers(tree, gates, vector, bits)
    if atol is not None:
        # Only the oracle's own error can make a given tolerance unfit to judge by.
        is_sure = exact.log_doubts <= np.maximum(log_budgets, exact.log_sizes - 200) - 1
        return Reference(exact, np.full(len(chains), atol), is_sure, np.zeros_like(is_sure))

    log_budgets = np.logaddexp2(log_budgets, exact.log_doubts)
    # A projector can make a result exactly zero. That is held against the vector that went in.
    log_scales = np.where(exact.log_sizes == -np.inf, log_start, exact.log_sizes)
    telling = log_budgets <= log_scales + math.log2(budgets.CONCLUSIVE)
    return Reference(exact, np.exp2(log_budgets), telling, log_budgets <= log_floor + 1)


def _affordable(tree: Tree, is_wanted: Array, size: int) -> Array:
    """Return those of the wanted chains that the bound by cuts has time for, shortest first."""
    wanted = np.flatnonzero(is_wanted & (tree.lengths > 0) & (tree.lengths <= MAX_CUT_LENGTH))
    wanted = wanted[np.argsort(tree.lengths[wanted], kind="stable")]
    return np.asarray(wanted[np.cumsum(tree.lengths[wanted]) * size**2 <= MAX_CUT_WORK])
