"""Vectors against the chains' oracle: their errors, and the verdict on them.

With c, u and L as in ``budget``, a budget shows something if it is at most a tenth of the exact
result's norm, or of ‖v‖ where a projector makes the result exactly zero. The bound covers the worst
order of products, so for non-normal gates it can be wider than that while the actual error is
small. Such a chain passes if its relative error is at most 8·c·u·(L + 1), and at most a tenth; that
is then reported as its budget.

The check is inconclusive if some chain meets neither condition, and always if c·u·(L + 1) is itself
above a tenth. A result below the floor passes where the code's result is that small too, but a set
in which every result is so small is inconclusive. Where the bound by cuts is wide, terms of higher
order may exceed it, so only an error past the other two bounds is called a failure.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from qnumcheck.chains.tree import ProductTree
from qnumcheck.core.measurement import Result, Status
from qnumcheck.verification.chains import oracle
from qnumcheck.verification.chains.budget import Reference
from qnumcheck.verification.chains.oracle import Answers
from qnumcheck.verification.values import Array


@dataclass(frozen=True, eq=False)
class ChainsOutcome(Result):
    """The error and the budget of every chain, and the index of the one that came closest."""

    errors: Array = field(repr=False)
    budgets: Array = field(repr=False)
    worst: int
    dtype: str
    status: Status = "passed"

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    @property
    def limit(self) -> float:
        return self.budget

    @property
    def error(self) -> float:
        return float(self.errors[self.worst])

    @property
    def budget(self) -> float:
        return float(self.budgets[self.worst])

    def __str__(self) -> str:
        return f"chain {self.worst}: error {self.error:.2e}, budget {self.budget:.2e}"


def errors_of(values: Array, exact: Answers) -> Array:
    errors = np.exp2(oracle.log_norms(values - exact.rounded - exact.rest))
    return np.where(np.isnan(errors), math.inf, errors)


def judged(
    values: Array, truth: Reference, tree: ProductTree, dtype: str
) -> tuple[ChainsOutcome, str]:
    """Return the outcome and, unless it is a pass, the reason."""
    errors = errors_of(values, truth.exact)
    status, index, reason = _verdict(errors, truth, tree)
    limits = truth.pass_limits if status == "passed" else truth.budgets
    return ChainsOutcome(errors, limits, index, dtype, status), reason


def _verdict(errors: Array, truth: Reference, tree: ProductTree) -> tuple[Status, int, str]:
    """Return the status, the chain that shows it best, and the reason."""

    def shortest(chosen: Array) -> int:
        return int(np.flatnonzero(chosen)[tree.lengths[chosen].argmin()])

    def share(chosen: Array) -> str:
        return f"{chosen.sum():,} of {len(chosen):,} chains"

    if (over := ~(np.isfinite(errors) & (errors <= truth.budgets))).any():
        return "failed", shortest(over), f"the error is over budget on {share(over)}; the shortest:"
    if (wide := errors > truth.pass_limits).any():
        reason = (
            f"the budget is too wide to show anything on {share(wide)}, being over a tenth of the "
            "result. Use a wider dtype or shorter chains, or give atol. The shortest:"
        )
        return "inconclusive", shortest(wide), reason
    if not truth.representable[tree.lengths >= min(tree.lengths.max(), 1)].any():
        reason = "every exact result is zero, or too small for the dtype, which shows nothing"
        return "inconclusive", 0, reason
    return "passed", int(np.nan_to_num(errors / truth.pass_limits).argmax()), ""
