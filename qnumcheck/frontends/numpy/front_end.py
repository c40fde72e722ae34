"""A function of NumPy arrays or Python numbers, called plainly and under a recording."""

from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jax
import numpy as np
import scipy

from qnumcheck.core.errors import UnsupportedError, UsageError
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.capture import Capture
from qnumcheck.frontends.front_end import Change, Uncaptured
from qnumcheck.frontends.numpy.autograd import AutogradDerivative
from qnumcheck.frontends.numpy.observer import Observer
from qnumcheck.frontends.numpy.patches import patched
from qnumcheck.frontends.numpy.routes import Route, routes
from qnumcheck.frontends.numpy.tracked import NUMBERS, observing, tracked
from qnumcheck.frontends.pennylane import gate_lines
from qnumcheck.frontends.pytrees import float_leaves, named_outputs
from qnumcheck.frontends.recording.front_end import RecordingFrontEnd, users_call
from qnumcheck.frontends.recording.recorder import Recorder
from qnumcheck.program.types import is_float


class NumpyFrontEnd(RecordingFrontEnd):
    framework = "numpy"
    sees_leaks = False
    hidden = tuple(f"{Path(x.__file__ or '').parent / '_'}"[:-1] for x in (jax, np, scipy))

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._routes: Mapping[Any, Route] = {}
        self._stand_in: Callable[[Any], Any] = copied
        self._own: list[Array] = []

    def __call__(self, arguments: Sequence[Any]) -> tuple[Capture, list[Any]]:
        """The plain call comes first, so that imports and caches are filled with plain things."""
        self._own = list(self.results(arguments).values())
        self._routes = routes()
        objects = [x for x in jax.tree.leaves(arguments) if not isinstance(x, np.ndarray)]
        with patched(self._routes, [self._function, *objects]) as self._stand_in:
            try:
                capture, arrays = super().__call__(arguments)
            except UsageError as error:
                if not any(is_float(x) and x.size for x in self._own):
                    raise
                raise Uncaptured(f"only while it was being recorded, {error}") from error
        if [(x.shape, x.dtype) for x in capture.results] != [(x.shape, x.dtype) for x in self._own]:
            raise Uncaptured("while it is being recorded, the function returns another type")
        return capture, arrays

    def results(self, arguments: Sequence[Any], change: Change | None = None) -> dict[str, Array]:
        arrays = map(change or np.asarray, self.arrays(arguments))
        given = _rebuilt(arguments, lambda x: _like(x, next(arrays)) if _is_input(x) else copied(x))
        with users_call():
            return named_outputs(jax.tree.map(_numbers, self._function(*given)))

    def arrays(self, arguments: Sequence[Any]) -> list[Array]:
        return [np.array(x) for x in jax.tree.leaves(tuple(arguments)) if _is_input(x)]

    def unrecorded(self, arguments: Sequence[Any], arrays: Sequence[Array]) -> list[Array]:
        return self._own

    def record(self, recorder: Recorder, arguments: Sequence[Any], arrays: Sequence[Array]) -> Any:
        observer, remaining = Observer(recorder, self._routes), iter(arrays)

        def followed(x: Any) -> Any:
            if _is_input(x):
                return observer.values.argument(_like(x, next(remaining)))
            return tracked(copied(x)) if isinstance(x, np.ndarray) else self._stand_in(x)

        given = _rebuilt(arguments, followed)
        with gate_lines(), observing(observer):
            result = jax.tree.map(_numbers, self._stand_in(self._function)(*given))
        if recorder.leak and not arrays:
            raise Uncaptured("a value leaves the record, and there is no argument to follow it by")
        return jax.tree.map(observer.values.result, result)

    def differentiated(self, arguments: Sequence[Any], argnums: Sequence[int]) -> dict[int, str]:
        places = [i for i, x in enumerate(jax.tree.leaves(tuple(arguments))) if _is_input(x)]
        return {places.index(i): name for i, name in float_leaves(arguments, argnums).items()}

    def derivative(
        self, argnums: Sequence[int], weights: Sequence[Array] | None = None
    ) -> "NumpyFrontEnd":
        if not find_spec("autograd"):
            raise UnsupportedError("NumPy code is differentiated by autograd: pip install autograd")
        return NumpyFrontEnd(AutogradDerivative(self._function, argnums, weights))


def copied(leaf: Any) -> Any:
    return leaf.copy(order="K") if isinstance(leaf, np.ndarray) else leaf


def _is_input(leaf: Any) -> bool:
    is_numpy = isinstance(leaf, np.ndarray | np.generic) and not hasattr(leaf, "mask")
    return isinstance(leaf, float | complex) or (is_numpy and is_float(leaf))


def _like(leaf: Any, array: Array) -> Any:
    """Return an array's numbers in the class of an argument."""
    if not isinstance(leaf, np.ndarray):
        return array[()] if isinstance(leaf, np.generic) else array.item()
    made = leaf.astype(array.dtype)
    np.asarray(made)[...] = array
    return made


def _rebuilt(arguments: Sequence[Any], change: Callable[[Any], Any]) -> Any:
    """Change each leaf, but keep the order of dictionaries, which JAX sorts."""

    def ordered(old: Any, new: Any) -> Any:
        if type(old) is dict:
            return {key: ordered(each, new[key]) for key, each in old.items()}
        return type(old)(map(ordered, old, new)) if type(old) in (list, tuple) else new

    return ordered(tuple(arguments), jax.tree.map(change, tuple(arguments)))


def _numbers(leaf: Any) -> Any:
    """Return a leaf of the result as a number or an array, or as ``None`` if it is text."""
    if isinstance(leaf, str):
        return None
    if not isinstance(leaf, (*NUMBERS, np.ndarray)) and hasattr(leaf, "__array__"):
        leaf = leaf.__array__()
    if isinstance(leaf, NUMBERS) or (isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biufc"):
        return leaf
    raise UsageError(
        f"the function returns an object of the class {type(leaf).__name__}, which holds no "
        "numbers that can be read. Return its array."
    )
