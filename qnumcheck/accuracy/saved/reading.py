"""A saved result as the arrays that the function's own outputs would be."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import jax
import numpy as np

from qnumcheck import tensors
from qnumcheck.core.errors import UsageError
from qnumcheck.core.formats import format_of
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.capture import Capture
from qnumcheck.program.types import ArrayType, is_float, is_opaque


def saved_values(capture: Capture, result: Any) -> tuple[list[Any], list[str]]:
    """Return an array for each output, and notes on those that were saved in another dtype."""
    structure: Any
    places, structure = jax.tree.flatten(
        _plain(capture.structure.unflatten(range(len(capture.names))))
    )
    result = _unnamed(result, is_single=jax.tree_util.treedef_is_leaf(structure))
    try:
        by_place = dict(zip(places, structure.flatten_up_to(_plain(result)), strict=True))
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"result= must have the structure of the function's result, {structure}, "
            f"and not {jax.tree.structure(_plain(result))!s:.200}"
        ) from error
    values, notes = [], []
    for place, (name, kind) in enumerate(zip(capture.names, capture.results, strict=True)):
        leaf = by_place[place]
        if is_opaque(kind):
            values.append(leaf)
            continue
        saved = _array(name, leaf, kind)
        values.append(saved.astype(kind.dtype))
        if not (hasattr(leaf, "dtype") and is_float(saved) and is_float(kind)):
            continue
        is_narrower = format_of(saved.dtype).bits < format_of(kind.dtype).bits
        if is_narrower or not np.array_equal(saved, values[-1], equal_nan=True):
            notes.append(
                f"{name} was saved in {saved.dtype}, and is judged in {kind.dtype}, which the "
                "function gives here. Check in the dtype that the device used."
            )
    return values, notes


def as_it_was_saved(array: Array) -> Array:
    """NumPy's files have no name for bfloat16, and give it back as two raw bytes."""
    return array.view(jax.dtypes.bfloat16) if array.dtype == np.dtype("V2") else array


def _unnamed(result: Any, is_single: bool) -> Any:
    """``np.savez`` calls the arrays that it is given by position ``arr_0``, ``arr_1`` and so on."""
    if not isinstance(result, Mapping):
        return result
    if is_single and len(result) == 1:
        return next(iter(result.values()))
    names = [f"arr_{place}" for place in range(len(result))]
    return [result[name] for name in names] if set(names) == set(result) else result


def _plain(tree: Any) -> Any:
    """Saving does not keep the class of a tuple or of a mapping."""
    if isinstance(tree, Mapping):
        return {key: _plain(value) for key, value in tree.items()}
    return list(map(_plain, tree)) if isinstance(tree, list | tuple) else tree


def _array(name: str, leaf: Any, kind: ArrayType) -> Array:
    try:
        saved = as_it_was_saved(np.asarray(tensors.without_tensors(leaf)))
    except (TypeError, ValueError, RuntimeError) as error:
        raise UsageError(f"the saved {name} is no array: {error}") from error
    if not (is_float(saved) or saved.dtype.kind in "biu"):
        hint = ": read a file with np.load" if isinstance(leaf, str | PurePath) else ""
        raise UsageError(f"the saved {name} must be an array of numbers, not {leaf!r:.80}{hint}")
    if saved.shape != kind.shape:
        raise UsageError(
            f"the saved {name} has shape {saved.shape}, but the function gives {kind.shape}"
        )
    loses_a_part = saved.dtype.kind == "c" and kind.dtype.kind != "c"
    if loses_a_part or not (is_float(kind) or np.array_equal(saved, saved.astype(kind.dtype))):
        raise UsageError(f"the saved {name} is {saved.dtype}, but the function gives {kind.dtype}")
    return saved
