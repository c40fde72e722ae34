"""Stand-ins for the functions that would otherwise read a tracked value unseen.

They take a function's place under every name that it has, so ``from math import cos`` is covered.
In a thread that is not recording, a stand-in only calls its function.
"""

import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import wrapt

from qnumcheck.core.patching import SharedPatch
from qnumcheck.frontends.numpy import autograd
from qnumcheck.frontends.numpy.routes import Route
from qnumcheck.frontends.numpy.tracked import NUMBERS, observed, thread, tracked
from qnumcheck.frontends.numpy.values import is_worth_tracking
from qnumcheck.frontends.variables import swap, variables

_PATCHES = SharedPatch()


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
    reached = list(variables(function))
    pairs = [(each, _StandIn(each, route)) for each, route in routes.items() if route.is_patched]
    pairs += [(x, tracked(x)) for x in reached if type(x) is np.ndarray and is_worth_tracking(x)]
    stand_ins = {id(old): new for old, new in pairs}

    def stand_in(x: Any) -> Any:
        if isinstance(x, partial) and id(x.func) in stand_ins:
            return partial(stand_in(x.func), *x.args, **x.keywords)
        return stand_ins.get(id(x), x)

    def put(replacements: Mapping[int, Any]) -> None:
        # A module that is imported meanwhile takes stand-ins, so all are searched afresh.
        swap(replacements, [*reached, *autograd.keepers()])

    def patch(undo: ExitStack) -> None:
        undo.callback(put, {id(new): old for old, new in pairs})
        put(stand_ins)
        autograd.admit_tracked_values(undo)

    with _PATCHES.held(patch, always=True):
        yield stand_in
