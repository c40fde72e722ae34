"""Makes each call that a tracked value meets, on plain values, and tells the recorder of it."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.numpy import twins
from qnumcheck.frontends.numpy.routes import Route
from qnumcheck.frontends.numpy.tracked import (
    NUMBERS,
    TrackedArray,
    TrackedNumber,
    mapped,
    plain,
    tracked,
    tracked_number,
)
from qnumcheck.frontends.recording.memory import Memory
from qnumcheck.frontends.recording.recorder import Place, Recorder, Twin, Value, values_in
from qnumcheck.program.types import is_float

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
        self._recorder, self._memory, self._routes = recorder, Memory(recorder), routes
        self._token = object()
        # The Python numbers that have left the record, by their ``id``.
        self._gone: dict[int, tuple[complex, Value]] = {}
        self._dependent: set[Value] = set()
        self._examined = 0
        self._last_seen: Place | None = None

    def way_of(self, function: Function) -> str | None:
        return self._routes[function].way if function in self._routes else None

    def argument(self, given: Any) -> Any:
        value = self._recorder.argument(np.array(given))
        self._dependent.add(value)
        return self._holding(given, value)

    def sees(self, nested: Any) -> bool:
        """Tell whether anything in some lists and tuples is followed by the record."""
        return any(
            isinstance(x, TrackedArray | TrackedNumber) or id(x) in self._gone
            for x in _leaves(nested)
        )

    def lose_sight(self) -> None:
        """Note a line at which compiled code may fill an array, in case that is the result."""
        self._last_seen = self._recorder.place()

    def result(self, returned: Any) -> Value:
        """``complex(z)`` hides which object it was made of, so a long number is known by value."""
        self._recorder.fixed_place = self._last_seen
        if not self.sees(returned) and isinstance(returned, float | complex):
            for number, value in reversed(self._gone.values()):
                is_long = returned != complex(np.complex64(returned))
                if is_long and np.array_equal(number, returned, equal_nan=True):
                    return self._cast(value, np.asarray(returned).dtype)
        return self._value(returned)

    def call(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        """For a question about shapes or dtypes."""
        return function(*plain(args), **plain(kwargs))

    def create(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        """Track a new buffer. What ``empty`` leaves in it would differ from run to run."""
        made = self.call(function, *args, **kwargs)
        if not is_worth_tracking(made):
            return made
        made[...] = 0
        self.lose_sight()
        return tracked(made)

    def leave(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        """For a function whose result the record cannot follow."""
        values = [self._value(x) for x in _leaves([args, [*kwargs.values()]]) if self.sees(x)]
        for value in filter(self._depends, values):
            self._recorder.left(value)
        result = self.call(function, *args, **kwargs)
        if function in (float, complex) and is_float(values[0].array):
            # This is a fresh object, as the number itself may also be a constant of the function's.
            share = self._recorder.share if self._depends(values[0]) else 0
            result = function(np.array(result * (1 - share) or share if share else result))
            self._gone[id(result)] = result, self._reshaped(values[0], ())
        return result

    def decide(self, function: Function, x: Any, /, *args: Any, **kwargs: Any) -> Any:
        """For a function that reads only which entries are zero, or only a whole part."""
        value, result = self._value(x), self.call(function, x, *args, **kwargs)
        if is_float(value.array):
            if function not in _DECISIONS:
                [value] = self._recorder.apply(
                    "!=", operator.ne, [value, 0], {}, [value.array != 0]
                )
            elif abs(result) < _LARGEST_DECISION:
                whole, twin = _DECISIONS[function]
                made = np.asarray(whole(value.array)).astype(np.int64)
                [value] = self._recorder.apply(function.__name__, twin, [value], {}, [made])
        if self._depends(value):
            self._recorder.left(value)
        return result

    def compute(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        """For a function with a twin, or with no rule at all."""
        if function is np.where and len(args) == 1:
            return self.decide(function, *args)
        if not all(map(_is_known, _leaves(args))):
            return self.leave(function, *args, **kwargs)
        route = self._routes.get(function) or Route(function.__name__, "compute")
        # The operands are read first, as the call may write over them.
        operands = list(map(self._operand, args))
        options = {
            key: self._operand(x)
            for key, x in kwargs.items()
            if key not in twins.IGNORED and type(x).__name__ != "_NoValueType"
        }
        twin, outs = route.twin, list(_leaves(kwargs.get("out")))
        if options.get("where") is True:
            del options["where"]
        if isinstance(function, np.ufunc) and "where" in options:
            twin = twins.masked(twin) if twin and outs[0] is not None else None
            operands.insert(0, self._operand(outs[0]))
        made, structure = jax.tree.flatten(self.call(function, *args, **kwargs))
        if not (made and all(map(_is_numeric, made))):
            self.leave(_nothing, args, kwargs.values())
            return jax.tree.unflatten(structure, made)
        results = list(map(np.array, made))
        values = self._recorded(function, route, twin, operands, options, results)
        return jax.tree.unflatten(structure, map(self._holding, made, values))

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
        self.lose_sight()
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
        if _is_numeric(made) and not np.ndim(made) and (view := _view(array, index)) is not None:
            is_view = np.may_share_memory(made, view)
            return tracked(made) if is_view else self._holding(made, self._memory.read(view))
        return self._moved(array, made, lambda places: places[index])

    def set(self, function: Function, array: Any, index: Any, new: Any) -> None:
        index = self.leave(twins.identity, index)
        if not all(map(_is_numeric, _leaves([array, new]))):
            self.leave(function, array, index, new)
            return
        view = _view(array, index) if function is operator.setitem else None
        sources, (*old, places) = self._numbered([new] if view is not None else [array, new])
        function(plain(array), index, plain(new))
        if view is None:
            view, target = np.asarray(array), old[0]
            function(target, index, places)
        else:
            target = np.empty(view.shape, int)
            target[...] = places
        self._memory.write(view, self._taken(sources, target, view))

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
        old, terms = self._value(array), self._value(*others)
        self.call(function, array, index, *others)
        places, terms = np.asarray(_positions(old.array)[index]), self._cast(terms, array.dtype)
        new = self._recorder.add_at(old, places, terms, np.array(array))
        self._memory.write(np.asarray(array), new)

    def _recorded(
        self,
        function: Function,
        route: Route,
        twin: Twin | None,
        operands: list[Any],
        options: dict[str, Any],
        results: list[Array],
    ) -> list[Value]:
        recorder, values = self._recorder, list(values_in([operands, *options.values()]))
        arrays = [*results, *(x.array for x in values)]
        is_whole = not any(map(is_float, arrays)) and not any(map(_is_inexact, operands))
        if is_whole and not any(values_in(options.values())):

            def redo(*others: Array) -> list[Array]:
                given = iter(others)
                args = mapped(lambda x: next(given) if isinstance(x, Value) else x, operands)
                return list(map(np.asarray, jax.tree.leaves(function(*args, **options))))

            return recorder.on_integers(route.name, redo, values, results)
        twin = twin and twins.fitted(route.name, twin, arrays[len(results) :], results)
        if twin is None and not any(map(self._depends, values)):
            return list(map(recorder.constant, results))
        return recorder.apply(route.name, twin, operands, options, results)

    def _operand(self, x: Any) -> Any:
        """Return a value of the record, or else a setting such as an axis, or a Python number."""
        if type(x) in (list, tuple):
            is_array = self.sees(x) or any(map(_is_inexact, _leaves(x)))
            return self._value(x) if is_array else plain(x)
        if type(x) in (float, complex) and not self.sees(x):
            return x
        if isinstance(x, int | np.integer) and not self.sees(x):
            return x if isinstance(x, bool) else int(x)
        return self._value(x) if _is_numeric(x) else x

    def _value(self, x: Any) -> Value:
        if isinstance(x, TrackedNumber) and x.owner is self._token:
            value: Value = x.value
            return value
        if id(x) in self._gone:
            return self._cast(self._gone[id(x)][1], np.asarray(x).dtype)
        if type(x) in (list, tuple):
            x = self.convert(np.array, x)
        if isinstance(x, np.ndarray):
            return self._memory.read(np.asarray(x))
        return self._recorder.constant(np.array(plain(x)))

    def _holding(self, made: Any, value: Value) -> Any:
        """Return the tracked form of a result."""
        if not isinstance(made, np.ndarray):
            return tracked_number(made, value, self._token)
        self._memory.write(np.asarray(made), value)
        return tracked(made)

    def _moved(self, data: Any, made: Any, arrange: Function) -> Any:
        """Return a result whose entries come from ``data``, as ``arrange`` moves positions."""
        if not self.sees(data):
            return tracked(made) if is_worth_tracking(made) else made
        if not all(map(_is_numeric, [made, *_leaves(data)])):
            self.leave(_nothing, data)
            return made
        if isinstance(data, np.ndarray) and np.may_share_memory(made, plain(data)):
            return tracked(made)
        sources, places = self._numbered(data)
        return self._holding(made, self._taken(sources, np.asarray(arrange(places)), made))

    def _numbered(self, data: Any) -> tuple[list[Value], Any]:
        """Return the values in some nested data, and the data with positions for entries."""
        sources, start = list[Value](), 0

        def numbered(x: Any) -> Array:
            nonlocal start
            sources.append(self._value(x))
            places = _positions(plain(x), start)
            start += places.size
            return places

        return sources, mapped(numbered, data)

    def _taken(self, sources: Sequence[Value], places: Array, made: Any) -> Value:
        result = np.array(made)
        sources = [self._cast(source, result.dtype) for source in sources]
        places = places.reshape(result.shape)
        if len(sources) == 1 and np.array_equal(places, _positions(sources[0].array)):
            return sources[0]
        entries = np.concatenate([source.array.reshape(-1) for source in sources])
        if not np.array_equal(entries[places], result, equal_nan=True):
            return self._recorder.apply("a rearrangement", None, sources, {}, [result])[0]
        return self._recorder.take(places, sources, result)

    def _reshaped(self, value: Value, shape: tuple[int, ...]) -> Value:
        return self._taken([value], _positions(value.array), value.array.reshape(shape))

    def _cast(self, value: Value, dtype: Any) -> Value:
        old = value.array
        if old.dtype == dtype:
            return value
        drops_part = old.dtype.kind == "c" and dtype.kind not in "bc"
        new = (old.real if drops_part else old).astype(dtype)
        if not (value.computed or self._depends(value)) and np.array_equal(old, new):
            return self._recorder.constant(new)
        twin = jnp.real if drops_part else twins.identity
        return self._recorder.apply("astype", twin, [value], {}, [new])[0]

    def _depends(self, value: Value) -> bool:
        """Tell whether the arguments reach a value. With none, any value may matter."""
        operations = self._recorder.operations
        for operation in operations[self._examined :]:
            if not self._dependent.isdisjoint(operation.operands):
                self._dependent.update(operation.results)
        self._examined = len(operations)
        return value in self._dependent or not self._recorder.inputs


def is_worth_tracking(constant: Any) -> bool:
    """A buffer of floats may be written to, and a matrix's ``dot`` may meet a tracked vector."""
    is_array = isinstance(constant, np.ndarray) and _is_numeric(constant)
    return is_array and (is_float(constant) or constant.ndim > 1)


def _leaves(nested: Any) -> Iterator[Any]:
    if type(nested) in (list, tuple, dict):
        for each in nested.values() if type(nested) is dict else nested:
            yield from _leaves(each)
    else:
        yield nested


def _nothing(*_: object) -> None:
    return None


def _is_inexact(x: Any) -> bool:
    return isinstance(x, float | complex) or is_float(x)


def _is_numeric(x: Any) -> bool:
    """A masked array, a long double or an integer past 64 bits is more than a record holds."""
    if not isinstance(x, (*NUMBERS, np.ndarray)) or hasattr(type(x), "mask"):
        return False
    array = x if isinstance(x, np.ndarray) else np.asarray(plain(x))
    return array.dtype.kind in "biu" or is_float(array)


def _is_known(x: Any) -> bool:
    """Tell whether an argument is numbers that a record can hold, or else a mere setting."""
    return isinstance(x, str | type | np.dtype | None | type(...)) or _is_numeric(x)


def _is_same_array(data: TrackedArray, made: Any) -> bool:
    is_alike = (data.plain_class, data.shape, data.strides) == (
        type(made),
        made.shape,
        made.strides,
    )
    return is_alike and np.may_share_memory(made, plain(data))


def _positions(like: Any, start: int = 0) -> Array:
    """Number the entries in the usual order, but lay them out in memory as ``like`` is."""
    places = np.empty_like(np.asarray(like), int)
    places[...] = np.arange(start, start + places.size).reshape(places.shape)
    return places


def _view(array: Any, index: Any) -> Array | None:
    """Return the part of an array that an index selects, unless that takes a copy."""
    parts = index if isinstance(index, tuple) else (index,)
    basic = (int, np.integer, slice, type(None), type(...))
    if not all(isinstance(x, basic) and not isinstance(x, bool) for x in parts):
        return None
    view: Array = np.asarray(array)[parts if any(x is ... for x in parts) else (*parts, ...)]
    return view
