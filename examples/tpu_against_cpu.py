"""Why a TPU and a CPU disagree even at precision="highest", shown with an emulated TPU.

These are the four comparisons of the report behind JAX's pull request 20537. On a real TPU they
gave False, False, True, True.
"""

import jax
import jax.numpy as jnp
import numpy as np

import qnumcheck as qn

random = np.random.default_rng(0)
x = random.standard_normal((10, 512, 20), dtype=np.float32)
w = random.standard_normal((10, 512, 1024), dtype=np.float32)

computations = {
    "einsum": lambda: jnp.einsum("bil,bih->blh", x, w, precision="highest"),
    "tanh": lambda: jnp.tanh(x),
    "sigmoid": lambda: jax.nn.sigmoid(x),
    "x * x": lambda: jnp.multiply(x, x),
}

print("Does the emulated TPU agree with the CPU, by allclose(atol=1e-5)?")
on_cpu, on_tpu = {}, {}
for name, compute in computations.items():
    on_cpu[name] = np.asarray(compute())
    with qn.emulate("tpu-v5e"):
        on_tpu[name] = np.asarray(compute())
    print(f"  {name:<8} {np.allclose(on_tpu[name], on_cpu[name], atol=1e-5)}")

exact = x.astype(np.float64).transpose(0, 2, 1) @ w.astype(np.float64)
print("Neither is at fault in the einsum: that tolerance is finer than float32 allows.")
print(f"  largest error on the CPU           {abs(on_cpu['einsum'] - exact).max():.1e}")
print(f"  largest error on the emulated TPU  {abs(on_tpu['einsum'] - exact).max():.1e}")
