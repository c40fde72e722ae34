"""One value against the oracle: its error, its budget and its status."""

import math
from dataclasses import dataclass, field

import numpy as np

from qnumcheck import budgets
from qnumcheck.circuits import Circuit
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.core.arguments import choice, optional_tolerance
from qnumcheck.core.measurement import Result, Status
from qnumcheck.exact import Exact
from qnumcheck.oracle import answers
from qnumcheck.targets import Target
from qnumcheck.verification import values
from qnumcheck.verification.likely_error import doubt
from qnumcheck.verification.norms import norm
from qnumcheck.verification.values import Array

# Six digits beyond double precision; more only where atol asks for them.
_DIGITS = 22
_INDEXED_BY_WIRES = ("state", "probabilities", "density_matrix")


@dataclass(frozen=True)
class Outcome(Result):
    """How one circuit went. An error that cannot be measured is infinite; ``problem`` says why."""

    circuit: Circuit
    status: Status
    error: float
    budget: float
    dtype: str
    problem: str | None = None
    value: Array | None = field(default=None, repr=False, compare=False)
    """What a failing simulator returned, in the oracle's shape and bit order."""
    doubt: str | None = None
    """Why an error within the budget is not put down to rounding."""

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    @property
    def limit(self) -> float:
        return self.budget

    def __str__(self) -> str:
        if self.problem:
            return self.problem
        if self.doubt:
            return (
                f"error {self.error:.2e} is within the worst-case budget {self.budget:.2e}, but "
                f"{self.doubt}. Look for a narrower dtype or an approximation on the way, or give "
                "atol if this error will do"
            )
        if self.status == "inconclusive":
            return (
                f"error {self.error:.2e} is within a budget of {self.budget:.2e}, which is too "
                f"wide to show anything: {self.dtype} promises little at this depth or for such "
                "angles. Give atol, or use a wider dtype"
            )
        if self.ok:
            return f"error {self.error:.2e} is {self.ratio:.1%} of the budget {self.budget:.2e}"
        return f"error {self.error:.2e} is {self.ratio:,.1f} times the budget {self.budget:.2e}"


@dataclass(frozen=True)
class Comparison:
    """What is compared with the oracle, and how."""

    quantity: Quantity
    target: Target
    atol: float | None
    up_to_phase: bool
    bit_order: str

    def __post_init__(self) -> None:
        choice("bit_order", self.bit_order, ("big", "little"))
        object.__setattr__(self, "atol", optional_tolerance("atol", self.atol))

    def budget(self, circuit: Circuit, dtype: str) -> float:
        if self.atol is not None:
            return self.atol
        return budgets.bound(circuit, self.quantity, dtype, self.target)

    def exact(self, circuit: Circuit) -> Exact:
        digits = max(_DIGITS, 6 - math.floor(math.log10(self.atol))) if self.atol else _DIGITS
        return answers.answer(circuit, self.quantity, digits)

    def judge(self, value: object, circuit: Circuit, dtype: str | None) -> Outcome:
        """Compare a value with the oracle. With no dtype, the value's own is taken."""
        try:
            array = values.numbers(value)
            dtype = dtype or values.inferred_dtype(array)
            exact = self.exact(circuit)
            shapes = [exact.shape]
            if self.quantity.name in _INDEXED_BY_WIRES:
                shapes.append((2,) * (math.prod(exact.shape).bit_length() - 1))
            array = values.finite(array, *shapes)
        except values.InvalidResultError as problem:
            return self.broken(circuit, dtype, str(problem))
        if self.bit_order == "little" or _is_qiskit_state(value):
            array = self.wires_reversed(array)
        error, budget = self.error(array, exact), self.budget(circuit, dtype)
        if not error <= budget:
            return Outcome(circuit, "failed", error, budget, dtype, value=array)
        if self.atol is None and (
            reason := doubt(error, circuit, self.quantity, dtype, self.target, array)
        ):
            return Outcome(circuit, "inconclusive", error, budget, dtype, value=array, doubt=reason)
        widest = budgets.CONCLUSIVE * budgets.full_scale(circuit, self.quantity)
        status: Status = "inconclusive" if self.atol is None and budget > widest else "passed"
        return Outcome(circuit, status, error, budget, dtype)

    def broken(self, circuit: Circuit, dtype: str | None, problem: str) -> Outcome:
        dtype = dtype or "complex64"
        return Outcome(circuit, "failed", math.inf, self.budget(circuit, dtype), dtype, problem)

    def difference(self, array: Array, exact: Exact) -> Array:
        is_state = self.quantity.name == "state"
        return values.difference(array, exact, up_to_phase=self.up_to_phase and is_state)

    def error(self, array: Array, exact: Exact) -> float:
        with np.errstate(all="ignore"):
            return norm(self.difference(array, exact), self.quantity.name)

    def wires_reversed(self, array: Array) -> Array:
        """Reverse the bits of each index that goes by wires."""
        if self.quantity.name not in _INDEXED_BY_WIRES:
            return array
        order = np.arange(len(array)).reshape([2] * (len(array).bit_length() - 1)).T.ravel()
        return array[np.ix_(*[order] * array.ndim)]


def _is_qiskit_state(value: object) -> bool:
    return any(
        base.__module__.startswith("qiskit.") and base.__name__ in ("Statevector", "DensityMatrix")
        for base in type(value).__mro__
    )
