"""The arithmetics that the advisor tries, and the code that selects each."""

from dataclasses import dataclass

from qnumcheck import setups


@dataclass(frozen=True)
class SetupRecipe:
    """What an arithmetic is, and the line of JAX and of torch that selects it."""

    meaning: str
    jax: str
    torch: str


def _products(precision: str) -> str:
    return f'jax.config.update("jax_default_matmul_precision", "{precision}")'


def _storage(half: str) -> SetupRecipe:
    return SetupRecipe(
        f"gates and state stored in {half}, sums in float32",
        f"stored = jnp.stack([z.real, z.imag]).astype(jnp.{half})",
        f"stored = torch.view_as_real(z).to(torch.{half})",
    )


def _angles(half: str) -> SetupRecipe:
    return SetupRecipe(
        f"angles rounded to {half} and cast back, gates and state in complex64",
        f"angles = angles.astype(jnp.{half}).astype(jnp.float32)",
        f"angles = net(x).to(torch.{half}).float()",
    )


def _autocast(half: str) -> SetupRecipe:
    return SetupRecipe(
        f"angles, sines and cosines in {half}, as PennyLane has them under autocast",
        f"cos, sin = (f(angles.astype(jnp.{half}) / 2) for f in (jnp.cos, jnp.sin))",
        f"with torch.autocast(x.device.type, torch.{half}): result = circuit(net(x))",
    )


def _on_tpu(precision: str, meaning: str) -> SetupRecipe:
    torch = f'torch_xla.backends.set_mat_mul_precision("{precision}")'
    return SetupRecipe(f"complex64 on a TPU, products in {meaning}", _products(precision), torch)


FULL_PRODUCTS = _products("highest"), 'torch.set_float32_matmul_precision("highest")'

# Cheapest first: by the bytes of a state, then by the bits that enter a product, then by those of
# an angle. Autocast saves nothing over rounded angles, so it comes after them. A GPU's
# "high" is its "default".
RECIPES = {
    setups.BFLOAT16: _storage("bfloat16"),
    setups.FLOAT16: _storage("float16"),
    setups.TPU_DEFAULT: _on_tpu("default", "1 bfloat16 pass"),
    setups.GPU_DEFAULT: SetupRecipe(
        "complex64 on a GPU, products in TF32",
        _products("default"),
        'torch.set_float32_matmul_precision("high")',
    ),
    setups.TPU_HIGH: _on_tpu("high", "3 bfloat16 passes"),
    setups.BFLOAT16_ANGLES: _angles("bfloat16"),
    setups.BFLOAT16_AUTOCAST: _autocast("bfloat16"),
    setups.FLOAT16_ANGLES: _angles("float16"),
    setups.FLOAT16_AUTOCAST: _autocast("float16"),
    setups.SINGLE: SetupRecipe("single precision throughout", *FULL_PRODUCTS),
    setups.GPU_HIGHEST: SetupRecipe("complex64 on a GPU, products in float32", *FULL_PRODUCTS),
    setups.TPU_HIGHEST: _on_tpu("highest", "6 bfloat16 passes"),
    setups.DOUBLE: SetupRecipe(
        "double precision throughout, which a TPU does not have",
        'jax.config.update("jax_enable_x64", True)',
        "torch.set_default_dtype(torch.float64)",
    ),
}
