"""The floating-point things that a call takes, and the results that it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree

from qnumcheck.frontends.torch.tensors import is_inexact
from qnumcheck.frontends.variables import owner_of
from qnumcheck.program.types import is_float


@dataclass(frozen=True)
class Held:
    """A tensor, a Python float or a NumPy array, in the argument of that ``number``.

    The parameters of a module that is itself the function have no number.
    """

    name: str
    value: Any
    number: int | None
    is_parameter: bool = False


def modules(function: Any, arguments: Sequence[Any]) -> list[tuple[int | None, Any]]:
    found = [(None, owner_of(function)), *enumerate(arguments)]
    return [(number, x) for number, x in found if isinstance(x, torch.nn.Module)]


def of(function: Any, arguments: Sequence[Any]) -> list[Held]:
    parameters = {
        id(x): Held(f"parameter {name}", x, number, is_parameter=True)
        for number, module in modules(function, arguments)
        for name, x in module.named_parameters()
        if is_inexact(x)
    }
    return [*parameters.values()] + [
        Held(f"argument {number + 1}{_pytree.keystr(path)}", leaf, number)
        for number, argument in enumerate(arguments)
        for path, leaf in _pytree.tree_leaves_with_path(argument)
        if _is_a_number(leaf) and id(leaf) not in parameters
    ]


def differentiated(held: Sequence[Held], argnums: Sequence[int]) -> list[int]:
    """A module that is the function goes by its parameters, if it has any to train."""
    places = [
        place
        for place, x in enumerate(held)
        if torch.is_tensor(x.value) and (x.value.requires_grad or not x.is_parameter)
    ]
    own = [place for place in places if held[place].number is None]
    return own or [place for number in argnums for place in places if held[place].number == number]


def replaced(arguments: Sequence[Any], held: Sequence[Held], values: Sequence[Any]) -> Any:
    """Return the arguments with other values for what they hold. Parameters stay in place."""
    parameters = {id(x.value) for x in held if x.is_parameter}
    given = (value for x, value in zip(held, values, strict=True) if not x.is_parameter)
    return _pytree.tree_map_only(
        lambda leaf: _is_a_number(leaf) and id(leaf) not in parameters,
        lambda _: next(given),
        tuple(arguments),
    )


def results_as(change: Callable[[Any], Any], result: Any) -> Any:
    """Change each number or array of a result, in the order of JAX's pytrees, and drop the rest."""
    if isinstance(result, Mapping):
        return {key: results_as(change, result[key]) for key in sorted(result)}
    if isinstance(result, list | tuple):
        items = [results_as(change, each) for each in result]
        rebuild = list if isinstance(result, list) else getattr(result, "_make", tuple)
        return rebuild(items)
    is_numeric = isinstance(result, torch.Tensor | int | float | complex) or is_float(result)
    return change(result) if is_numeric else None


def results_in(result: Any) -> list[Any]:
    found: list[Any] = []
    results_as(found.append, result)
    return found


def _is_a_number(leaf: Any) -> bool:
    is_array = isinstance(leaf, np.ndarray) and is_float(leaf)
    return is_array or is_inexact(leaf) or isinstance(leaf, float)
