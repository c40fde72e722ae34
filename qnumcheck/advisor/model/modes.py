"""What makes a model's runs comparable: the same random numbers, and a reference all in float64."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

# These turn one seed into different numbers in each dtype. Dropout's masks are the same in all.
_DRAWS = {"rand", "randn", "rand_like", "randn_like", "normal"}
_DRAWS_IN_PLACE = {"normal_", "uniform_", "exponential_", "log_normal_", "cauchy_"}


def _as(real: torch.dtype, value: Any) -> Any:
    """Give a tensor of floats, or such a dtype, another precision."""
    if isinstance(value, torch.Tensor):
        return value.to(_as(real, value.dtype))
    if isinstance(value, torch.dtype) and (value.is_floating_point or value.is_complex):
        return real.to_complex() if value.is_complex else real
    return value


class SameDraws(TorchDispatchMode):  # type: ignore[misc]
    """Draws each random number in float32, and then gives it the dtype that was asked for."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        if name not in _DRAWS | _DRAWS_IN_PLACE or "out" in kwargs:
            return func(*args, **kwargs)
        like = next((each.dtype for each in args if isinstance(each, torch.Tensor)), None)
        dtype = kwargs.get("dtype") or like or torch.get_default_dtype()
        if any(argument.name == "dtype" for argument in func._schema.arguments):
            kwargs = {**kwargs, "dtype": _as(torch.float32, dtype)}
        drawn = func(*(_as(torch.float32, each) for each in args), **kwargs)
        return args[0].copy_(drawn) if name in _DRAWS_IN_PLACE else drawn.to(dtype)


class AllInDouble(TorchDispatchMode):  # type: ignore[misc]
    """Widens every operation, so that a ``.float()`` in the model's own code loses nothing."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not (func.is_view or func._schema.is_mutable):
            args, kwargs = tree_map(lambda each: _as(torch.float64, each), (args, kwargs))
        return func(*args, **kwargs or {})
