import numpy as np
import pytest


@pytest.fixture
def telltale():
    """A matrix whose square starts with 1.0 after one bfloat16 pass, and with 1.0078… otherwise."""
    import jax.numpy as jnp

    return jnp.asarray(np.float32(1 + 2**-8) * np.eye(2, dtype=np.float32))
