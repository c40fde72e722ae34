"""Check a function, find the line that loses its digits, and mend it."""

import jax.numpy as jnp

import qnumcheck as qn


def infidelity(angle):
    return 1 - jnp.cos(angle / 2) ** 2


print(qn.check(infidelity, 1e-4), end="\n\n")
print(qn.repair(infidelity, 1e-4).diff)
