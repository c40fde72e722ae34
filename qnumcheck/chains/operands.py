"""The matrices and the vector that a user gives for a set of chains, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from qnumcheck.chains.interning import Label
from qnumcheck.core.errors import UsageError
from qnumcheck.core.wording import did_you_mean
from qnumcheck.tensors import without_tensors

Gates: TypeAlias = Mapping[Any, ArrayLike] | ArrayLike


@dataclass(frozen=True)
class Operands:
    """Arrays of NumPy or JAX, in the dtypes in which they were given."""

    stacks: list[Any]
    """Stacks of matrices that, end to end, hold the gate of each label in turn."""
    vector: Any
    size: int


def operands(labels: Sequence[Label], gates: Gates, vector: ArrayLike | None) -> Operands:
    if isinstance(gates, Mapping):
        matrices = _matrices(gates)
        if missing := [label for label in labels if label not in matrices]:
            hint = did_you_mean(str(missing[0]), (key for key in gates if isinstance(key, str)))
            raise UsageError(f"gates has no matrix for the label {_some(missing)}.{hint}")
        stacks = [matrices[label][None] for label in labels]
        size = next((len(matrix) for matrix in matrices.values()), None)
    elif isinstance(gates, list | tuple):
        _check_indices(labels, len(gates))
        return operands(labels, dict(enumerate(gates)), vector)
    else:
        stack = as_array(gates, "gates")
        if stack.ndim != 3 or not stack.shape[1] == stack.shape[2] > 0:
            raise UsageError(
                f"gates has shape {stack.shape}; give a mapping from labels to square matrices, "
                "or a stack of them with shape (labels, d, d)"
            )
        _check_indices(labels, len(stack))
        stacks, size = [stack[np.array(labels, np.int32)]], stack.shape[1]

    if vector is not None:
        vector = as_array(vector, "the vector")
        if vector.ndim != 1 or not len(vector) or size not in (None, len(vector)):
            wanted = f"the gates are {size}×{size}: its length must be {size}"
            raise UsageError(
                f"the vector has shape {vector.shape}, but {wanted if size else 'it must be (d,)'}"
            )
        size = len(vector)
    if size is None:
        raise UsageError("gates is empty, so the size of the matrices is not known")
    return Operands(stacks, vector, size)


def as_array(value: object, name: str) -> Any:
    """Return an array of numbers. What is not JAX's stays in NumPy, and so keeps its precision."""
    value = without_tensors(value)
    try:
        try:
            array: Any = value if isinstance(value, jax.Array) else np.asarray(value)
        except jax.errors.TracerArrayConversionError:
            array = jnp.asarray(value)
    except (TypeError, ValueError):
        array = np.array(None)
    if not (jnp.issubdtype(array.dtype, jnp.number) or array.dtype == bool):
        raise UsageError(f"{name} is not an array of numbers: {value!r:.80}")
    return array


def _matrices(gates: Mapping[Any, ArrayLike]) -> dict[Any, Any]:
    matrices = {label: as_array(gate, f"gate {label!r:.60}") for label, gate in gates.items()}
    for label, matrix in matrices.items():
        if matrix.ndim != 2 or not matrix.shape[0] == matrix.shape[1] > 0:
            raise UsageError(f"gate {label!r:.60} has shape {matrix.shape}: not a square matrix")
        other, first = next(iter(matrices.items()))
        if matrix.shape != first.shape:
            raise UsageError(
                f"the gates differ in size: {other!r:.60} has shape {first.shape}, "
                f"and {label!r:.60} has shape {matrix.shape}"
            )
    return matrices


def _check_indices(labels: Sequence[Label], count: int) -> None:
    if names := [label for label in labels if isinstance(label, str)]:
        raise UsageError(
            f"a stack of gates has no place for the label {_some(names)}: give a mapping, "
            "as in dict(zip(names, stack)), or use integers as labels"
        )
    if missing := [label for label in labels if not 0 <= int(label) < count]:
        raise UsageError(f"the stack of {count} gates has no matrix for the label {_some(missing)}")


def _some(labels: Sequence[Label]) -> str:
    shown = ", nor ".join(f"{label!r:.60}" for label in labels[:4])
    return shown + f", nor {len(labels) - 4:,} more" * (len(labels) > 4)
