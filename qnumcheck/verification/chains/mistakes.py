"""What a wrong result shows of its cause: a usual mistake, or the size of its loss."""

from dataclasses import replace

import numpy as np

from qnumcheck.chains.tree import ProductTree
from qnumcheck.core.hazards import Cause
from qnumcheck.verification.chains import oracle
from qnumcheck.verification.chains.budget import Reference
from qnumcheck.verification.chains.comparison import ChainsOutcome, errors_of
from qnumcheck.verification.chains.oracle import Array

_BITS_FOR_HINTS = 140
_REVERSED = Cause(
    "the result matches the chains in reversed order",
    "A chain's first label acts first, but multi_dot([*gates, v]) applies the last gate first.",
)
_TRANSPOSED = Cause(
    "the result matches the chains with each gate transposed", "Write gate @ v, not v @ gate."
)


def usual_mistake(
    values: Array,
    outcome: ChainsOutcome,
    truth: Reference,
    tree: ProductTree,
    gates: Array,
    vector: Array,
) -> list[Cause]:
    """Name the usual mistake that explains the whole result, if one does."""
    backwards = replace(tree, pairs=tree.pairs[:, ::-1])
    mistakes = ((backwards, gates, _REVERSED), (tree, gates.swapaxes(1, 2), _TRANSPOSED))
    for other_tree, other_gates, mistake in mistakes:
        other = oracle.answers(other_tree, other_gates, vector, _BITS_FOR_HINTS)
        sizes = np.exp2(other.log_sizes)
        # The budgets belong to the right results, which may be much smaller than these.
        allowed = outcome.budgets * np.fmax(sizes / np.exp2(truth.exact.log_sizes), 1)
        if (errors_of(values, other) <= np.fmin(allowed, outcome.budgets + sizes / 1000)).all():
            return [mistake]
    return []


def loss_per_gate(outcome: ChainsOutcome, truth: Reference, tree: ProductTree) -> float:
    """Return the largest relative error for each gate, among the chains that failed."""
    losses = outcome.errors / np.exp2(truth.exact.log_sizes) / (tree.lengths + 1)
    return float(losses[outcome.errors > outcome.budgets].max(initial=0))
