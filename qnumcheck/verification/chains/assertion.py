"""``assert_chains_match``: is this chain code as accurate as its dtype promises?"""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from jax.errors import TracerArrayConversionError
from numpy.typing import ArrayLike, DTypeLike

from qnumcheck import budgets
from qnumcheck.chains.interning import Chain, listed
from qnumcheck.chains.operands import Gates, as_array, operands
from qnumcheck.chains.tree import tree_of
from qnumcheck.circuits import Repeat
from qnumcheck.core.arguments import optional_tolerance, scalar
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.core.formats import DTYPES
from qnumcheck.core.wording import device_label
from qnumcheck.dtypes import complex_dtype, in_force
from qnumcheck.targets import is_being_emulated, resolve_target
from qnumcheck.verification import causes
from qnumcheck.verification.chains.budget import fixed_reference, reference
from qnumcheck.verification.chains.comparison import ChainsOutcome, errors_of, verdict
from qnumcheck.verification.chains.mistakes import loss_per_gate, usual_mistake
from qnumcheck.verification.chains.oracle import Array
from qnumcheck.verification.values import InvalidResultError, inferred_dtype, numbers

_LABELS_SHOWN = 12
_TRACED = "call assert_chains_match outside jit, grad and vmap"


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
        errors = errors_of(values, truth.exact)
        status, index, summary = verdict(errors, truth, tree)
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
                    usual_mistake(values, outcome, truth, tree, matrices, vector)
                    or causes.of_chains(
                        name,
                        loss_per_gate(outcome, truth, tree),
                        budgets.product_cost(given.size, device),
                        inferred=asked is None,
                    )
                )
    raise AssertionError("\n".join(lines))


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
