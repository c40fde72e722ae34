"""torch's tensors as NumPy arrays. torch is never imported here: whoever has a tensor has."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qnumcheck.core.errors import UsageError
from qnumcheck.core.loading import is_instance


def is_tensor(value: object) -> bool:
    return is_instance(value, "torch", "Tensor")


def numpy_dtype(dtype: object) -> np.dtype[Any]:
    """Return NumPy's dtype for one of torch's. For complex32 it is complex64, which holds it."""
    import jax.numpy as jnp  # It teaches NumPy bfloat16 and the 8-bit floats.

    return jnp.dtype(str(dtype).removeprefix("torch.").replace("complex32", "complex64"))


def as_numpy(tensor: Any) -> NDArray[Any]:
    """Return a tensor's exact values in its own dtype. The array may share the tensor's memory."""
    try:
        dtype, plain = numpy_dtype(tensor.dtype), tensor.detach().to_dense()
        if plain.is_complex() and plain.itemsize < 8:
            plain = plain.cfloat()
        elif plain.is_floating_point() and plain.itemsize < 4:
            plain = plain.float()
        return np.asarray(plain.numpy(force=True), dtype)
    except (TypeError, RuntimeError) as error:
        raise UsageError(f"cannot read the values of a tensor: {error}") from error


def without_tensors(value: Any) -> Any:
    """Replace a tensor, or those in nested lists and tuples, by arrays. All else stays."""
    if is_tensor(value):
        return as_numpy(value)
    if "torch" in sys.modules and type(value) in (list, tuple):
        return type(value)(map(without_tensors, value))
    return value
