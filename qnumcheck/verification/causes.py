"""The likely cause of a failure of circuits or of chains, where it can be told.

A cause is named only if it accounts for every witness: all the chains; or the shrunk failure, the
failure that it came from and, for generated circuits, a typical one. On one small circuit, many
faults look alike, so a fit that could be chance names nothing.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.limits import NARROW_QUBITS
from qnumcheck.circuits.numpy_simulation import applied
from qnumcheck.circuits.repeat import tally
from qnumcheck.core.errors import LimitError
from qnumcheck.core.formats import BFLOAT16, FLOAT32, FLOAT64, TF32
from qnumcheck.core.frames import place
from qnumcheck.core.hazards import HAZARDS, Cause
from qnumcheck.core.measurement import ratio
from qnumcheck.core.wording import printable
from qnumcheck.dtypes import rounded
from qnumcheck.emulation import ReducedProduct
from qnumcheck.targets import Target
from qnumcheck.verification.comparison import Comparison, Outcome
from qnumcheck.verification.mistakes import MISTAKES, NOT_UNITARY, Mistake, is_small
from qnumcheck.verification.values import Array

# The significant bits that each arithmetic keeps of an operand.
_ARITHMETICS = {
    "bfloat16": BFLOAT16.bits,
    "TF32 (or float16)": TF32.bits,
    "three bfloat16 passes": 2 * BFLOAT16.bits,
}
# Their errors are 8 times apart or more, so a factor of 3 tells them apart.
_SAME_SIZE = 3
# A random error in a few amplitudes changes the norm by more than this share of itself.
_LEAST_DRIFT = 1 / 30
# No rounding of a short circuit errs by this much.
_GROSS = 0.3
# Honest complex64 uses more of its budget than this on all but exact circuits.
_LEAST_SHARE = 1e-5


def of_circuits(
    witnesses: Sequence[Outcome],
    comparison: Comparison,
    products: Sequence[ReducedProduct] = (),
    *,
    inferred: bool = False,
    passed: Sequence[Outcome] = (),
) -> tuple[Cause, ...]:
    """Explain the first witness, which failed; the last is the most typical circuit.

    ``products`` ran below float32 in the first. ``inferred`` says that no dtype was named.
    """
    if witnesses[0].value is None:
        return ()
    try:
        return tuple(
            _mistakes(MISTAKES, witnesses, comparison)
            or _single_in_double(witnesses[0].dtype, _single_share(witnesses, comparison), inferred)
            or _emulated_products(witnesses[-1], comparison, products)
            or _mistakes([NOT_UNITARY], witnesses, comparison)
            or _coarse_arithmetic(witnesses, comparison, passed)
        )
    except LimitError:  # A guess at a wide circuit may have no cheap answer.
        return ()


def of_chains(dtype: str, loss: float, cost: float, *, inferred: bool) -> list[Cause]:
    """Explain a relative error of ``loss`` for each gate, where ``cost`` × u is allowed."""
    share = loss / (cost * FLOAT32.roundoff)
    if share > 1 and loss <= BFLOAT16.eps:
        return [_sized_like("bfloat16 or TF32")]
    return _single_in_double(dtype, share, inferred, flag="")


def cause_lines(causes: Iterable[Cause]) -> list[str]:
    return [f"likely cause: {printable(each.cause)}\ncure: {each.cure}" for each in causes]


def _sized_like(arithmetic: str) -> Cause:
    seen = f"the error is of the size that {arithmetic} gives, as in a TPU's or GPU's products"
    return HAZARDS["matmul-precision-default"].cause(seen)


def _mistakes(
    mistakes: Iterable[Mistake], witnesses: Sequence[Outcome], comparison: Comparison
) -> list[Cause]:
    # A circuit that passed is evidence too: the mistake must leave its answer as it is.
    evidence = [
        replace(each, value=np.asarray(comparison.exact(each.circuit))) if each.ok else each
        for each in witnesses
        if (each.ok and each.circuit.qubits <= NARROW_QUBITS) or each.value is not None
    ]
    noun = comparison.quantity.name.replace("_", " ")
    fitting = [mistake for mistake in mistakes if mistake.explains(evidence, comparison)]
    # Of two that fit, one does so by chance, and there is no telling which.
    if len(fitting) != 1:
        return []
    return [Cause(f"the {noun} matches {each.when}", each.cure, each.hazard) for each in fitting]


def _single_share(witnesses: Sequence[Outcome], comparison: Comparison) -> float:
    single, is_scaled = replace(comparison, atol=None), comparison.quantity.name == "amplitudes"
    # Both budgets are relative to the same size, which for some amplitudes is far from 1.
    return max(
        ratio(each.error, single.budget(each.circuit, "complex64"))
        * (ratio(comparison.budget(each.circuit, each.dtype), each.budget) if is_scaled else 1)
        for each in witnesses
    )


def _single_in_double(
    dtype: str, share: float, inferred: bool, flag: str = " (--dtype complex64)"
) -> list[Cause]:
    """``share`` is the error as a fraction of what complex64 would allow."""
    if dtype != "complex128" or not _LEAST_SHARE < share <= 1:
        return []
    hazard = HAZARDS["single-in-double"]
    hint = f' If single precision is meant, pass dtype="complex64"{flag}.' * inferred
    return [Cause("the error is of single-precision size", hazard.cure + hint, hazard.name)]


def _emulated_products(
    typical: Outcome, comparison: Comparison, products: Sequence[ReducedProduct]
) -> list[Cause]:
    if not products or (typical.error > _GROSS and not _coarse_arithmetic([typical], comparison)):
        return []
    return [HAZARDS["matmul-precision-default"].cause(product_places(comparison.target, products))]


def product_places(target: Target, products: Sequence[ReducedProduct]) -> str:
    places = list(dict.fromkeys(place(p.file, p.line) for p in products if p.file))
    where = f" (at {', '.join(places[:3])})" if places else ""
    what = f"{products[0].dtype} matrix products in {products[0].arithmetic}"
    return f"{target} computes {what}{where}"


def _coarse_arithmetic(
    witnesses: Sequence[Outcome], comparison: Comparison, passed: Sequence[Outcome] = ()
) -> list[Cause]:
    """Find the arithmetic whose rounding of the gates, or of both operands, errs as much.

    It is ruled out by a circuit that ``passed`` with far less error than it would give.
    """
    typical = witnesses[-1]
    failures = [each for each in witnesses if each.value is not None and is_small(each.circuit)]
    if typical not in failures or comparison.quantity.name != "state":
        return []
    # Rounded entries are not unitary. A wrong angle errs as much, but keeps the norm.
    with np.errstate(over="ignore"):
        drifts = [abs(np.linalg.norm(np.asarray(each.value)) - 1) / each.error for each in failures]
    if max(drifts) < _LEAST_DRIFT:
        return []

    def errors(outcome: Outcome, bits: int) -> list[float]:
        states = (_rounded_state(outcome.circuit, bits, kept) for kept in (bits, FLOAT64.bits))
        exact = comparison.exact(outcome.circuit)
        return [comparison.error(state, exact) for state in states]

    factors = [
        (max(error / typical.error, typical.error / error), name)
        for name, bits in _ARITHMETICS.items()
        if all(e.error <= _SAME_SIZE * (max(errors(e, bits)) + 2.0**-bits) for e in failures)
        and all(
            e.error >= min(errors(e, bits)) / _SAME_SIZE**2 for e in passed if is_small(e.circuit)
        )
        for error in errors(typical, bits)
        if error
    ]
    factor, name = min(factors, default=(math.inf, ""))
    return [_sized_like(name)] if factor <= _SAME_SIZE else []


def _rounded_state(circuit: Circuit, gate_bits: int, state_bits: int) -> Array:
    state = np.zeros(1 << circuit.qubits, np.complex128)
    state[0] = 1
    matrices = {gate: rounded(gate.matrix(), gate_bits) for gate in tally(circuit.operations)}
    for gate in circuit.gates():
        state = applied(matrices[gate], gate.wires, rounded(state, state_bits))
    return state
