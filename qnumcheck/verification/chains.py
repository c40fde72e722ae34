"""``assert_chains_match``: is this chain code as accurate as its dtype promises?"""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jax.errors import TracerArrayConversionError
from numpy.typing import ArrayLike, DTypeLike

from qnumcheck import budgets
from qnumcheck.chains import oracle
from qnumcheck.chains.budget import Reference, fixed_reference, reference
from qnumcheck.chains.interning import Chain, listed
from qnumcheck.chains.operands import Gates, as_array, operands
from qnumcheck.chains.oracle import Answers, Array
from qnumcheck.chains.tree import ProductTree, tree_of
from qnumcheck.circuits import Repeat
from qnumcheck.core.arguments import optional_tolerance, scalar
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.core.formats import DTYPES
from qnumcheck.core.hazards import Cause
from qnumcheck.core.measurement import Result, Status
from qnumcheck.core.wording import device_label
from qnumcheck.dtypes import complex_dtype, in_force
from qnumcheck.targets import is_being_emulated, resolve_target
from qnumcheck.verification import causes
from qnumcheck.verification.values import InvalidResultError, inferred_dtype, numbers

_BITS_FOR_HINTS = 140
_LABELS_SHOWN = 12
_TRACED = "call assert_chains_match outside jit, grad and vmap"
_REVERSED = Cause(
    "the result matches the chains in reversed order",
    "A chain's first label acts first, but multi_dot([*gates, v]) applies the last gate first.",
)
_TRANSPOSED = Cause(
    "the result matches the chains with each gate transposed", "Write gate @ v, not v @ gate."
)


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


def assert_chains_match(
    vectors: object,
    chains: Iterable[Any],
    gates: Gates,
    v: ArrayLike,
    *,
    dtype: DTypeLike | None = None,
    target: str | None = None,
    atol: float | None = None,
) -> ChainsOutcome:
    """Raise ``AssertionError`` unless each vector is within a budget narrow enough to tell."""
    __tracebackhide__ = True
    atol = optional_tolerance("atol", atol)
    chains = listed(chains)
    if not chains:
        raise UsageError("there are no chains, so there is nothing to check")
    tree = tree_of(chains)
    given = operands(tree.labels, gates, as_array(v, "the vector"))
    stacks = [np.empty((0, given.size, given.size)), *given.stacks]
    matrices = np.concatenate([_in_double(stack, "a gate") for stack in stacks])
    vector = _in_double(given.vector, "the vector")
    values, problem = _result(vectors, (len(chains), given.size))

    asked = in_force(dtype)
    if asked and DTYPES[asked].is_half and atol is None:
        raise UsageError(
            f"chains have a budget in single and double precision; for {asked}, give atol"
        )
    # Two single-precision gates multiply in single precision, whatever the result is cast to.
    name = complex_dtype(asked) if asked else inferred_dtype(values, *given.stacks)
    device = resolve_target(target)
    emulated = is_being_emulated(device)
    if problem is None:
        budgets.check_dtype(name, device)

    with np.errstate(all="ignore"):
        if atol is None:
            truth = reference(chains, tree, matrices, vector, name, device)
        else:
            truth = fixed_reference(tree, matrices, vector, atol)
        values = values.astype(np.complex128)
        errors = _errors(values, truth.exact)
        status, index, summary = _verdict(errors, truth, tree)
        outcome = ChainsOutcome(
            errors, truth.pass_limits if status == "passed" else truth.budgets, index, name, status
        )
        subject = f"{len(chains):,} chains of up to {tree.lengths.max():,} gates"
        outcome.announce("assert_chains_match", subject, status, name, device.name, emulated)
        if status == "passed":
            return outcome

        lines = [f"{status}: {problem or summary}"]
        if problem is None:
            lines += [
                f"{outcome}, length {tree.lengths[index]:,}: {_shown(chains[index])}",
                f"  got   {np.array2string(np.real_if_close(values[index]), threshold=8)}",
                f"  exact {np.array2string(truth.exact.rounded[index], threshold=8)}",
                f"in {name}{', inferred' * (asked is None)}, on {device_label(device, emulated)}",
            ]
        if problem is None and not np.isfinite(values[index]).all():
            lines.append("The result holds NaN or infinity.")
        elif problem is None and status == "failed":
            with suppress(LimitError):
                lines += causes.cause_lines(
                    _mistakes(values, outcome, truth, tree, matrices, vector)
                    or causes.of_chains(
                        name,
                        _loss_per_gate(outcome, truth, tree),
                        budgets.product_cost(given.size, device),
                        inferred=asked is None,
                    )
                )
    raise AssertionError("\n".join(lines))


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


def _mistakes(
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
        if (_errors(values, other) <= np.fmin(allowed, outcome.budgets + sizes / 1000)).all():
            return [mistake]
    return []


def _loss_per_gate(outcome: ChainsOutcome, truth: Reference, tree: ProductTree) -> float:
    """Return the largest relative error for each gate, among the chains that failed."""
    losses = outcome.errors / np.exp2(truth.exact.log_sizes) / (tree.lengths + 1)
    return float(losses[outcome.errors > outcome.budgets].max(initial=0))


def _errors(values: Array, exact: Answers) -> Array:
    errors = np.exp2(oracle.log_norms(values - exact.rounded - exact.rest))
    return np.where(np.isnan(errors), math.inf, errors)


def _result(vectors: object, shape: tuple[int, int]) -> tuple[Array, str | None]:
    """Return the result as an array; failing that, NaN and what is wrong with it."""
    try:
        return numbers(vectors, shape), None
    except InvalidResultError as problem:
        if isinstance(problem.__cause__, TracerArrayConversionError):
            raise UsageError(_TRACED) from None
        return np.full(shape, math.nan), str(problem)


def _in_double(given: Any, name: str) -> Array:
    try:
        array = np.asarray(given, np.complex128 if np.iscomplexobj(given) else np.float64)
    except TracerArrayConversionError:
        raise UsageError(_TRACED) from None
    if not np.isfinite(array).all():
        raise UsageError(f"{name} holds NaN or infinity, so there is no exact answer")
    return array


def _shown(chain: Chain) -> str:
    """Repeats are not spelled out, since their text can be as long as their expansion."""
    items = [
        f"Repeat([…], {item.times})" if isinstance(item, Repeat) else repr(scalar(item))
        for item in chain[:_LABELS_SHOWN]
    ]
    return f"[{', '.join(items + ['…'] * (len(chain) > _LABELS_SHOWN))}]"
