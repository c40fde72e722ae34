"""Stand-ins for the functions that would otherwise read a tracked value unseen.

They take a function's place under every name that it has, so ``from math import cos`` is covered.
In a thread that is not recording, a stand-in only calls its function.
"""

import inspect
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import CellType, ModuleType
from typing import Any

import numpy as np
import wrapt

from qnumcheck.frontends.numpy import autograd
from qnumcheck.frontends.numpy.routes import Route
from qnumcheck.frontends.numpy.tracked import NUMBERS, observed, thread, tracked
from qnumcheck.frontends.numpy.values import is_worth_tracking
from qnumcheck.frontends.variables import variables

Holder = dict[Any, Any] | CellType

# The patches belong to the process, so the last thread out undoes them.
_lock = threading.Lock()
_undo = ExitStack()
_users = 0


class _StandIn(wrapt.CallableObjectProxy):  # type: ignore[type-arg]
    def __init__(self, function: Callable[..., Any], route: Route) -> None:
        super().__init__(function)
        self._self_route = route

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        function, way, observer = self.__wrapped__, self._self_route.way, thread.observer
        if observer is None or (way == "compute" and not observer.values.sees([args, kwargs])):
            return function(*args, **kwargs)
        if way == "convert" and args and _wraps_an_array(args[0]):
            args = args[0].__array__(), *args[1:]
        return observed(way, function, *args, **kwargs)

    def __reduce_ex__(self, protocol: object) -> Any:
        return pkgutil.resolve_name, (self._self_route.name,)


def _wraps_an_array(x: Any) -> bool:
    """Such an object, as Qiskit's ``Statevector`` is, must hand over its array in plain sight."""
    return hasattr(type(x), "__array__") and not isinstance(x, (*NUMBERS, np.ndarray))


@contextmanager
def patched(routes: Mapping[Any, Route], function: object) -> Iterator[Callable[[Any], Any]]:
    """Patch all modules, and the variables that a function can reach.

    Its constant arrays become tracked views, for the sake of methods such as ``dot`` and ``copy``.
    Yield a function that gives the stand-in for anything that has one.
    """
    global _users
    reached = list(variables(function))
    pairs = [(each, _StandIn(each, route)) for each, route in routes.items() if route.is_patched]
    pairs += [(x, tracked(x)) for x in reached if type(x) is np.ndarray and is_worth_tracking(x)]
    stand_ins, holders = {id(old): new for old, new in pairs}, list(_holders(reached))

    def stand_in(x: Any) -> Any:
        if isinstance(x, partial) and id(x.func) in stand_ins:
            return partial(stand_in(x.func), *x.args, **x.keywords)
        return stand_ins.get(id(x), x)

    with _lock:
        _users += 1
    try:
        with _lock:
            # A module that is imported meanwhile takes stand-ins, so all are searched afresh.
            _undo.callback(lambda: _swap({id(new): old for old, new in pairs}, holders))
            _swap(stand_ins, holders)
            autograd.admit_tracked_values(_undo)
        yield stand_in
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _undo.close()


def _swap(replacements: Mapping[int, Any], holders: list[Holder]) -> None:
    modules = [x for x in sys.modules.copy().values() if issubclass(type(x), ModuleType)]
    # A lazy module would load if it were asked for its namespace.
    namespaces = [object.__getattribute__(module, "__dict__") for module in modules]
    wanted = set(replacements)
    for holder in (*namespaces, *holders, *_holders(autograd.keepers())):
        if isinstance(holder, CellType):
            with suppress(ValueError):  # It is still empty.
                if id(holder.cell_contents) in wanted:
                    holder.cell_contents = replacements[id(holder.cell_contents)]
        elif not wanted.isdisjoint(map(id, holder.values())):
            holder |= {k: replacements[id(x)] for k, x in holder.copy().items() if id(x) in wanted}


def _holders(objects: Iterable[Any]) -> Iterator[Holder]:
    for each in objects:
        if inspect.isfunction(each):
            yield from each.__closure__ or ()
            if each.__module__ not in sys.modules:
                yield each.__globals__
        elif type(each) is dict:
            yield each
