"""``assert_chains_match``: is this chain code as accurate as its dtype promises?"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from qnumcheck import budgets
from qnumcheck.chains.operands import Gates
from qnumcheck.core.arguments import optional_tolerance
from qnumcheck.core.errors import UsageError
from qnumcheck.core.formats import DTYPES
from qnumcheck.core.wording import device_label
from qnumcheck.dtypes import complex_dtype, in_force
from qnumcheck.targets import Target, is_being_emulated, resolve_target
from qnumcheck.verification.chains.budget import fixed_reference, reference
from qnumcheck.verification.chains.comparison import ChainsOutcome, judged
from qnumcheck.verification.chains.explanation import likely_cause, worst_chain
from qnumcheck.verification.chains.inputs import checked_inputs, checked_result
from qnumcheck.verification.values import inferred_dtype


def assert_chains_match(
    vectors: object,
    chains: Iterable[Any],
    gates: Gates,
    v: ArrayLike,
    *,
    dtype: DTypeLike | None = None,
    target: str | Target | None = None,
    atol: float | None = None,
) -> ChainsOutcome:
    """Raise ``AssertionError`` unless each vector is within a budget narrow enough to tell."""
    __tracebackhide__ = True
    atol = optional_tolerance("atol", atol)
    given = checked_inputs(chains, gates, v)
    values, problem = checked_result(vectors, (len(given.chains), len(given.vector)))

    asked = in_force(dtype)
    if asked and DTYPES[asked].is_half and atol is None:
        raise UsageError(
            f"chains have a budget in single and double precision; for {asked}, give atol"
        )
    # Two single-precision gates multiply in single precision, whatever the result is cast to.
    name = complex_dtype(asked) if asked else inferred_dtype(values, *given.as_given)
    device = resolve_target(target)
    emulated = is_being_emulated(device)
    if problem is None:
        budgets.check_dtype(name, device)

    with np.errstate(all="ignore"):
        truth = reference(given, name, device) if atol is None else fixed_reference(given, atol)
        values = values.astype(np.complex128)
        outcome, summary = judged(values, truth, given.tree, name)
        subject = f"{len(given.chains):,} chains of up to {given.tree.lengths.max():,} gates"
        outcome.announce(
            "assert_chains_match", subject, outcome.status, name, device.name, emulated
        )
        if outcome.ok:
            return outcome
        if problem:
            raise AssertionError(f"{outcome.status}: {problem}")
        lines = [
            f"{outcome.status}: {summary}",
            *worst_chain(values, outcome, truth, given),
            f"in {name}{', inferred' * (asked is None)}, on {device_label(device, emulated)}",
            *likely_cause(values, outcome, truth, given, device, inferred=asked is None),
        ]
    raise AssertionError("\n".join(lines))
