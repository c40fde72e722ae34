"""Find the line of a loss function that loses every digit, and confirm the cure."""

import jax.numpy as jnp
from hypothesis import strategies as st

import qnumcheck as qn


def rotated(angle):
    return jnp.array([jnp.cos(angle / 2), -1j * jnp.sin(angle / 2)])


def infidelity(angle):
    fidelity = jnp.abs(rotated(angle)[0]) ** 2
    return 1 - fidelity  # noqa: QNC603


def leakage(angle):
    """The same number, as the weight outside |0⟩."""
    return jnp.abs(rotated(angle)[1]) ** 2


print(qn.check(infidelity, 1e-4), end="\n\n")
print(qn.assert_accurate(leakage, st.floats(1e-8, 1), seed=0))
