"""The error that honest arithmetic is likely to make on a circuit, where the budget is the worst.

Roundings that differ are independent, and add as squares. A stored number that is used many times
brings the same error each time, so its uses add up in full.
Errors are standard deviations, in units of the unit roundoff u.

A rounding of at most u, spread evenly, has the variance u²/3. With t as in ``budgets``, the error L
is

    (L/u)² = 8² + Σ over gates of wires·(1 + t)/3 + Σ over stored numbers of (Σ of its uses' sd)²

The 8 allows for preparing, normalising and returning the state. The stored numbers are:

- A gate's constants, shared by the gates of one name: sd = wires·√(t/2)/√6, as each of an entry's
  two parts errs by up to u/2. Even ``cx`` or ``rx`` has this, since it may be built from ``h``.
- An angle, shared by angles of one size: sd = s·|θ|/√3.
- A cosine and sine, shared where the larger of the two is stored as the same number: sd = ulps/√6.

A TPU's L is doubled. Another quantity's likely error is its budget with L in place of the state's;
for a density matrix with noise, √(2ᵏ)·L. A limit of 4·L covers any one stored number at its worst:
two roundings of an angle, or a cosine and sine that are each a whole ULP off, are 3.5 sd.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from qnumcheck import budgets
from qnumcheck.circuits import Circuit, Gate
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.circuits.repeat import tally
from qnumcheck.core.formats import DTYPES, FLOAT16, FORMATS
from qnumcheck.dtypes import rounded
from qnumcheck.targets import Target
from qnumcheck.verification.values import Array

# One stored number errs by less than this many standard deviations even at its worst.
_FAR = 4
# The variance of an error that is spread evenly from -1 to 1.
_EVEN = 1 / 3
# Numbers below 1 lie u apart at most, so each part of a stored entry errs by up to u/2.
_STORED = math.sqrt(2 * _EVEN) / 2
# Preparing, normalising and returning a state are no gates, but round too.
_OUTSIDE_GATES = 8
# A float32 fits float16's bits once in 2¹³, unless it is as round a number as 3/8.
_TELLING_NUMBERS = 3
_ROUND_BITS = 4


def doubt(
    error: float,
    circuit: Circuit,
    quantity: Quantity,
    dtype: str,
    target: Target,
    value: Array | None = None,
) -> str | None:
    """Say why rounding in a dtype does not account for an error. Half precision is not doubted."""
    if DTYPES[dtype].is_half:
        return None
    likely = likely_error(circuit, quantity, dtype, target)
    if error > _FAR * likely:
        return f"{error / likely:,.1f} times the {likely:.2e} that {dtype} is likely to give"
    if value is not None and error > FLOAT16.roundoff / 16 and _has_half_the_bits(value):
        return f"no number in the result has more than the {FLOAT16.bits} bits of float16"
    return None


def likely_error(circuit: Circuit, quantity: Quantity, dtype: str, target: Target) -> float:
    """Return the likely error of a quantity in complex64 or complex128."""
    variance = 0.0
    repeated: dict[Hashable, float] = defaultdict(float)
    for gate, times in tally(circuit.operations).items():
        variance += times * budgets.products(gate) * (1 + budgets.row_length(gate)) * _EVEN
        for number, error in _stored_numbers(gate, dtype, target):
            repeated[number] += times * error
    error = math.hypot(_OUTSIDE_GATES, math.sqrt(variance), *repeated.values())
    if target.three_real_products:
        error *= budgets.THREE_PRODUCTS
    if circuit.is_noisy and quantity.name == "density_matrix":
        # Independent errors in all entries have this much more trace norm than 2-norm.
        error *= math.sqrt(1 << len(quantity.wires(circuit)))
    return budgets.propagated(circuit, quantity, error * FORMATS[dtype].roundoff, dtype, target)


def _stored_numbers(gate: Gate, dtype: str, target: Target) -> Iterator[tuple[Hashable, float]]:
    """Yield each rounded number that a gate's matrix is made of, and the error that it brings."""
    roundoff = FORMATS[dtype].roundoff
    entries = budgets.products(gate) * math.sqrt(budgets.row_length(gate) / 2)
    yield (gate.name, () if gate.angles else gate.params), entries * _STORED
    if not gate.angles:
        return
    for angle, scale in zip(gate.angles, gate.kind.scales, strict=True):
        if turn := abs(scale * angle):
            yield ("angle", round(math.log2(turn) / roundoff)), turn * math.sqrt(_EVEN)
            # Angles that share the larger of cosine and sine share its error: all small ones do.
            larger = max(abs(math.cos(turn)), abs(math.sin(turn)))
            yield ("cosine", round(larger / roundoff)), budgets.sine_ulps(dtype, target) * _STORED


def _has_half_the_bits(value: Array) -> bool:
    if not np.array_equal(rounded(value, FLOAT16.bits), value):
        return False
    parts = np.unique(np.abs([value.real, value.imag]))
    return int(np.sum(rounded(parts, _ROUND_BITS) != parts)) >= _TELLING_NUMBERS
