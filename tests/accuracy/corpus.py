"""Sound and faulty formulas from quantum work, each labelled by what is known of its numerics.

A formula takes a ``Library`` and its arguments. A sound one must never be called unstable. A faulty
one must not pass at its bad input, which is made from ``s``, a number below √eps of the dtype.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Library:
    """An array library in one precision. Any other attribute is the namespace's own."""

    namespace: Any
    real_dtype: str
    expm: Callable
    #: Makes the library's array of a NumPy one.
    array: Callable
    #: ``repeat(step, times, start)`` applies a function so many times.
    repeat: Callable

    def __getattr__(self, name):
        return getattr(self.namespace, name)

    def const(self, values):
        """Round numbers to this precision."""
        kind = np.promote_types(self.real_dtype, "complex64")
        return self.array(np.asarray(values, kind if np.iscomplexobj(values) else self.real_dtype))


@dataclass(frozen=True)
class Case:
    formula: Callable
    #: The arguments at which it is judged, given ``s``.
    arguments: Callable
    #: Harmless arguments, which share a batch with those.
    ordinary: tuple

    def inputs(self, real_dtype):
        return self.arguments({"float32": 1e-4, "float64": 3e-9}[real_dtype])


SOUND, FAULTY = {}, {}


def sound(arguments, **formulas):
    make = arguments if callable(arguments) else lambda s: arguments
    ordinary = tuple(np.asarray(x) * 0.75 for x in make(0.5))
    SOUND.update({name: Case(f, make, ordinary) for name, f in formulas.items()})


def faulty(arguments, ordinary, **formulas):
    FAULTY.update({name: Case(f, arguments, ordinary) for name, f in formulas.items()})


I2, X, Y, Z = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
H = (X + Z) / math.sqrt(2)
T = np.diag([1, np.exp(0.25j * math.pi)])
CX = np.eye(4, dtype=complex)[[0, 1, 3, 2]]
LOWER = np.diag(np.sqrt([1.0, 2, 3]), 1).astype(complex)
RANDOM = np.random.default_rng(0)
PSI, PHI = (v / np.linalg.norm(v) for v in RANDOM.normal(size=(2, 4, 2)) @ [1, 1j])
UNITARY = np.linalg.qr(RANDOM.normal(size=(4, 4, 2)) @ [1, 1j])[0]
LEVELS = np.array([-1.3, -0.2, 0.4, 1.1])
WEIGHTS = np.array([0.1, 0.2, 0.3, 0.4])
HAMILTONIAN = UNITARY * LEVELS @ UNITARY.conj().T
RHO = UNITARY * WEIGHTS @ UNITARY.conj().T


def turn(xp, pauli, t):
    return xp.cos(t / 2) * xp.const(I2) - 1j * xp.sin(t / 2) * xp.const(pauli)


def ket(xp, t):
    return turn(xp, Y, t)[:, 0]


def dagger(xp, a):
    return xp.conj(a).T


def weights(xp, psi):
    return xp.real(psi) ** 2 + xp.imag(psi) ** 2


def mean_of(xp, operator, psi):
    return xp.real(xp.vdot(psi, xp.const(operator) @ psi))


def ansatz(xp, a, b):
    return xp.const(CX) @ xp.kron(ket(xp, a), turn(xp, X, b)[:, 0])


def ramsey(xp, t):
    return xp.const(H) @ (turn(xp, Z, t) @ xp.const(H)[:, 0])


def projector(xp, psi):
    return xp.outer(psi, xp.conj(psi))


def reduced(xp, psi):
    return psi.reshape(2, 2) @ dagger(xp, psi.reshape(2, 2))


def damped(xp, rho, p):
    stay = xp.const(np.diag([1, 0j])) + xp.sqrt(1 - p) * xp.const(np.diag([0j, 1]))
    jump = xp.sqrt(p) * xp.const([[0j, 1], [0, 0]])
    return stay @ rho @ dagger(xp, stay) + jump @ rho @ dagger(xp, jump)


def trotter(xp, dt):
    step = turn(xp, X, dt) @ turn(xp, Z, 0.7 * dt)
    return xp.repeat(lambda psi: step @ psi, 400, xp.const([1, 0j]))


def trotter_by_hand(xp, dt):
    c, s = xp.cos(dt), xp.sin(dt)
    return xp.repeat(
        lambda v: xp.stack([c * v[0] - s * v[1], s * v[0] + c * v[1]]), 400, xp.const([1.0, 0])
    )


def midpoint_rule(xp, dt):
    generator = -1j * dt * xp.const(X + Z / 2)
    return xp.repeat(lambda v: v + generator @ (v + generator @ v / 2), 200, xp.const([1, 0j]))


def of_levels(xp, function, matrix):
    values, vectors = xp.linalg.eigh(matrix)
    return vectors * function(values) @ dagger(xp, vectors)


def softmax(xp, x):
    terms = xp.exp(x - x.max())
    return terms / terms.sum()


def orthogonal_part(xp, psi, phi):
    return weights(xp, psi - xp.vdot(phi, psi) * phi).sum()


def commutator(a, b):
    return a @ b - b @ a


def lindblad(xp, rho):
    jump = xp.const(LOWER)
    number = dagger(xp, jump) @ jump
    loss = jump @ rho @ dagger(xp, jump) - (number @ rho + rho @ number) / 2
    return -1j * commutator(xp.const(HAMILTONIAN), rho) + loss


def moments(x):
    return (x**2).mean() - x.mean() ** 2


sound(
    (0.3,),
    rx=lambda xp, t: turn(xp, X, t),
    phase_gate=lambda xp, t: xp.exp(1j * t),
    euler_angles=lambda xp, t: turn(xp, Z, t) @ turn(xp, Y, 2 * t) @ turn(xp, Z, 3 * t),
    rotation_by_expm=lambda xp, t: xp.expm(-0.5j * t * xp.const(X)),
    echo=lambda xp, t: turn(xp, X, -t) @ turn(xp, X, t),
    ramsey_fringe=lambda xp, t: weights(xp, ramsey(xp, t)),
    z_expectation=lambda xp, t: mean_of(xp, Z, ket(xp, t)),
    bloch_vector=lambda xp, t: xp.stack([mean_of(xp, p, ket(xp, t)) for p in (X, Y, Z)]),
    parameter_shift=lambda xp, t: (xp.cos(t + math.pi / 2) - xp.cos(t - math.pi / 2)) / 2,
    displacement=lambda xp, a: weights(xp, xp.expm(a * xp.const(LOWER.T - LOWER))[:, 0]),
    squeezed_photons=lambda xp, r: xp.sinh(r) ** 2,
    grover=lambda xp, t: xp.sin(7 * xp.arcsin(t)) ** 2,
    landau_zener=lambda xp, g: xp.exp(-2 * math.pi * g**2),
    purity_of_a_pure_state=lambda xp, t: xp.real(
        xp.trace(projector(xp, ket(xp, t)) @ projector(xp, ket(xp, t)))
    ),
    amplitude_damping=lambda xp, p: damped(xp, xp.const(np.full((2, 2), 0.5 + 0j)), p),
    depolarising=lambda xp, p: (1 - p) * xp.const(RHO) + p / 4 * xp.const(np.eye(4)),
    binary_entropy=lambda xp, p: -p * xp.log(p) - (1 - p) * xp.log1p(-p),
    gaussian_pulse=lambda xp, w: xp.exp(-((xp.const(LEVELS) / w) ** 2) / 2),
    benchmarking_decay=lambda xp, p: 0.5 + 0.5 * (1 - p) ** xp.const([1.0, 4, 16, 64]),
    magnetisation=lambda xp, b: xp.tanh(b * xp.const(LEVELS)),
)
# Results that are zero, or that rounded constants leave next to it.
sound(
    (0.3,),
    z_on_the_equator=lambda xp, t: mean_of(xp, Z, turn(xp, Z, t) @ xp.const(T @ H)[:, 0]),
    y_of_a_real_state=lambda xp, t: mean_of(xp, Y, xp.const(H) @ ket(xp, t)),
    unitarity_residual=lambda xp, t: dagger(xp, turn(xp, X, t)) @ turn(xp, X, t) - xp.const(I2),
    norm_residual=lambda xp, t: weights(xp, ramsey(xp, t)).sum() - 1,
    trace_residual=lambda xp, p: xp.real(xp.trace(damped(xp, projector(xp, ket(xp, p)), p))) - 1,
    commuting_rotations=lambda xp, t: commutator(turn(xp, H, t), turn(xp, H, 2 * t)),
    hadamard_twice=lambda xp, t: xp.const(H) @ (xp.const(H) @ ket(xp, t)) - ket(xp, t),
    orthogonal_states=lambda xp, t: xp.vdot(ket(xp, t), ket(xp, t + math.pi)),
    pi_pulse=lambda xp, t: xp.exp(1j * t) * turn(xp, X, t * 0 + math.pi)[:, 0],
    roots_of_unity=lambda xp, t: (t * xp.exp(2j * math.pi / 3 * xp.const([0.0, 1, 2]))).sum(),
    composition_law=lambda xp, t: turn(xp, Y, t) @ turn(xp, Y, t) - turn(xp, Y, 2 * t),
    conserved_energy=lambda xp, t: mean_of(xp, X, turn(xp, X, t)[:, 0]),
)
sound(
    (1.5707,),
    z_near_zero=lambda xp, t: xp.cos(t / 2) ** 2 - xp.sin(t / 2) ** 2,
    z_from_probabilities=lambda xp, t: weights(xp, ket(xp, t)) @ xp.const([1.0, -1]),
    twice_p_minus_one=lambda xp, t: 2 * weights(xp, ramsey(xp, t))[0] - 1,
    large_phase=lambda xp, t: xp.exp(1j * 3.7e4 * t),
    lab_frame_drive=lambda xp, t: xp.cos(2 * math.pi * 5123.4 * t),
)
sound(
    lambda s: (s,),
    half_angle_infidelity=lambda xp, t: xp.sin(t / 2) ** 2,
    small_excitation=lambda xp, t: weights(xp, ket(xp, t)),
    decay_by_expm1=lambda xp, t: -xp.expm1(-t),
    rate_by_log1p=lambda xp, p: -xp.log1p(-p),
    failure_by_logs=lambda xp, p: -xp.expm1(50 * xp.log1p(-p * p)),
    stark_shift_rationalised=lambda xp, g: g**2 / (xp.sqrt(1 + g**2) + 1),
    bose_by_expm1=lambda xp, x: 1 / xp.expm1(x),
    sinc_filter=lambda xp, w: (xp.sin(w / 2) / (w / 2)) ** 2,
    angle_by_arctan2=lambda xp, t: xp.arctan2(xp.sin(t), xp.cos(t)),
    infidelity_by_orthogonal_part=lambda xp, t: orthogonal_part(xp, ket(xp, t), xp.const([1, 0j])),
    small_x_expectation=lambda xp, t: mean_of(xp, X, ket(xp, t)),
    small_z_behind_a_hadamard=lambda xp, t: mean_of(xp, Z, turn(xp, Y, t) @ xp.const(H)[:, 0]),
    weak_damping=lambda xp, p: damped(xp, xp.const(np.diag([0j, 1])), p),
    chord=lambda xp, t: 2 * xp.abs(xp.sin(t / 2)),
)
sound(
    (0.01,),
    trotter_steps=trotter,
    z_after_trotter=lambda xp, dt: mean_of(xp, Z, trotter(xp, dt)),
    trotter_by_hand=trotter_by_hand,
    midpoint_rule=midpoint_rule,
    repeated_germ=lambda xp, t: xp.linalg.matrix_power(turn(xp, X, 1 + t), 1024),
    many_cliffords=lambda xp, t: xp.repeat(lambda v: xp.const(T @ H) @ v, 800, ket(xp, t)),
    geometric_decay=lambda xp, p: xp.repeat(lambda x: x * (1 - p), 600, p * 0 + 1),
)
sound(
    (0.4, 1.1),
    two_qubit_state=ansatz,
    two_qubit_probabilities=lambda xp, a, b: weights(xp, ansatz(xp, a, b)),
    vqe_energy=lambda xp, a, b: mean_of(xp, HAMILTONIAN, ansatz(xp, a, b)),
    zz_correlator=lambda xp, a, b: mean_of(xp, np.kron(Z, Z), ansatz(xp, a, b)),
    reduced_state=lambda xp, a, b: reduced(xp, ansatz(xp, a, b)),
    schmidt_values=lambda xp, a, b: xp.linalg.svdvals(ansatz(xp, a, b).reshape(2, 2)),
    concurrence=lambda xp, a, b: 2 * xp.abs(xp.linalg.det(ansatz(xp, a, b).reshape(2, 2))),
    kernel_entry=lambda xp, a, b: xp.abs(xp.vdot(ket(xp, a), ket(xp, b))) ** 2,
    ordinary_infidelity=lambda xp, a, b: 1 - xp.abs(xp.vdot(ket(xp, a), ket(xp, b))) ** 2,
    gate_fidelity=lambda xp, a, b: (
        xp.abs(xp.trace(dagger(xp, turn(xp, X, a)) @ turn(xp, Y, b))) ** 2 / 4
    ),
    rabi_formula=lambda xp, d, g: g**2 / (d**2 + g**2) * xp.sin(xp.sqrt(d**2 + g**2)) ** 2,
    mixing_angle=lambda xp, d, g: xp.arctan2(2 * g, d) / 2,
    lorentzian=lambda xp, d, k: k / (k**2 + (d - xp.const(LEVELS)) ** 2),
    dressed_levels=lambda xp, d, g: xp.linalg.eigvalsh(d * xp.const(Z) + g * xp.const(X)),
    transmission=lambda xp, d, k: 1 - k / (k + 1j * d),
)
sound(
    (PSI, PHI),
    overlap=lambda xp, psi, phi: xp.vdot(psi, phi),
    relative_phase=lambda xp, psi, phi: xp.angle(xp.vdot(psi, phi)),
    superposition=lambda xp, psi, phi: (psi + phi) / xp.linalg.norm(psi + phi),
    gram_schmidt=lambda xp, psi, phi: psi - xp.vdot(phi, psi) * phi,
    fourier_transform=lambda xp, psi, phi: xp.fft.fft(psi * phi) / 2,
    total_variation=lambda xp, psi, phi: xp.abs(weights(xp, psi) - weights(xp, phi)).sum() / 2,
    norm_of_a_given_state=lambda xp, psi, phi: xp.linalg.norm(psi) - 1,
    levels_of_a_low_rank_state=lambda xp, psi, phi: xp.linalg.eigvalsh(
        projector(xp, psi) + projector(xp, phi)
    ),
    grover_reflection=lambda xp, psi, phi: 2 * xp.vdot(phi, psi) * phi - psi,
)
sound(
    (RHO,),
    purity=lambda xp, rho: xp.real(xp.trace(rho @ rho)),
    von_neumann_entropy=lambda xp, rho: (
        -(xp.linalg.eigvalsh(rho) * xp.log(xp.linalg.eigvalsh(rho))).sum()
    ),
    root_of_a_state=lambda xp, rho: of_levels(xp, xp.sqrt, rho),
    trace_distance=lambda xp, rho: xp.linalg.svdvals(rho - xp.const(np.eye(4) / 4)).sum() / 2,
    lindblad_generator=lindblad,
    trace_of_the_generator=lambda xp, rho: xp.trace(lindblad(xp, rho)),
    conjugation=lambda xp, rho: xp.const(UNITARY) @ rho @ xp.const(UNITARY.conj().T),
    diagonalised=lambda xp, rho: xp.const(UNITARY.conj().T) @ rho @ xp.const(UNITARY),
    cholesky_factor=lambda xp, rho: xp.linalg.cholesky(rho),
    log_determinant=lambda xp, rho: xp.linalg.slogdet(rho)[1],
)
sound(
    (HAMILTONIAN,),
    spectrum=lambda xp, h: xp.linalg.eigvalsh(h),
    ground_state_weights=lambda xp, h: weights(xp, xp.linalg.eigh(h)[1][:, 0]),
    propagator=lambda xp, h: xp.expm(-1j * h),
    propagator_by_eigh=lambda xp, h: of_levels(xp, lambda e: xp.exp(-30j * e), h),
    green_function=lambda xp, h: xp.linalg.solve(h - 0.1j * xp.const(np.eye(4)), xp.const(PSI)),
    cayley_step=lambda xp, h: (
        xp.linalg.inv(xp.const(np.eye(4)) + 0.5j * h) @ (xp.const(np.eye(4)) - 0.5j * h)
    ),
)
sound(
    (LEVELS,),
    cold_populations=lambda xp, e: softmax(xp, -30 * e),
    free_energy=lambda xp, e: e.min() - xp.log(xp.exp(-900 * (e - e.min())).sum()) / 900,
    two_pass_variance=lambda xp, e: ((e - e.mean()) ** 2).mean(),
    fermi_function=lambda xp, e: 1 / (1 + xp.exp(20 * e)),
    accumulated_phase=lambda xp, e: xp.cumsum(e, 0),
    log_likelihood=lambda xp, e: xp.log(xp.cos(e) ** 2).sum(),
)

faulty(
    lambda s: (s,),
    (0.7,),
    one_minus_cos=lambda xp, t: 1 - xp.cos(t),
    one_minus_fidelity=lambda xp, t: 1 - xp.cos(t / 2) ** 2,
    one_minus_z=lambda xp, t: 1 - mean_of(xp, Z, ket(xp, t)),
    one_minus_z_behind_hadamards=lambda xp, t: 1 - mean_of(xp, Z, ramsey(xp, t)),
    leakage=lambda xp, t: 1 - weights(xp, ramsey(xp, t))[0],
    gate_infidelity=lambda xp, t: 1 - xp.abs(xp.trace(turn(xp, X, t))) ** 2 / 4,
    both_outcomes=lambda xp, t: xp.stack([xp.cos(t) ** 2, 1 - xp.cos(t) ** 2]),
    decay_probability=lambda xp, t: 1 - xp.exp(-t * t),
    bose_occupation=lambda xp, x: 1 / (xp.exp(x * x / 4) - 1),
    rate_from_error=lambda xp, p: -xp.log(1 - p * p),
    failure_rate=lambda xp, p: 1 - (1 - p * p) ** 50,
    stark_shift=lambda xp, g: xp.sqrt(1 + g**2) - 1,
    damping_kraus_defect=lambda xp, g: 1 - xp.sqrt(1 - g**2),
    bures_angle=lambda xp, t: xp.arccos(xp.abs(ket(xp, t)[0])),
    pure_trace_distance=lambda xp, t: xp.sqrt(1 - xp.cos(t) ** 2),
    filter_function=lambda xp, w: (1 - xp.cos(w)) / w**2,
    magnus_coefficient=lambda xp, t: (t - xp.sin(t)) / t**3,
    squeezing_excess=lambda xp, r: xp.cosh(r) - 1,
    odd_cat_norm=lambda xp, a: xp.exp(a * a) - xp.exp(-a * a),
    langevin_function=lambda xp, x: 1 / xp.tanh(x) - 1 / x,
    linear_entropy=lambda xp, t: (
        1 - xp.real(xp.trace(xp.linalg.matrix_power(reduced(xp, ansatz(xp, t, 0 * t)), 2)))
    ),
    variance_of_z=lambda xp, t: 1 - mean_of(xp, Z, ket(xp, t)) ** 2,
    log_fidelity=lambda xp, t: xp.log(xp.cos(t) ** 2),
    chord_from_the_overlap=lambda xp, t: xp.sqrt(2 - 2 * xp.cos(t)),
    second_difference=lambda xp, h: (xp.cos(1 + h) - 2 * xp.cos(h * 0 + 1) + xp.cos(1 - h)) / h**2,
    forward_difference=lambda xp, h: (
        (xp.sin(0.5 + h * h * 30) - xp.sin(h * 0 + 0.5)) / (h * h * 30)
    ),
    frequency_shift=lambda xp, d: (4096 + d * d * 4096) - 4096,
)
faulty(
    lambda s: (1 / s, 1.0),
    (1.5, 1.0),
    dispersive_shift=lambda xp, d, g: (xp.sqrt(d**2 + 4 * g**2) - d) / 2,
    slow_decay_rate=lambda xp, k, w: k - xp.sqrt(k**2 - w**2),
    thermal_entropy=lambda xp, n, g: (n * n + g) * xp.log(n * n + g) - n * n * xp.log(n * n),
    coupling_difference=lambda xp, d, g: 1 / (d * d) - 1 / (d * d + g),
)
faulty(
    lambda s: (np.array([1.0, 1 + s, 1 + 2 * s, 1 + 4 * s]) * 1000.1,),
    (LEVELS,),
    variance_by_moments=lambda xp, e: moments(e),
    spread_by_moments=lambda xp, e: xp.sqrt(xp.abs(moments(e))),
)
faulty(
    lambda s: (LEVELS - 900,),
    (LEVELS,),
    gibbs_weights=lambda xp, e: xp.exp(-e) / xp.exp(-e).sum(),
    partition_function=lambda xp, e: xp.log(xp.exp(e).sum()),
    softplus=lambda xp, e: xp.log(1 + xp.exp(-e)),
    log_cosh=lambda xp, e: xp.log(xp.cosh(e)),
    tanh_by_exponentials=lambda xp, e: (xp.exp(e) - xp.exp(-e)) / (xp.exp(e) + xp.exp(-e)),
)
faulty(
    lambda s: (np.array([0.5, 0.5, 0, 0]),),
    (WEIGHTS,),
    shannon_entropy=lambda xp, p: -(p * xp.log(p)).sum(),
    relative_entropy=lambda xp, p: (p * xp.log(p / xp.const(WEIGHTS[::-1].copy()))).sum(),
)
faulty(
    lambda s: (WEIGHTS * s**10,),
    (WEIGHTS,),
    likelihood_by_product=lambda xp, p: xp.log(xp.prod(p)),
)
faulty(
    lambda s: (-math.log(s) * 2.2,),
    (0.5,),
    excited_population=lambda xp, b: 1 - 1 / (1 + xp.exp(-b)),
    unpolarised_share=lambda xp, b: 1 - xp.tanh(b / 2),
)
