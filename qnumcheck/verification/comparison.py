"""One value against the oracle: its error, its budget and its status."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from qnumcheck import budgets
from qnumcheck.circuits import Circuit
from qnumcheck.circuits.limits import NARROW_QUBITS
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.core.arguments import choice, limit, optional_tolerance
from qnumcheck.core.formats import DTYPES
from qnumcheck.core.loading import is_instance
from qnumcheck.core.measurement import Result, Status
from qnumcheck.exact import Exact
from qnumcheck.oracle import answers
from qnumcheck.oracle.amplitude_sizes import AmplitudeSizes, default_indices
from qnumcheck.oracle.factored_state import FactoredState
from qnumcheck.oracle.groups import FEW_WIRES
from qnumcheck.simulators.spec import BIT_ORDERS
from qnumcheck.targets import Target, get_target
from qnumcheck.verification import values
from qnumcheck.verification.blockwise import MAX_BLOCKWISE_QUBITS, Blockwise
from qnumcheck.verification.likely_error import doubt
from qnumcheck.verification.norms import norm
from qnumcheck.verification.shards import is_sharded, on_this_host, shards_of
from qnumcheck.verification.values import Array

# Six digits beyond double precision; more only where atol asks for them.
_DIGITS = 22
# A reference in complex128 will do if its own budget is this many times finer than the result's.
_FINER = 1000
_DOUBLE_DIGITS = 16
# That reference multiplies by matrices of 32 rows, which may err 33 times as much as one gate.
_FUSED = 33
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
    note: str | None = None
    """What else is known of a result that did not pass."""

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    @property
    def limit(self) -> float:
        return self.budget

    def with_note(self, note: str) -> "Outcome":
        return replace(self, note=f"{self.note}. {note}" if self.note else note)

    def __str__(self) -> str:
        return f"{self._summary()}. {self.note}" if self.note else self._summary()

    def _summary(self) -> str:
        if self.problem:
            return self.problem
        if self.doubt:
            return (
                f"error {self.error:.2e} is within the worst-case budget {self.budget:.2e}, but "
                f"{self.doubt}. Look for a narrower dtype or an approximation on the way, or give "
                "atol if this error will do"
            )
        if self.status == "inconclusive" and not self.note:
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
        choice("bit_order", self.bit_order, BIT_ORDERS)
        object.__setattr__(self, "atol", optional_tolerance("atol", self.atol))

    def check(self, circuit: Circuit, max_work: float, dtype: str | None) -> None:
        """Refuse, before the simulator runs, what the oracle cannot answer."""
        self.quantity.check(circuit)
        in_double = self._may_use_double(circuit, dtype or "complex64")
        if not (self._covers_every_outcome(circuit) and circuit.qubits > NARROW_QUBITS):
            answers.check(circuit, self.quantity, max_work, in_double)
            return
        answers.check_outcomes(circuit.qubits, MAX_BLOCKWISE_QUBITS)
        FactoredState(circuit, in_double).check(limit("max_work", max_work))

    def asked(self, circuit: Circuit) -> Quantity:
        """Return the quantity with its indices, which count as the simulator's bit order does."""
        if self.quantity.name != "amplitudes" or self.quantity.given_indices:
            return self.quantity
        return Quantity("amplitudes", indices=self._reordered(default_indices(circuit), circuit))

    def budget(self, circuit: Circuit, dtype: str) -> float:
        if self.atol is not None:
            return self.atol
        return budgets.bound(circuit, self.quantity, dtype, self.target)

    def exact(self, circuit: Circuit, dtype: str = "complex128") -> Exact:
        """Return the answer, with enough digits to judge a result in ``dtype``."""
        digits = max(_DIGITS, 6 - math.floor(math.log10(self.atol))) if self.atol else _DIGITS
        quantity = self.asked(circuit)
        if quantity.name == "amplitudes":
            quantity = Quantity(quantity.name, indices=self._reordered(quantity.indices(), circuit))
        if in_double := self._may_use_double(circuit, dtype):
            digits = _DOUBLE_DIGITS
        return answers.answer(circuit, quantity, digits, in_double=in_double)

    def judge(self, value: object, circuit: Circuit, dtype: str | None) -> Outcome:
        """Compare a value with the oracle. With no dtype, the value's own is taken."""
        is_qiskits = is_instance(value, "qiskit.quantum_info", "Statevector", "DensityMatrix")
        is_little = self.bit_order == "little" or is_qiskits
        is_large = is_sharded(value) or circuit.qubits > NARROW_QUBITS
        try:
            if is_large and self._covers_every_outcome(circuit):
                numbers = value if is_sharded(value) else values.numbers(value)
                dtype = dtype or values.inferred_dtype(numbers)
                return self._judge_blockwise(numbers, circuit, dtype, is_little)
            array = values.numbers(on_this_host(value))
            dtype = dtype or values.inferred_dtype(array)
            exact = self.exact(circuit, dtype)
            shapes = [exact.shape]
            if self.quantity.name in _INDEXED_BY_WIRES:
                shapes.append((2,) * (math.prod(exact.shape).bit_length() - 1))
            array = values.finite(array, *shapes)
        except values.InvalidResultError as problem:
            return self.broken(circuit, dtype, str(problem))
        if is_little:
            array = self.wires_reversed(array)
        error = self.error(array, exact)
        if self.quantity.name == "amplitudes" and self.atol is None:
            return self._judge_amplitudes(error, circuit, dtype, array, exact)
        return self._outcome(error, circuit, dtype, array)

    def broken(self, circuit: Circuit, dtype: str | None, problem: str) -> Outcome:
        dtype = dtype or "complex64"
        return Outcome(circuit, "failed", math.inf, self.budget(circuit, dtype), dtype, problem)

    def difference(self, array: Array, exact: Exact) -> Array:
        has_phase = self.quantity.name in ("state", "amplitudes")
        return values.difference(array, exact, up_to_phase=self.up_to_phase and has_phase)

    def error(self, array: Array, exact: Exact) -> float:
        with np.errstate(all="ignore"):
            return norm(self.difference(array, exact), self.quantity.name)

    def wires_reversed(self, array: Array) -> Array:
        """Reverse the bits of each index that goes by wires."""
        if self.quantity.name not in _INDEXED_BY_WIRES:
            return array
        order = np.arange(len(array)).reshape([2] * (len(array).bit_length() - 1)).T.ravel()
        return array[np.ix_(*[order] * array.ndim)]

    def _outcome(
        self,
        error: float,
        circuit: Circuit,
        dtype: str,
        array: Array | None,
        *,
        scale: float = 1.0,
        reference_error: float = 0.0,
    ) -> Outcome:
        """``scale`` is the size of a right answer, if that is not about 1."""
        budget = self.budget(circuit, dtype)
        if self.atol is None and self._may_use_double(circuit, dtype):
            budget += self._double_error(circuit)
        is_too_wide = budget > budgets.CONCLUSIVE * budgets.full_scale(circuit, self.quantity)
        budget = budget * scale + reference_error
        if not error <= budget:
            return Outcome(circuit, "failed", error, budget, dtype, value=array)
        if self.atol is not None:
            return Outcome(circuit, "passed", error, budget, dtype)
        relative = error and error / scale
        if reason := doubt(relative, circuit, self.quantity, dtype, self.target, array):
            return Outcome(circuit, "inconclusive", error, budget, dtype, value=array, doubt=reason)
        return Outcome(circuit, "inconclusive" if is_too_wide else "passed", error, budget, dtype)

    def _judge_amplitudes(
        self, error: float, circuit: Circuit, dtype: str, array: Array, exact: Exact
    ) -> Outcome:
        sizes = AmplitudeSizes(circuit, exact)
        outcome = self._outcome(error, circuit, dtype, array, scale=sizes.scale)
        if outcome.ok and not sizes.underflows:
            return outcome
        lenient = self._outcome(error, circuit, dtype, array, scale=sizes.usual)
        smallest = math.sqrt(len(array)) * DTYPES[dtype].narrowest.tiny
        if error <= smallest and (sizes.underflows or outcome.status == "failed"):
            why = f"These amplitudes are too small for {dtype}: ask for an expectation instead"
        elif outcome.status != "failed":
            return lenient if lenient.ok else outcome
        elif lenient.status == "failed":
            return outcome
        else:
            why = (
                f"These amplitudes, of norm {sizes.own:.1e}, are so far below the state's usual "
                f"{sizes.usual:.1e} that rounding could explain it: ask for larger ones too, or "
                "give atol"
            )
        return replace(outcome, status="inconclusive", note=why)

    def _judge_blockwise(
        self, numbers: object, circuit: Circuit, dtype: str, is_little: bool
    ) -> Outcome:
        shards = shards_of(numbers, circuit.qubits)
        reference = FactoredState(circuit, self._may_use_double(circuit, dtype))
        is_state = self.quantity.name == "state"
        blockwise = Blockwise(circuit, reference, not is_state, is_little)
        error, where = blockwise.error(shards, self.up_to_phase)
        rounding = reference.rounding * (1 if is_state else 3)
        outcome = self._outcome(error, circuit, dtype, None, reference_error=rounding)
        if outcome.status != "failed":
            return outcome
        mirrored = replace(blockwise, is_little_endian=not is_little)
        if mirrored.error(shards, self.up_to_phase)[0] <= outcome.budget:
            where = "It matches with the wires reversed: see bit_order"
        elif is_state and blockwise.error(shards, up_to_phase=True)[0] <= outcome.budget:
            where = "It matches up to a global phase: see up_to_phase"
        return outcome.with_note(where)

    def _covers_every_outcome(self, circuit: Circuit) -> bool:
        is_all = self.quantity.wires(circuit) == tuple(range(circuit.qubits))
        return self.quantity.name in ("state", "probabilities") and is_all and not circuit.is_noisy

    def _double_error(self, circuit: Circuit) -> float:
        """Bound the error of the oracle's own run in complex128."""
        return _FUSED * budgets.bound(circuit, self.quantity, "complex128", get_target("cpu"))

    def _may_use_double(self, circuit: Circuit, dtype: str) -> bool:
        if circuit.qubits <= FEW_WIRES or (dtype == "complex128" and self.atol is None):
            return False
        return _FINER * self._double_error(circuit) <= self.budget(circuit, dtype)

    def _reordered(self, indices: Sequence[int], circuit: Circuit) -> Sequence[int]:
        if self.bit_order == "big":
            return indices
        return [int(f"{index:0{circuit.qubits}b}"[::-1], 2) for index in indices]
