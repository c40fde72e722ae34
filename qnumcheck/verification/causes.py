"""The likely cause of a failure, where it can be told.

A cause is named only if it accounts for every witness: the shrunk failure, the failure that it
came from and, for generated circuits, a typical one. On one small circuit, many faults look alike.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.modifiers import applied
from qnumcheck.circuits.repeat import tally
from qnumcheck.dtypes import rounded
from qnumcheck.emulation import ReducedProduct
from qnumcheck.verification.comparison import Comparison, Outcome
from qnumcheck.verification.mistakes import MISTAKES, NOT_UNITARY, Mistake, is_small

_HIGHEST = (
    'pass precision="highest" to each product, or call\n'
    '    jax.config.update("jax_default_matmul_precision", "highest")\n'
    "    (--precision highest tries that)"
)
# The significant bits that each arithmetic keeps of an operand.
_ARITHMETICS = {"bfloat16": 8, "TF32 (or float16)": 11, "three bfloat16 passes": 16}
_DOUBLE_BITS = 53
# Their errors are 8 times apart or more, so a factor of 3 tells them apart.
_SAME_SIZE = 3
# No rounding of a short circuit errs by this much.
_GROSS = 0.3
# Honest complex64 uses more of its budget than this on all but exact circuits.
_LEAST_SHARE = 1e-5


@dataclass(frozen=True)
class Cause:
    """What probably went wrong, and what to do about it."""

    cause: str
    cure: str


def likely_causes(
    witnesses: Sequence[Outcome],
    comparison: Comparison,
    products: Sequence[ReducedProduct] = (),
    *,
    inferred: bool = False,
) -> tuple[Cause, ...]:
    """Explain the first witness, which failed; the last is the most typical circuit.

    ``products`` ran below float32 in the first. ``inferred`` says that no dtype was named.
    """
    if witnesses[0].value is None:
        return ()
    return tuple(
        _mistakes(MISTAKES, witnesses, comparison)
        or _single_precision(witnesses, comparison, inferred)
        or _emulated_products(witnesses[-1], comparison, products)
        or _mistakes([NOT_UNITARY], witnesses, comparison)
        or _coarse_arithmetic(witnesses[-1], comparison)
    )


def _mistakes(
    mistakes: Iterable[Mistake], witnesses: Sequence[Outcome], comparison: Comparison
) -> list[Cause]:
    # A circuit that passed is evidence too: the mistake must leave its answer as it is.
    evidence = [
        replace(each, value=np.asarray(comparison.exact(each.circuit))) if each.ok else each
        for each in witnesses
        if each.ok or each.value is not None
    ]
    noun = comparison.quantity.name.replace("_", " ")
    return [
        Cause(f"the {noun} matches {mistake.when}", mistake.cure)
        for mistake in mistakes
        if all(mistake.explains(e, comparison) for e in evidence[: 1 if mistake.is_local else None])
    ]


def _single_precision(
    witnesses: Sequence[Outcome], comparison: Comparison, inferred: bool
) -> list[Cause]:
    if witnesses[0].dtype != "complex128":
        return []
    single = replace(comparison, atol=None)
    share = max(each.error / single.budget(each.circuit, "complex64") for each in witnesses)
    if not _LEAST_SHARE < share <= 1:
        return []
    hint = 'pass dtype="complex64" (--dtype complex64) if single precision is meant; else '
    cure = f"{hint * inferred}look for a complex64 or float32 step, or for JAX without x64"
    return [Cause("the error is of single-precision size", cure)]


def _emulated_products(
    typical: Outcome, comparison: Comparison, products: Sequence[ReducedProduct]
) -> list[Cause]:
    if not products or (typical.error > _GROSS and not _coarse_arithmetic(typical, comparison)):
        return []
    places = list(dict.fromkeys(f"{p.file}:{p.line}" for p in products if p.file))
    where = f" (at {', '.join(places[:3])})" if places else ""
    what = f"{products[0].dtype} matrix products in {products[0].arithmetic}"
    return [Cause(f"{comparison.target} computes {what}{where}", _HIGHEST)]


def _coarse_arithmetic(typical: Outcome, comparison: Comparison) -> list[Cause]:
    """Find the arithmetic whose rounding of the gates, or of both operands, errs as much."""
    circuit = typical.circuit
    if typical.value is None or comparison.quantity.name != "state" or not is_small(circuit):
        return []
    exact = comparison.exact(circuit)
    factors = [
        (max(error / typical.error, typical.error / error), name)
        for name, bits in _ARITHMETICS.items()
        for state_bits in (bits, _DOUBLE_BITS)
        if (error := comparison.error(_rounded_state(circuit, bits, state_bits), exact))
    ]
    if not factors or min(factors)[0] > _SAME_SIZE:
        return []
    return [
        Cause(
            f"the error is of the size that {min(factors)[1]} gives", f"on a TPU or GPU, {_HIGHEST}"
        )
    ]


def _rounded_state(circuit: Circuit, gate_bits: int, state_bits: int) -> NDArray[np.complex128]:
    state = np.zeros(1 << circuit.qubits, np.complex128)
    state[0] = 1
    matrices = {gate: rounded(gate.matrix(), gate_bits) for gate in tally(circuit.operations)}
    for gate in circuit.gates():
        state = applied(matrices[gate], gate.wires, rounded(state, state_bits))
    return state
