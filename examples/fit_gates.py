"""Fit gates to the counts of long sequences, with planned chains and their derivatives.

    python examples/fit_gates.py [DATASET.txt ...]

A whole gate set is fitted to each data set, of one qubit or two, in pyGSTi's format. With none, the
tilt and the over-rotation of an X90 gate are recovered from simulated counts.
"""

import argparse
import re
import sys
from functools import reduce
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import expm

import qnumcheck as qn

X, Z = np.array([[0, 1], [1, 0]]), np.array([[1, 0], [0, -1]])
KET = np.array([1, 0], np.complex64)
# Parameters are expected within about this of zero. It holds still what the data do not fix.
SPREAD = 0.03
PAULIS = {"i": np.eye(2), "x": X, "y": 1j * X @ Z, "z": Z}


def fit(model, jacobian, size, lengths, counts):
    """Fit the probabilities of the outcomes by least squares. Return the parameters and χ².

    A long sequence is precise but has many minima, so the sequences join in order of length.
    """
    shots = counts.sum(axis=1, keepdims=True)
    frequencies = counts / np.maximum(shots, 1)
    precisions = np.sqrt(shots * (shots + 1) / (counts + 0.5))

    def residuals(parameters, weights):
        misfit = ((np.asarray(model(parameters)) - frequencies) * weights).ravel()
        return misfit, misfit @ misfit + parameters @ parameters / SPREAD**2

    parameters = np.zeros(size)
    for longest in 2.0 ** np.arange(2, np.log2(max(lengths.max(), 4)) + 1):
        weights = precisions * (lengths <= longest)[:, None]
        (misfit, cost), gain = residuals(parameters, weights), np.inf
        while gain > 1e-3 * cost:  # Gauss-Newton steps, halved until they help.
            slopes = np.asarray(jacobian(parameters)).reshape(-1, size) * weights.reshape(-1, 1)
            step = np.linalg.solve(
                slopes.T @ slopes + np.eye(size) / SPREAD**2,
                slopes.T @ misfit + parameters / SPREAD**2,
            )
            gain = 0
            for trial in (parameters - step / 2**halvings for halvings in range(10)):
                if (tried := residuals(trial, weights))[1] < cost:
                    gain, parameters, (misfit, cost) = cost - tried[1], trial, tried
                    break
    return parameters, misfit @ misfit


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

    counts = np.stack([zeros, shots - zeros], axis=1)

    def model(parameters):
        amplitudes = plan.apply(pulses(parameters), KET)
        return amplitudes.real**2 + amplitudes.imag**2

    found, chi2 = fit(jax.jit(model), jax.jit(jax.jacfwd(model)), 2, plan.lengths, counts)
    print(f"θ = {found[0]:.6f} (true {theta}), ε = {found[1]:.6f} (true {epsilon})")
    print(f"χ² = {chi2:,.0f} for {len(plan):,} sequences")
    return found


def pauli(letters):
    return reduce(np.kron, [PAULIS[letter] for letter in letters])


def ideal(label, qubits):
    """Return the unitary that a label of pyGSTi's means: a gate, or a layer of gates."""
    unitary = np.eye(2 ** len(qubits))
    for name, wires in re.findall(r"G([a-z0-9]+)((?::Q?\d+)*)", label):
        wires = [qubits.index(wire) for wire in wires.split(":")[1:]] or range(len(qubits))

        def on(letters, wires=wires):
            return pauli(
                dict(zip(wires, letters, strict=False)).get(k, "i") for k in range(len(qubits))
            )

        if name in ("cnot", "cphase"):
            target = "x" if name == "cnot" else "z"
            gate = (on("ii") + on("zi") + on("i" + target) - on("z" + target)) / 2
        elif turn := re.fullmatch(r"([ixyz]+?)(?:dle|(m?)pi([24]?))?", name):
            fraction = int(turn[3] or 1) if "pi" in name else 2
            gate = expm(-0.5j * np.pi / fraction * (-1 if turn[2] else 1) * on(turn[1]))
        else:
            sys.exit(f"the ideal gate G{name} is not known: add it to ideal()")
        unitary = gate @ unitary
    return unitary


def tomography(path):
    """Fit trace-preserving gates, a state and a measurement. Return χ² for each sequence."""
    data = qn.chains.load(path)
    if not data.counts.any() or not all(re.fullmatch("[01]+", x) for x in data.outcomes):
        sys.exit(f"{path} has no counts for outcomes such as 0 and 1, or 00 to 11")
    # The errors of the state and of the measurement are two more gates.
    plan = qn.chains.plan([["before", *chain, "after"] for chain in data.chains])
    print(f"{path}: {plan}")
    width = len(data.outcomes[0])
    named = sorted(set(re.findall(r":(Q?\d+)", " ".join(plan.labels))))
    qubits = named if len(named) == width else list(map(str, range(width)))

    # States, effects and gates are written in the basis of Pauli strings.
    basis = np.array([pauli(each) for each in product("ixyz", repeat=width)]) / 2 ** (width / 2)
    state = basis[:, 0, 0].real
    effects = np.array([basis[:, int(bits, 2), int(bits, 2)].real for bits in data.outcomes])
    unitaries = [ideal(label, qubits) for label in plan.labels]
    targets = np.array(
        [np.einsum("aij,bji->ab", basis, u @ basis @ u.conj().T).real for u in unitaries]
    )
    free = targets[:, 1:]  # The first row of a trace-preserving gate is fixed.

    def gate_set(parameters):
        changes = np.pad(parameters.reshape(free.shape), ((0, 0), (1, 0), (0, 0)))
        return dict(zip(plan.labels, targets + changes, strict=True))

    def model(parameters):
        return np.asarray(plan.apply(gate_set(parameters), state)) @ effects.T

    def jacobian(parameters):
        slopes = plan.jacobian(gate_set(parameters), state, effects)
        return np.stack([np.asarray(slopes[label])[:, :, 1:] for label in plan.labels], axis=2)

    found, chi2 = fit(model, jacobian, free.size, plan.lengths - 2, data.counts)
    for name, gate in gate_set(found).items():
        if name not in ("before", "after"):
            # The data fix a gate set only up to a change of basis, which leaves eigenvalues alone.
            eigenvalues = np.linalg.eigvals(gate[1:, 1:])
            angle, kept = np.degrees(np.angle(eigenvalues).max()), np.abs(eigenvalues).mean()
            print(f"{name} turns by {angle:.3f}° and keeps {kept:.5f} of the Bloch vector")
    print(f"χ² = {chi2:,.0f} for {len(plan):,} sequences")
    return chi2 / len(plan)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("datasets", nargs="*", help="files of counts, in pyGSTi's format")
    paths = parser.parse_args().datasets
    if not paths:
        calibrate()
    try:
        for path in paths:
            tomography(path)
    except qn.Error as error:
        sys.exit(str(error))
