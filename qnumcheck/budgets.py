"""The largest error that honest arithmetic can make on a circuit.

The constants here are in units of the unit roundoff u. A gate is unitary, so it carries an earlier
error along unchanged and adds its own. To first order the errors add up:

    B = u · (1 + Σ over gates of [ wires · P + Σ over its angles of (2·ulps + 2·s·|θ|) ])

The sum is linear in the depth, and not a square root, because a repeated gate repeats its rounding
error. The leading 1 is the rounding of the result.

P is one product. Take a unitary G with t entries in each row; every named gate has t ≤ 2. Then
‖|G|‖₂ ≤ √t, so an error of at most c·u·|G|·|ψ| in each entry has a norm of at most c·u·√t. Storing
G adds 1 to c, a complex product √5 (Brent, Percival and Zimmermann), and adding t products t - 1.
So P = (√5 + t)·√t, which is 6.0 for t = 2. A gate on k wires is allowed k such products, since
frameworks build wide gates from parts. A ``unitary`` is one product with t = 2ᵏ, and a channel one
with t = 4.

A ULP is at most 2u of the value, so a pair (cos, sin) that errs by ``ulps`` moves a rotation by at
most 2·ulps·u. ``ulps`` is the target's bound, and at least 1, which is what maths libraries
promise.

The matrix holds s·θ, where s is ½ for a rotation and 1 for a phase. Storing θ moves it by s·u·|θ|.
A second rounding is allowed, even where θ is representable, because simulators divide θ by π (Cirq)
or add two angles (``u3``).

On a TPU a complex product is three real ones whose terms are up to twice as large, so the last two
parts of c are doubled: P = 10.6. That is an allowance and not a proof: six bfloat16 passes also
drop their smallest cross terms, and a bound in which those line up could not tell six passes from
three.

Half precision adds to each gate's term. With h the half's unit roundoff, and η what it can lose by
underflow: (√t + 1)·h + (2t + √(2·amplitudes))·η for storage, Σ s·(h·|θ| + η) for angles, and
2·Σ (s·(h·|θ| + η) + h) for autocast.

For the other quantities, let S(m) = m + √(2ᵐ) for a sum over m qubits: the worst case of a pairwise
sum, and the likely error of a plain loop. Under the root, m stops at 24 in complex64 and 36 in
complex128, since no code adds more in a plain loop.

- Probabilities: Q(B) = 2B + B² + (5 + S(traced))·u. The density matrix errs by 2B + B² in trace
  norm, which neither a partial trace nor a measurement can raise. Squaring ``abs(z)`` errs by 5u.
- A density matrix of k wires: 2B + B² + √(2ᵏ)·Q(0), as roundings of single entries have full rank.
  With noise every gate rounds the entries, by 2B/gates. Taken not to line up, those add 2B/√gates
  to Q(0).
- An expectation: W·(Q(B + x·P·u) + (1 + terms)·u), with every qubit traced. W is the sum of the
  weights' sizes, and each of the x letters X or Y in a string may be turned to Z first.
- A gradient: 2·max(uses·s) times the expectation's budget at 2B. Each use of an angle adds
  2·Re⟨λ|∂G|ψ⟩, ‖∂G‖ = s, and ψ and λ each pass through the circuit at most twice.
- An entropy of k wires: ε·log₂(2ᵏ/ε) + k·(2·ulps + 2 + S(k))·u, by Fannes's inequality. Here
  ε = Q(B) + 4·2ᵏ·u includes the eigensolver, of at most 14 qubits, and ``ulps`` is the logarithm's.
"""

import math
from collections.abc import Callable, Iterable

from numpy.typing import DTypeLike

from qnumcheck.circuits import Circuit, Gate, as_circuit
from qnumcheck.circuits.frameworks.observables import as_pauli_terms
from qnumcheck.circuits.gate import UNITARY
from qnumcheck.circuits.observable import ObservableLike
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.circuits.repeat import tally, written
from qnumcheck.core.errors import UnsupportedError
from qnumcheck.core.formats import DTYPES, FORMATS, SimulationDtype
from qnumcheck.dtypes import in_force
from qnumcheck.oracle import amplitudes
from qnumcheck.oracle.amplitude_sizes import AmplitudeSizes
from qnumcheck.targets import Target, resolve_target

# Past this fraction of a quantity's range, staying within the budget shows nothing.
CONCLUSIVE = 0.1

# A complex product errs by at most √5·u (Brent, Percival and Zimmermann).
_PRODUCT = math.sqrt(5)
# A matrix unit makes a complex product of three real ones, whose terms are up to twice as large.
THREE_PRODUCTS = 2
# A maths library's sine and cosine are allowed one ULP even where the device's own are better.
_LIBRARY_ULPS = 1.0
# An angle is rounded when it is stored, and once more when it is scaled or added to another.
_ANGLE_ROUNDINGS = 2
# A backward-stable eigensolver errs by a small multiple of size × u.
_EIGENSOLVER = 4
# No code adds the terms of more qubits in a plain loop. In float32 the sum would stall.
_LONGEST_LOOP = {"complex64": 24, "complex128": 36}
# Nor does any find the eigenvalues of a matrix of more qubits.
_WIDEST_SPECTRUM = 14
# 2**qubits is a float up to this, where any budget that holds it has long been useless.
_WIDEST_FLOAT = 1000


def budget(
    circuit: object,
    dtype: DTypeLike | None,
    *,
    target: str | Target | None = None,
    quantity: str = "state",
    observable: ObservableLike | None = None,
    wires: Iterable[int] | None = None,
    indices: Iterable[int] | None = None,
) -> float:
    """Bound the error of a quantity, in the norm in which it is judged."""
    asked, converted = (
        Quantity(quantity, as_pauli_terms(observable, circuit), wires, indices),
        as_circuit(circuit),
    )
    asked.check(converted)
    name = in_force(dtype) or "complex64"
    relative = bound(converted, asked, name, resolve_target(target))
    if asked.name != "amplitudes":
        return relative
    return relative * AmplitudeSizes(converted, amplitudes(converted, asked.indices())).scale


def check_dtype(dtype: str, target: Target) -> None:
    if dtype == "complex128" and not target.has_float64:
        raise UnsupportedError(
            f"{target.name} has no float64 hardware, and so no complex128: use complex64"
        )


def bound(circuit: Circuit, quantity: Quantity, dtype: str, target: Target) -> float:
    """``budget``, for checked arguments. That of some amplitudes is left relative to their size."""
    check_dtype(dtype, target)
    row = DTYPES[dtype]
    roundoff = FORMATS[row.computed_in].roundoff
    error = roundoff
    for gate, times in tally(circuit.operations).items():
        if times:
            computing = gate_cost(gate, row.computed_in, target) * roundoff
            error += times * (computing + _half_cost(gate, row, circuit))
    return propagated(circuit, quantity, error, row.computed_in, target)


def propagated(
    circuit: Circuit, quantity: Quantity, error: float, dtype: str, target: Target
) -> float:
    """Bound the error of a quantity that is computed from a state with this error."""
    return _BOUNDS[quantity.name](circuit, quantity, error, dtype, target)


def gate_cost(gate: Gate, dtype: str, target: Target) -> float:
    """Return what one gate may add to the 2-norm of a state's error, in units of u."""
    cost = products(gate) * product_cost(row_length(gate), target)
    if not gate.angles:
        return cost
    ulps, angles = sine_ulps(dtype, target), zip(gate.angles, gate.kind.scales, strict=True)
    return cost + sum(2 * ulps + _ANGLE_ROUNDINGS * scale * abs(angle) for angle, scale in angles)


def products(gate: Gate) -> int:
    """Count the products that a gate is allowed: frameworks build a wide one from parts."""
    return 1 if gate.name == UNITARY else max(len(gate.wires), 1)


def row_length(gate: Gate) -> int:
    """Count the terms that each entry of such a product may have."""
    if gate.is_channel:
        # Four Kraus terms at most, each a product on one side; the other side doubles it later.
        return 4
    return 1 << len(gate.wires) if gate.name == UNITARY else 2


def sine_ulps(dtype: str, target: Target) -> float:
    if dtype == "complex64":
        return max(_LIBRARY_ULPS, target.ulps("sin"), target.ulps("cos"))
    return _LIBRARY_ULPS


def _half_cost(gate: Gate, dtype: SimulationDtype, circuit: Circuit) -> float:
    """Return what keeping the angles, or the gate and the state, in 16 bits adds for one gate."""
    if (half := dtype.angles) and gate.angles:
        angles = zip(gate.angles, gate.kind.scales, strict=True)
        cost = sum(scale * (half.roundoff * abs(angle) + half.underflow) for angle, scale in angles)
        # Under autocast two angles are added, and a sine is taken and multiplied, in 16 bits.
        return 2 * (cost + len(gate.angles) * half.roundoff) if dtype.autocast else cost
    if half := dtype.storage:
        terms = 1 << len(gate.wires) if gate.name == UNITARY else 2
        parts = 2 << min(circuit.state_wires, _WIDEST_FLOAT)
        underflows = (2 * terms + math.sqrt(parts)) * half.underflow
        return (1 + math.sqrt(terms)) * half.roundoff + underflows
    return 0.0


def full_scale(circuit: Circuit, quantity: Quantity) -> float:
    """Return the size that a quantity's error is to be held against."""
    return quantity.observable(circuit).weight


def product_cost(terms: int, target: Target) -> float:
    """Bound one product with a stored unitary that has this many entries in each row."""
    arithmetic = _PRODUCT + terms - 1
    if target.three_real_products:
        arithmetic *= THREE_PRODUCTS
    return (1 + arithmetic) * math.sqrt(terms)


def _sum(qubits: int, dtype: str) -> float:
    """Bound a sum over this many qubits: a tree's worst case, and a plain loop's likely one."""
    return qubits + math.sqrt(1 << min(qubits, _LONGEST_LOOP[dtype]))


def _quadratic(error: float, traced: int, dtype: str) -> float:
    """Bound products of two amplitudes, summed over ``traced`` qubits."""
    # A square taken as abs(z)**2 doubles the ULP of the hypotenuse, and rounds once more.
    roundings = 4 * _LIBRARY_ULPS + 1 + _sum(traced, dtype)
    return 2 * error + error * error + roundings * FORMATS[dtype].roundoff


def _state(circuit: Circuit, quantity: Quantity, error: float, dtype: str, target: Target) -> float:
    return error


def _marginal(
    circuit: Circuit, quantity: Quantity, error: float, dtype: str, target: Target
) -> float:
    return _quadratic(error, circuit.qubits - len(quantity.wires(circuit)), dtype)


def _density_matrix(
    circuit: Circuit, quantity: Quantity, error: float, dtype: str, target: Target
) -> float:
    # An error in each entry on its own has full rank, and up to √size times its 2-norm in trace
    # norm. One in the amplitudes has low rank, and no such factor.
    rounding = _marginal(circuit, quantity, 0.0, dtype, target)
    if circuit.is_noisy:
        rounding += 2 * error / math.sqrt(circuit.size or 1)
    return (
        2 * error
        + error * error
        + math.sqrt(1 << min(len(quantity.wires(circuit)), _WIDEST_FLOAT)) * rounding
    )


def _expectation(
    circuit: Circuit, quantity: Quantity, error: float, dtype: str, target: Target
) -> float:
    observable = quantity.observable(circuit)
    # A letter X or Y may be measured by turning its wire to Z first.
    turned = max(paulis.count("X") + paulis.count("Y") for _, paulis in observable.terms)
    error += turned * product_cost(2, target) * FORMATS[dtype].roundoff
    weighing = (1 + len(observable.terms)) * FORMATS[dtype].roundoff
    return observable.weight * (_quadratic(error, circuit.qubits, dtype) + weighing)


def _gradient(
    circuit: Circuit, quantity: Quantity, error: float, dtype: str, target: Target
) -> float:
    # Each use of an angle adds 2·Re⟨λ|∂G|ψ⟩, where ψ and λ have each been through the circuit at
    # most twice. ∂G has the norm of the angle's scale.
    gates = ((gate, times) for gate, times in written(circuit.operations) if gate.angles)
    steepest = max((times * max(gate.kind.scales) for gate, times in gates), default=0.0)
    return 2 * max(steepest, 0.5) * _expectation(circuit, quantity, 2 * error, dtype, target)


def _entropy(
    circuit: Circuit, quantity: Quantity, error: float, dtype: str, target: Target
) -> float:
    qubits = len(quantity.wires(circuit))
    size = 1 << min(qubits, _WIDEST_SPECTRUM)
    shift = _marginal(circuit, quantity, error, dtype, target)
    shift += _EIGENSOLVER * size * FORMATS[dtype].roundoff
    # Fannes's inequality, which holds up to a shift of 1/e.
    fannes = shift * (qubits - math.log2(min(shift, 1 / math.e)))
    logarithm = 2 * (target.ulps("log") if dtype == "complex64" else _LIBRARY_ULPS)
    return fannes + qubits * (logarithm + 2 + _sum(qubits, dtype)) * FORMATS[dtype].roundoff


_BOUNDS: dict[str, Callable[[Circuit, Quantity, float, str, Target], float]] = {
    "state": _state,
    "amplitudes": _state,
    "probabilities": _marginal,
    "expectation": _expectation,
    "gradient": _gradient,
    "density_matrix": _density_matrix,
    "entropy": _entropy,
}
