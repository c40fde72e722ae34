"""The likely cause of a failure, where it can be told.

A cause is named only if it accounts for every witness: the shrunk failure, the failure that it
came from and, for generated circuits, a typical one. On one small circuit, many faults look alike.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qnumcheck.circuits import Circuit, Gate, Operation
from qnumcheck.circuits.modifiers import applied
from qnumcheck.circuits.repeat import rewritten, tally
from qnumcheck.targets import Product
from qnumcheck.verification.comparison import Comparison, Outcome

_TINY = 1e-3
# Gates × amplitudes up to which each guess is worth another run of the oracle.
_MOST_WORK = 1 << 26
_MOST_GATES = 20_000
_HIGHEST = (
    'pass precision="highest" to each product, or call '
    'jax.config.update("jax_default_matmul_precision", "highest"); try it with --precision highest'
)
# The significant bits that each arithmetic keeps of an operand.
_ARITHMETICS = {"bfloat16": 8, "TF32 (or float16)": 11, "three bfloat16 passes": 16}
# These sizes are 8 times apart or more, so a factor of 3 tells them apart.
_SAME_SIZE = 3
# No rounding of a short circuit errs by this much.
_GROSS = 0.3


@dataclass(frozen=True)
class Cause:
    """What probably went wrong, and what to do about it."""

    cause: str
    cure: str


def likely_causes(
    witnesses: Sequence[Outcome],
    comparison: Comparison,
    products: Sequence[Product] = (),
    *,
    inferred: bool = False,
) -> tuple[Cause, ...]:
    """Explain the first witness, which failed. ``products`` ran below float32 in it."""
    if witnesses[0].value is None:
        return ()
    mistakes = [cause for cause, fits in _mistakes(witnesses, comparison) if fits()]
    return tuple(mistakes or _rounding(witnesses, comparison, products, inferred))


def _mistakes(
    witnesses: Sequence[Outcome], comparison: Comparison
) -> Iterator[tuple[Cause, Callable[[], bool]]]:
    # A circuit that passed is evidence too: the mistake must leave its answer as it is.
    evidence = [
        replace(each, value=np.asarray(comparison.exact(each.circuit))) if each.ok else each
        for each in witnesses
        if each.ok or each.value is not None
    ]
    noun = comparison.quantity.name.replace("_", " ")

    def value_fits(change: Callable[[NDArray[Any]], NDArray[Any]], judge: Comparison) -> bool:
        return all(
            judge.error(change(np.asarray(each.value)), judge.exact(each.circuit)) <= each.budget
            for each in evidence
        )

    def circuit_fits(
        change: Callable[[Gate], Sequence[Gate]],
        among: Sequence[Outcome] = evidence,
        reverse: bool = False,
    ) -> bool:
        return all(
            _is_small(each.circuit)
            and _matches(
                each, rewritten(each.circuit.operations, change, reverse=reverse), comparison
            )
            for each in among
        )

    other_order = "big" if comparison.bit_order == "little" else "little"
    yield (
        Cause(
            f"the {noun} matches with the wires reversed",
            f'wire 0 is the most significant bit here; pass bit_order="{other_order}" '
            f"(--bit-order {other_order}) if your order is meant",
        ),
        lambda: value_fits(comparison.wires_reversed, comparison),
    )
    yield (
        Cause(
            f"the {noun} matches with the gate order reversed",
            "the first gate acts first, so its matrix is the rightmost of the product",
        ),
        lambda: circuit_fits(lambda gate: [gate], reverse=True),
    )
    yield (
        Cause(
            "the state matches up to a global phase",
            "pass up_to_phase=True (--up-to-phase) if the phase does not matter to you",
        ),
        lambda: value_fits(np.asarray, replace(comparison, up_to_phase=True)),
    )
    if comparison.quantity.name == "gradient":
        return
    yield (
        Cause(
            f"the {noun} matches with the wires of each gate reversed",
            "a gate's first wire is the most significant bit of its matrix",
        ),
        lambda: circuit_fits(lambda gate: [Gate(gate.name, gate.wires[::-1], gate.params)]),
    )
    for word, change in (("conjugated", np.conj), ("transposed", np.transpose)):
        yield (
            Cause(
                f"the {noun} matches with the gates {word}",
                "check the signs in the matrices, and which of their axes meets the state",
            ),
            lambda change=change: circuit_fits(partial(_changed, change)),  # type: ignore[misc]
        )
    yield (
        Cause(
            f"the {noun} matches with the tiny rotations left out",
            "do not skip or round small angles: many of them add up",
        ),
        lambda: circuit_fits(_unless_tiny, evidence[:1]),
    )
    yield (
        Cause(
            "the state matches once it is normalised",
            "a gate's matrix is not unitary: look for a truncated constant such as 0.7071",
        ),
        lambda: comparison.quantity.name == "state" and value_fits(_normalised, comparison),
    )


def _matches(failure: Outcome, operations: Sequence[Operation], comparison: Comparison) -> bool:
    exact = comparison.exact(Circuit(failure.circuit.qubits, operations))
    return comparison.error(np.asarray(failure.value), exact) <= failure.budget


def _changed(change: Callable[[NDArray[Any]], NDArray[Any]], gate: Gate) -> list[Gate]:
    return [gate if gate.is_channel else Gate.from_matrix(change(gate.matrix()), gate.wires)]


def _unless_tiny(gate: Gate) -> list[Gate]:
    return [] if gate.angles and max(map(abs, gate.angles)) < _TINY else [gate]


def _normalised(state: NDArray[Any]) -> NDArray[Any]:
    norm = np.linalg.norm(state)
    return state / norm if 0 < norm < math.inf else state


def _is_small(circuit: Circuit) -> bool:
    return circuit.size <= _MOST_GATES and circuit.size << circuit.qubits <= _MOST_WORK


def _rounding(
    witnesses: Sequence[Outcome],
    comparison: Comparison,
    products: Sequence[Product],
    inferred: bool,
) -> Iterator[Cause]:
    failure = witnesses[0]
    if failure.dtype == "complex128":
        single = replace(comparison, atol=None)
        shares = [each.error / single.budget(each.circuit, "complex64") for each in witnesses]
        # Honest complex64 uses between a thousandth and a half of its budget.
        if 1e-5 < max(shares) <= 1:
            hint = 'pass dtype="complex64" (--dtype complex64) if single precision is meant; else '
            yield Cause(
                "the error is of single-precision size",
                f"{hint * inferred}look for a complex64 or float32 step, or for JAX without x64",
            )
            return
    # The last witness is the most typical one.
    size = _size(witnesses[-1], comparison)
    if products and not (size is None and witnesses[-1].error > _GROSS):
        places = dict.fromkeys(f"{p.file}:{p.line}" for p in products if p.file)
        where = f" (at {', '.join(list(places)[:3])})" if places else ""
        yield Cause(
            f"{comparison.target} computes {products[0].dtype} matrix products in "
            f"{products[0].arithmetic}{where}",
            _HIGHEST,
        )
    elif size:
        yield Cause(f"the error is of the size that {size} gives", f"on a TPU or GPU, {_HIGHEST}")


def _size(witness: Outcome, comparison: Comparison) -> str | None:
    """Name the arithmetic whose rounding of the operands gives an error of this size."""
    circuit = witness.circuit
    if witness.value is None or comparison.quantity.name != "state" or not _is_small(circuit):
        return None
    exact = comparison.exact(circuit)
    distances = {}
    for name, bits in _ARITHMETICS.items():
        state = np.zeros(1 << circuit.qubits, np.complex128)
        state[0] = 1
        matrices = {gate: _rounded(gate.matrix(), bits) for gate in tally(circuit.operations)}
        for gate in circuit.gates():
            state = applied(matrices[gate], gate.wires, _rounded(state, bits))
        if modelled := comparison.error(state, exact):
            distances[name] = max(modelled / witness.error, witness.error / modelled)
    nearest = min(distances, key=distances.__getitem__, default=None)
    return nearest if nearest and distances[nearest] <= _SAME_SIZE else None


def _rounded(array: NDArray[np.complex128], bits: int) -> NDArray[np.complex128]:
    mantissas, exponents = np.frexp(np.ascontiguousarray(array).view(np.float64))
    return np.ldexp(np.rint(mantissas * 2**bits), exponents - bits).view(np.complex128)
