"""Makes each call that a tracked value meets, on plain values, and tells the recorder of it."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.numpy import twins
from qnumcheck.frontends.numpy.routes import Route
from qnumcheck.frontends.numpy.tracked import TrackedArray, TrackedNumber, mapped, plain, tracked
from qnumcheck.frontends.numpy.values import (
    Values,
    is_numeric,
    is_worth_tracking,
    leaves,
    positions,
)
from qnumcheck.frontends.recording.recorder import Recorder, Twin, Value, values_in
from qnumcheck.program.types import is_float, is_inexact

Function = Callable[..., Any]

# What each decision on a float comes down to, where that is not whether it is zero.
_DECISIONS: dict[Any, tuple[Function, Twin]] = {
    int: (np.trunc, jnp.trunc),
    math.floor: (np.floor, jnp.floor),
    math.ceil: (np.ceil, jnp.ceil),
}
_LARGEST_DECISION = 2**62


class Observer:
    """Each public method from ``call`` on is a *way* to treat a function, its first argument."""

    def __init__(self, recorder: Recorder, routes: Mapping[Any, Route]) -> None:
        self.recorder, self._routes = recorder, routes
        self.values = Values(recorder)

    def way_of(self, function: Function) -> str | None:
        return self._routes[function].way if function in self._routes else None

    def call(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        """For a question about shapes or dtypes."""
        return function(*plain(args), **plain(kwargs))

    def create(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        """Track a new buffer. What ``empty`` leaves in it would differ from run to run."""
        made = self.call(function, *args, **kwargs)
        if not is_worth_tracking(made):
            return made
        made[...] = 0
        self.values.lose_sight()
        return tracked(made)

    def leave(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        """For a function whose result the record cannot follow."""
        values = [
            self.values.of(x) for x in leaves([args, [*kwargs.values()]]) if self.values.sees(x)
        ]
        for value in filter(self.values.depends, values):
            self.recorder.left(value)
        result = self.call(function, *args, **kwargs)
        is_number = function in (float, complex) and is_float(values[0].array)
        return self.values.let_go(result, values[0]) if is_number else result

    def decide(self, function: Function, x: Any, /, *args: Any, **kwargs: Any) -> Any:
        """For a function that reads only which entries are zero, or only a whole part."""
        value, result = self.values.of(x), self.call(function, x, *args, **kwargs)
        if is_float(value.array):
            if function not in _DECISIONS:
                [value] = self.recorder.apply("!=", operator.ne, [value, 0], {}, [value.array != 0])
            elif abs(result) < _LARGEST_DECISION:
                whole, twin = _DECISIONS[function]
                made = np.asarray(whole(value.array)).astype(np.int64)
                [value] = self.recorder.apply(function.__name__, twin, [value], {}, [made])
        if self.values.depends(value):
            self.recorder.left(value)
        return result

    def compute(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        """For a function with a twin, or with no rule at all."""
        if function is np.where and len(args) == 1:
            return self.decide(function, *args)
        if not all(map(_is_known, leaves(args))):
            return self.leave(function, *args, **kwargs)
        route = self._routes.get(function) or Route(function.__name__, "compute")
        # The operands are read first, as the call may write over them.
        operands = list(map(self._operand, args))
        options = {
            key: self._operand(x)
            for key, x in kwargs.items()
            if key not in twins.IGNORED and type(x).__name__ != "_NoValueType"
        }
        twin, outs = route.twin, list(leaves(kwargs.get("out")))
        if options.get("where") is True:
            del options["where"]
        if isinstance(function, np.ufunc) and "where" in options:
            twin = twins.masked(twin) if twin and outs[0] is not None else None
            operands.insert(0, self._operand(outs[0]))
        made, structure = jax.tree.flatten(self.call(function, *args, **kwargs))
        if not (made and all(map(is_numeric, made))):
            self.leave(_nothing, args, kwargs)
            return jax.tree.unflatten(structure, made)
        results = list(map(np.array, made))
        values = self._recorded(function, route, twin, operands, options, results)
        return jax.tree.unflatten(structure, map(self.values.holding, made, values))

    def ufunc(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if function.__name__ == "at":
            self._at(function, *args)
            return None
        listed = (self.convert(np.array, x) if type(x) in (list, tuple) else x for x in args)
        out, *others = kwargs.get("out", [None])
        if isinstance(out, TrackedNumber):
            # NumPy asked an earlier ufunc for an array of no dimensions, and did not pass that on.
            result = self.compute(function, *listed, dtype=out.dtype)
            out.number, out.value = result.number, result.value
            return out
        result = self.compute(function, *listed, **kwargs)
        return out if isinstance(out, TrackedArray) and not others else result

    def convert(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        """For a function that makes an array of the same entries, in the same order."""
        made = self.call(function, *args, **kwargs)
        self.values.lose_sight()
        data = args[0] if args else next(x for k, x in kwargs.items() if k in ("a", "object"))
        if isinstance(data, TrackedArray) and _is_same_array(data, made):
            return data
        return self._moved(data, made, lambda places: np.reshape(places, np.shape(made)))

    def move(self, function: Function, data: Any, /, *args: Any, **kwargs: Any) -> Any:
        """For a function that picks or joins entries. Its other arguments say which."""
        out = kwargs.pop("out", None)
        args, kwargs = self.leave(lambda *x: x, args, kwargs)
        made = function(plain(data), *args, **kwargs)
        kwargs.pop("dtype", None)
        result = self._moved(data, made, lambda places: function(places, *args, **kwargs))
        if out is None:
            return result
        self.set(operator.setitem, out, ..., result)
        return out

    def get(self, function: Function, array: Any, index: Any) -> Any:
        index = self.leave(twins.identity, index)
        made = function(plain(array), index)
        if is_numeric(made) and not np.ndim(made) and (view := _view(array, index)) is not None:
            is_view = np.may_share_memory(made, view)
            return (
                tracked(made)
                if is_view
                else self.values.holding(made, self.values.memory.read(view))
            )
        return self._moved(array, made, lambda places: places[index])

    def set(self, function: Function, array: Any, index: Any, new: Any) -> None:
        index = self.leave(twins.identity, index)
        if not all(map(is_numeric, leaves([array, new]))):
            self.leave(function, array, index, new)
            return
        view = _view(array, index) if function is operator.setitem else None
        sources, (*old, places) = self.values.numbered([new] if view is not None else [array, new])
        function(plain(array), index, plain(new))
        if view is None:
            view, target = np.asarray(array), old[0]
            function(target, index, places)
        else:
            target = np.empty(view.shape, int)
            target[...] = places
        self.values.memory.write(view, self.values.taken(sources, target, view))

    def copy_to(self, function: Function, /, dst: Any, src: Any, *args: Any, **kwargs: Any) -> None:
        """For ``np.copyto``. A trial on a copy raises whatever the call itself would."""
        self.call(function, np.array(dst), src, *args, **kwargs)
        if (where := kwargs.get("where", True)) is not True:
            src = self.compute(np.where, where, src, dst)
        self.set(operator.setitem, dst, ..., src)

    def _at(self, function: Any, array: Any, index: Any, *others: Any) -> None:
        """``np.add.at`` is how autograd takes back an index."""
        index = self.leave(twins.identity, index)
        if function.__self__ is not np.add:
            self.leave(function, array, index, *others)
            return
        old, terms = self.values.of(array), self.values.of(*others)
        self.call(function, array, index, *others)
        places = np.asarray(positions(old.array)[index])
        terms = self.values.cast(terms, array.dtype)
        new = self.recorder.add_at(old, places, terms, np.array(array))
        self.values.memory.write(np.asarray(array), new)

    def _recorded(
        self,
        function: Function,
        route: Route,
        twin: Twin | None,
        operands: list[Any],
        options: dict[str, Any],
        results: list[Array],
    ) -> list[Value]:
        recorder, values = self.recorder, list(values_in([operands, *options.values()]))
        arrays = [*results, *(x.array for x in values)]
        is_whole = not any(map(is_float, arrays)) and not any(map(is_inexact, operands))
        ties = {"ties": Value(results[0])} if function is np.argsort else {}
        if is_whole and not any(values_in(options.values())):

            def redo(*others: Array) -> list[Array]:
                given = iter(others)
                args = mapped(lambda x: next(given) if isinstance(x, Value) else x, operands)
                return list(map(np.asarray, jax.tree.leaves(function(*args, **options))))

            return recorder.on_true_integers(
                route.name, twin, operands, options | ties, results, redo
            )
        twin = twin and twins.fitted(route.name, twin, arrays[len(results) :], results)
        if twin is None and not any(map(self.values.depends, values)):
            return list(map(recorder.constant, results))
        return recorder.apply(route.name, twin, operands, options | ties, results)

    def _operand(self, x: Any) -> Any:
        """Return a value of the record, or else a setting such as an axis, or a Python number."""
        if type(x) in (list, tuple):
            is_array = self.values.sees(x) or any(map(is_inexact, leaves(x)))
            return self.values.of(x) if is_array else plain(x)
        if type(x) in (float, complex) and not self.values.sees(x):
            return x
        if isinstance(x, int | np.integer) and not self.values.sees(x):
            return x if isinstance(x, bool) else int(x)
        return self.values.of(x) if is_numeric(x) else x

    def _moved(self, data: Any, made: Any, arrange: Function) -> Any:
        """Return a result whose entries come from ``data``, as ``arrange`` moves positions."""
        if not self.values.sees(data):
            return tracked(made) if is_worth_tracking(made) else made
        if not all(map(is_numeric, [made, *leaves(data)])):
            self.leave(_nothing, data)
            return made
        if isinstance(data, np.ndarray) and np.may_share_memory(made, plain(data)):
            return tracked(made)
        sources, places = self.values.numbered(data)
        return self.values.holding(made, self.values.taken(sources, arrange(places), made))


def _nothing(*_: object) -> None:
    return None


def _is_known(x: Any) -> bool:
    """Tell whether an argument is numbers that a record can hold, or else a mere setting."""
    return isinstance(x, str | type | np.dtype | None | type(...)) or is_numeric(x)


def _is_same_array(data: Any, made: Any) -> bool:
    is_alike = data.shape == np.shape(made) and data.plain_class is type(made)
    return is_alike and data.strides == made.strides and np.may_share_memory(made, plain(data))


def _view(array: Any, index: Any) -> Array | None:
    """Return the part of an array that an index selects, unless that takes a copy."""
    parts = index if isinstance(index, tuple) else (index,)
    basic = (int, np.integer, slice, type(None), type(...))
    if not all(isinstance(x, basic) and not isinstance(x, bool) for x in parts):
        return None
    view: Array = np.asarray(array)[parts if any(x is ... for x in parts) else (*parts, ...)]
    return view
