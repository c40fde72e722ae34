"""Fit gates to the counts of long sequences, with planned chains and their derivatives.

    python examples/fit_gates.py [DATASET.txt ...]

First, the tilt and the over-rotation of an X90 gate are recovered from simulated counts. Then a
whole gate set is fitted to each one-qubit data set given: pyGSTi's format, with Gx, Gy and Gi.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import least_squares

import qnumcheck as qn

X, Z = np.array([[0, 1], [1, 0]]), np.array([[1, 0], [0, -1]])
KET = np.array([1, 0], np.complex64)
# Parameters are expected within about this of zero. It holds still what the data do not fix.
SPREAD = 0.03
# Pauli transfer matrices, on (1, x, y, z).
IDEAL = {
    "Gi": np.eye(4),
    "Gx": np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, -1], [0, 0, 1, 0]]),
    "Gy": np.array([[1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0], [0, -1, 0, 0]]),
}


def fit(model, start, lengths, zeros, shots):
    """Fit the probability of outcome 0 by least squares. Return the parameters and χ².

    A long sequence is precise but has many minima, so the sequences join in order of length.
    """
    hedged = (zeros + 0.5) / (shots + 1)
    weights = np.sqrt(shots / (hedged * (1 - hedged)))

    @jax.jit
    def residuals(parameters, longest):
        misfit = (model(parameters) - zeros / np.maximum(shots, 1)) * weights
        return jnp.concatenate([jnp.where(lengths <= longest, misfit, 0), parameters / SPREAD])

    def in_double(function):
        return lambda *arguments: np.asarray(function(*arguments), float)

    jacobian, parameters = jax.jit(jax.jacfwd(residuals)), start
    for longest in 2.0 ** np.arange(2, np.log2(max(lengths.max(), 4)) + 1):
        result = least_squares(
            in_double(residuals), parameters, in_double(jacobian), args=[longest], ftol=1e-5
        )
        parameters = result.x
    return parameters, np.sum(result.fun[: len(lengths)] ** 2)


def pulses(parameters):
    """X90 turns by (π/2)(1 + ε) about an axis that is tilted by θ towards Z."""
    theta, epsilon = parameters

    def turn(angle, axis):
        return jnp.cos(angle / 2) * np.eye(2) - 1j * jnp.sin(angle / 2) * axis

    tilted = jnp.cos(theta) * X + jnp.sin(theta) * Z
    return {"X90": turn(np.pi / 2 * (1 + epsilon), tilted), "Z90": turn(np.pi / 2, Z)}


def calibrate(theta=0.02, epsilon=-0.01, shots=1000):
    """Simulate counts, and return the θ and ε that are fitted to them."""
    fiducials = [[], ["X90"], ["X90", "Z90"], ["Z90", "X90"]]
    chains = [
        [*prefix, qn.Repeat(germ, 2**power), *suffix]
        for germ in (["X90"], ["X90", "Z90"], ["X90", "X90", "Z90", "Z90"])
        for power in range(10)
        for prefix in fiducials
        for suffix in fiducials
    ]
    plan = qn.chains.plan(chains)
    gates = pulses([theta, epsilon])
    states = plan.apply(gates, KET)
    print(plan)
    print("nearest its budget is", qn.assert_chains_match(states, chains, gates, KET))
    zeros = np.random.default_rng(0).binomial(shots, np.clip(np.abs(states[:, 0]) ** 2, 0, 1))

    def model(parameters):
        amplitudes = plan.apply(pulses(parameters), KET)[:, 0]
        return amplitudes.real**2 + amplitudes.imag**2

    found, chi2 = fit(model, np.zeros(2), plan.lengths, zeros, shots)
    print(f"θ = {found[0]:.6f} (true {theta}), ε = {found[1]:.6f} (true {epsilon})")
    print(f"χ² = {chi2:,.0f} for {len(plan):,} sequences")
    return found


def tomography(path):
    """Fit trace-preserving gates, a state and a measurement. Return χ² for each sequence."""
    data = qn.chains.load(path)
    plan = qn.chains.plan(data.chains)
    print(f"\n{plan}")
    ends = np.cumsum([3, 4])

    def gate_set(parameters):
        state, effect, changes = jnp.split(parameters, ends)
        # The first row of a trace-preserving gate is fixed.
        changes = jnp.pad(changes.reshape(-1, 3, 4), ((0, 0), (1, 0), (0, 0)))
        gates = {name: IDEAL[name] + changes[index] for index, name in enumerate(plan.labels)}
        north = np.array([1, 0, 0, 1])
        return gates, north + jnp.pad(state, (1, 0)), north / 2 + effect

    def model(parameters):
        gates, state, effect = gate_set(parameters)
        return (plan.apply(gates, state) * effect).sum(axis=1)

    start = np.zeros(ends[-1] + 12 * len(plan.labels))
    zeros = data.counts[:, data.outcomes.index("0")]
    found, chi2 = fit(model, start, plan.lengths, zeros, data.counts.sum(axis=1))
    for name, gate in gate_set(found)[0].items():
        # The data fix a gate set only up to a change of basis, which leaves eigenvalues alone.
        eigenvalues = np.linalg.eigvals(gate[1:, 1:])
        angle, kept = np.degrees(np.angle(eigenvalues).max()), np.abs(eigenvalues).mean()
        print(f"{name} turns by {angle:.3f}° and keeps {kept:.5f} of the Bloch vector")
    print(f"χ² = {chi2:,.0f} for {len(plan):,} sequences")
    return chi2 / len(plan)


if __name__ == "__main__":
    calibrate()
    for path in sys.argv[1:]:
        tomography(path)
