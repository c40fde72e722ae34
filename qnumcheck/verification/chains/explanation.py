"""What a user is told of chains that did not pass: the worst of them, and the likely cause."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from qnumcheck import budgets
from qnumcheck.circuits import Repeat
from qnumcheck.core.arguments import scalar
from qnumcheck.core.errors import LimitError
from qnumcheck.core.hazards import Cause
from qnumcheck.targets import Target
from qnumcheck.verification import causes
from qnumcheck.verification.chains import oracle
from qnumcheck.verification.chains.budget import Reference
from qnumcheck.verification.chains.comparison import ChainsOutcome, errors_of
from qnumcheck.verification.chains.inputs import ChainInputs
from qnumcheck.verification.values import Array

_BITS_FOR_HINTS = 140
_LABELS_SHOWN = 12
_REVERSED = Cause(
    "the result matches the chains in reversed order",
    "A chain's first label acts first, but multi_dot([*gates, v]) applies the last gate first.",
)
_TRANSPOSED = Cause(
    "the result matches the chains with each gate transposed", "Write gate @ v, not v @ gate."
)


def worst_chain(
    values: Array, outcome: ChainsOutcome, truth: Reference, given: ChainInputs
) -> list[str]:
    index = outcome.worst
    chain = given.chains[index]
    # Repeats are not spelled out, since their text can be as long as their expansion.
    items = [
        f"Repeat([…], {item.times})" if isinstance(item, Repeat) else repr(scalar(item))
        for item in chain[:_LABELS_SHOWN]
    ]
    items += ["…"] * (len(chain) > _LABELS_SHOWN)
    return [
        f"{outcome}, length {given.tree.lengths[index]:,}: [{', '.join(items)}]",
        f"  got   {np.array2string(np.real_if_close(values[index]), threshold=8)}",
        f"  exact {np.array2string(truth.exact.rounded[index], threshold=8)}",
    ]


def likely_cause(
    values: Array,
    outcome: ChainsOutcome,
    truth: Reference,
    given: ChainInputs,
    target: Target,
    *,
    inferred: bool,
) -> list[str]:
    if not np.isfinite(values[outcome.worst]).all():
        return ["The result holds NaN or infinity."]
    if outcome.status != "failed":
        return []
    with suppress(LimitError):
        if mistake := _usual_mistake(values, outcome, truth, given):
            return causes.cause_lines([mistake])
    losses = outcome.errors / np.exp2(truth.exact.log_sizes) / (given.tree.lengths + 1)
    loss = losses[outcome.errors > outcome.budgets].max(initial=0)
    cost = budgets.product_cost(len(given.vector), target)
    return causes.cause_lines(causes.of_chains(outcome.dtype, loss, cost, inferred=inferred))


def _usual_mistake(
    values: Array, outcome: ChainsOutcome, truth: Reference, given: ChainInputs
) -> Cause | None:
    """Name the mistake that explains the whole result, if one does."""
    tree, gates, vector = given.tree, given.gates, given.vector
    backwards = replace(tree, pairs=tree.pairs[:, ::-1])
    mistakes = ((backwards, gates, _REVERSED), (tree, gates.swapaxes(1, 2), _TRANSPOSED))
    for other_tree, other_gates, mistake in mistakes:
        other = oracle.answers(other_tree, other_gates, vector, _BITS_FOR_HINTS)
        sizes = np.exp2(other.log_sizes)
        # The budgets belong to the right results, which may be much smaller than these.
        allowed = outcome.budgets * np.fmax(sizes / np.exp2(truth.exact.log_sizes), 1)
        if (errors_of(values, other) <= np.fmin(allowed, outcome.budgets + sizes / 1000)).all():
            return mistake
    return None
