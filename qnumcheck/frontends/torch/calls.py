"""One call of an operation of torch's, with its arguments by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.torch.tensors import array_of, tensor_of, tensors_in

#: The kernels under this key only call other operations.
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


@dataclass(frozen=True)
class Schema:
    """``name`` is that of the form which writes to no argument: ``add`` for ``add_``."""

    name: str
    positional: tuple[str, ...]
    written: tuple[str, ...]
    #: The arguments that only take results.
    outs: tuple[str, ...]
    is_view: bool
    is_composite: bool
    is_random: bool
    has_dynamic_shape: bool


@cache
def schema_of(operation: Any) -> Schema:
    namespace, _, name = operation._schema.name.partition("::")
    arguments, tags = operation._schema.arguments, operation.tags
    name = name if name.endswith("__") else name.removesuffix("_")
    return Schema(
        name if namespace == "aten" else f"{namespace}.{name}",
        tuple(x.name for x in arguments if not x.kwarg_only),
        tuple(x.name for x in arguments if x.alias_info and x.alias_info.is_write),
        tuple(x.name for x in arguments if x.is_out),
        operation.is_view or torch.Tag.inplace_view in tags or name in ("_unsafe_view", "set"),
        _has_kernel(operation, COMPOSITE) and not _has_kernel(operation, torch._C.DispatchKey.CPU),
        torch.Tag.nondeterministic_seeded in tags,
        torch.Tag.dynamic_output_shape in tags,
    )


def _has_kernel(operation: Any, key: Any) -> bool:
    is_known = torch._C._dispatch_has_kernel(operation.name())
    return bool(is_known and torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), key))


@dataclass(frozen=True)
class TorchCall:
    operation: Any
    schema: Schema
    arguments: dict[str, Any]

    @property
    def inputs(self) -> dict[str, Any]:
        if not self.schema.outs:
            return self.arguments
        return {name: x for name, x in self.arguments.items() if name not in self.schema.outs}

    def split(self, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Return some arguments as positional and keyword ones."""
        positional = self.schema.positional
        args = [x for name, x in arguments.items() if name in positional]
        return args, {name: x for name, x in arguments.items() if name not in positional}

    def run(self, /, **changes: Any) -> Any:
        args, kwargs = self.split(self.arguments | changes)
        return self.operation(*args, **kwargs)

    def results(self, returned: Any) -> list[Any]:
        """Return the tensors that were made, with ``None`` for each that was not asked for."""
        if returned is None:
            return list(tensors_in(map(self.arguments.get, self.schema.written)))
        return list(returned) if isinstance(returned, list | tuple) else [returned]


def mapped(change: Callable[[Any], Any], argument: Any) -> Any:
    """Change each tensor of an argument."""
    if isinstance(argument, list | tuple):
        return [mapped(change, each) for each in argument]
    return change(argument) if isinstance(argument, torch.Tensor) else argument


def on_arrays(
    run: Callable[..., Any], arguments: dict[str, Any], usual: Sequence[Array]
) -> Callable[..., Sequence[Array]]:
    """Return ``run`` for arrays in place of the tensors of its arguments.

    A replay on moved inputs may find an index out of range, and then gets the ``usual`` results.
    """

    def redo(*arrays: Array) -> Sequence[Array]:
        given = iter(arrays)
        changed = {k: mapped(lambda _: tensor_of(next(given)), x) for k, x in arguments.items()}
        try:
            return [array_of(x) for x in tensors_in([run(**changed)])]
        except (IndexError, RuntimeError):
            return usual

    return redo
