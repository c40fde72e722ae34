"""Arrays and numbers that show what is done with them to this thread's observer.

Where there is none, as in another thread or after the recording, they act as the plain ones do.
"""

import copy
import math
import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from inspect import isbuiltin, unwrap
from typing import Any

import numpy as np

NUMBERS = (int, float, complex, np.number, np.bool_)


class _Thread(threading.local):
    observer: Any = None


thread = _Thread()


@contextmanager
def observing(observer: object) -> Iterator[None]:
    before, thread.observer = thread.observer, observer
    try:
        yield
    finally:
        thread.observer = before


def observed(way: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function through the observer's method of that ``way``, whose own work is unseen."""
    observer = thread.observer
    if observer is None:
        return function(*plain(args), **plain(kwargs))
    thread.observer = None
    try:
        return getattr(observer, way)(function, *args, **kwargs)
    finally:
        thread.observer = observer


def mapped(change: Callable[[Any], Any], nested: Any) -> Any:
    """Change what lists, tuples and dictionaries hold."""
    kind = type(nested)
    if kind is dict:
        return {key: mapped(change, each) for key, each in nested.items()}
    if kind is list or kind is tuple:
        return kind([mapped(change, each) for each in nested])
    return change(nested)


def plain(nested: Any) -> Any:
    return mapped(_plain, nested)


def _plain(x: Any) -> Any:
    if isinstance(x, TrackedNumber):
        return x.number
    return np.ndarray.view(x, x.plain_class) if isinstance(x, TrackedArray) else x


def tracked(array: Any) -> Any:
    """Return a tracked view of an array, which keeps its class."""
    kind: Any = getattr(array, "plain_class", type(array))
    return np.ndarray.view(array, tracked_class(kind))


@cache
def tracked_class(kind: Any) -> type:
    """PennyLane tells its interfaces by the module of a class, so that is kept."""
    members = {"__module__": kind.__module__, "plain_class": kind, "__hash__": kind.__hash__}
    return type(kind.__name__, (TrackedArray, kind), members)


def _by(way: str, function: Callable[..., Any]) -> Any:
    return lambda *args, **kwargs: observed(way, function, *args, **kwargs)


def _own(name: str) -> Callable[..., Any]:
    return lambda x, *args, **kwargs: getattr(x, name)(*args, **kwargs)


class _Tracked:
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return observed("ufunc", function, *args, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if way := thread.observer and thread.observer.way_of(function):
            return observed(way, function, *args, **kwargs)
        if thread.observer is None or isbuiltin(unwrap(function)):
            return observed("compute", function, *args, **kwargs)
        # What NumPy has written in Python is followed step by step.
        return np.ndarray.__array_function__(_ANY_ARRAY, function, (), args, kwargs)

    __float__ = _by("leave", float)
    __complex__ = _by("leave", complex)
    __repr__ = _by("leave", repr)
    __str__ = _by("leave", str)
    __format__ = _by("leave", format)
    __reduce_ex__ = _by("leave", _own("__reduce_ex__"))
    __index__ = _by("leave", operator.index)
    __bool__ = _by("decide", bool)
    __int__ = _by("decide", int)


_ANY_ARRAY = np.zeros(())


class TrackedArray(_Tracked, np.ndarray[Any, Any]):
    """Operators, reductions and views need nothing here. Only methods written in C do."""

    plain_class: type

    __getitem__ = _by("get", operator.getitem)
    __setitem__ = _by("set", operator.setitem)
    __copy__ = _by("convert", copy.copy)
    __deepcopy__ = _by("convert", copy.deepcopy)

    def __array_finalize__(self, source: Any) -> None:
        super().__array_finalize__(source)
        if self.base is None and thread.observer:
            thread.observer.values.lose_sight()

    def view(self, *args: Any, **kwargs: Any) -> Any:
        view = plain(self).view(*args, **kwargs)
        return view if thread.observer is None else tracked(view)

    def tolist(self) -> Any:
        if thread.observer is None:
            return plain(self).tolist()
        rows = self.view(np.ndarray)
        return [rows[i, ...].tolist() for i in range(len(rows))] if self.ndim else self.item()

    def fill(self, value: Any) -> None:
        self[...] = value

    def put(self, places: Any, values: Any, mode: str = "raise") -> None:
        observed("set", partial(_own("put"), mode=mode), self, places, values)

    def __setattr__(self, name: str, values: Any) -> None:
        if name in ("real", "imag", "flat"):
            getattr(self, name)[...] = values
        else:
            super().__setattr__(name, values)

    def sort(self, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, *args, **kwargs)

    @property
    def flat(self) -> Any:
        return _Flat(self)


_METHODS = {
    "convert": "astype copy",
    "move": "compress flatten item ravel repeat reshape take",
    "compute": "argmax argmin argsort dot mean round searchsorted std var",
    "decide": "nonzero",
    "leave": "tobytes",
}
for _way, _names in _METHODS.items():
    for _name in _names.split():
        # The observer knows a computation or a decision by NumPy's function of that name.
        _function = getattr(np, _name) if _way in ("compute", "decide") else _own(_name)
        setattr(TrackedArray, _name, _by(_way, _function))


class _Flat:
    def __init__(self, array: TrackedArray) -> None:
        self._array = array

    def __getitem__(self, index: Any) -> Any:
        return self._array.ravel()[index]

    def __setitem__(self, index: Any, values: Any) -> None:
        observed("set", _set_flat, self._array, index, values)

    def __iter__(self) -> Any:
        return iter(self._array.ravel())

    def __getattr__(self, name: str) -> Any:
        return getattr(plain(self._array).flat, name)


def _set_flat(array: Any, index: Any, values: Any) -> None:
    array.flat[index] = values


class TrackedNumber(_Tracked):
    """Passes for its ``number``. It is no subclass, or ``1j * t`` would read it unseen.

    ``value`` is what it is in the record that ``owner`` stands for.
    """

    number: Any
    value: Any
    owner: object

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.number)

    def __getattr__(self, name: str) -> Any:
        own = getattr(self.number, name)
        if name.startswith("__array"):
            raise AttributeError(name)
        if name in ("real", "imag"):
            return observed("compute", getattr(np, name), self)
        if callable(own) and not hasattr(np.ndarray, name):
            return lambda *args: observed("leave", _own(name), self, *args)
        if name == "T" or not callable(own):
            return self if name == "T" else own
        return lambda *args, **kwargs: _number(getattr(self._array(), name)(*args, **kwargs))

    def _array(self) -> Any:
        return observed("convert", np.array, self)

    def __getitem__(self, index: Any) -> Any:
        self.number[index]
        return self._array()[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return observed("leave", np.array, self, dtype)

    def __copy__(self, memo: object = None) -> "TrackedNumber":
        return self

    def conjugate(self) -> Any:
        is_python = type(self.number) is complex
        function = complex.conjugate if is_python else np.conjugate
        return observed("compute", function, self) if np.iscomplexobj(self.number) else self

    def __round__(self, digits: int | None = None) -> Any:
        rounded = observed("compute", round, self, digits or 0)
        return int(rounded) if digits is None else rounded

    __deepcopy__ = __copy__
    __iter__ = None
    __hash__ = _by("leave", hash)
    __trunc__ = _by("decide", int)
    __floor__ = _by("decide", math.floor)
    __ceil__ = _by("decide", math.ceil)
    __abs__ = _by("compute", operator.abs)
    __neg__ = _by("compute", operator.neg)
    __pos__ = _by("compute", operator.pos)
    __invert__ = _by("compute", operator.invert)


class _Alike(type):
    """Lets ``type(x)`` serve as the number's own class does: as a key, a dtype or a maker."""

    kind: type

    @property
    def dtype(cls) -> Any:
        return np.dtype(cls.kind)

    def __call__(cls, *args: Any) -> Any:
        return cls.kind(*args)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.kind

    def __hash__(cls) -> int:
        return hash(cls.kind)


@cache
def _number_class(kind: type) -> Any:
    return _Alike(kind.__name__, (TrackedNumber,), {"kind": kind, "__module__": kind.__module__})


def tracked_number(number: Any, value: Any, owner: object) -> TrackedNumber:
    kind: Any = type(number)
    made: TrackedNumber = object.__new__(_number_class(kind))
    made.number, made.value, made.owner = number, value, owner
    return made


def _number(result: Any) -> Any:
    return result[()] if isinstance(result, np.ndarray) and not result.ndim else result


def _operator(function: Callable[..., Any], order: int) -> Callable[..., Any]:
    def method(self: TrackedNumber, other: Any) -> Any:
        is_list = isinstance(other, list | tuple) and isinstance(self.number, np.inexact)
        if not (is_list or isinstance(other, (*NUMBERS, np.ndarray))):
            return NotImplemented
        return observed("compute", function, *(self, other)[::order])

    return method


_OPERATORS = (
    "add and divmod eq floordiv ge gt le lshift lt mod mul ne or pow rshift sub truediv xor"
)
for _name in _OPERATORS.split():
    _function = getattr(operator, f"__{_name}__", divmod)
    setattr(TrackedNumber, f"__{_name}__", _operator(_function, 1))
    if hasattr(int, f"__r{_name}__"):
        setattr(TrackedNumber, f"__r{_name}__", _operator(_function, -1))
