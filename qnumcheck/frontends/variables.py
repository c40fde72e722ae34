"""The objects within reach of a user's function, and putting others in their place."""

import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CellType, ModuleType
from typing import Any

from qnumcheck.core.frames import is_user_file

_MOST_OBJECTS = 500


def unbound(function: Any) -> Any:
    """Return the function inside any ``partial``."""
    return unbound(function.func) if isinstance(function, partial) else function


def name_of(function: Any) -> str:
    return str(getattr(unbound(function), "__name__", type(unbound(function)).__name__))


def owner_of(function: Any) -> Any:
    """Return what a function is a method of, or else itself. Either may be a torch module."""
    return getattr(unbound(function), "__self__", unbound(function))


def variables(function: object) -> Iterator[Any]:
    """Yield the objects that a function of the user's can name, and those of what it calls."""
    found, seen = [function], {id(function)}
    for each in found:
        yield each
        for inner in _named_by(each):
            if id(inner) not in seen and len(seen) < _MOST_OBJECTS:
                seen.add(id(inner))
                found.append(inner)


def swap(replacements: Mapping[int, Any], reached: Iterable[Any]) -> None:
    """Replace objects, by their ``id``, in all modules and in some functions and dictionaries."""
    modules = [x for x in sys.modules.copy().values() if issubclass(type(x), ModuleType)]
    # A lazy module would load if it were asked for its namespace.
    namespaces = [object.__getattribute__(module, "__dict__") for module in modules]
    wanted = set(replacements)
    for holder in (*namespaces, *_holders(reached)):
        if isinstance(holder, CellType):
            with suppress(ValueError):  # It is still empty.
                if id(holder.cell_contents) in wanted:
                    holder.cell_contents = replacements[id(holder.cell_contents)]
        elif not wanted.isdisjoint(map(id, holder.values())):
            holder |= {k: replacements[id(x)] for k, x in holder.copy().items() if id(x) in wanted}


def _holders(objects: Iterable[Any]) -> Iterator[dict[Any, Any] | CellType]:
    for each in objects:
        if inspect.isfunction(each):
            yield from each.__closure__ or ()
            if each.__module__ not in sys.modules:
                yield each.__globals__
        elif type(each) is dict:
            yield each


def _named_by(value: Any) -> Iterable[object]:
    if inspect.isfunction(value) and is_user_file(value.__code__.co_filename):
        with suppress(ValueError):  # A cell is still empty.
            named = inspect.getclosurevars(value)
            return *named.nonlocals.values(), *named.globals.values()
    if isinstance(value, dict | list | tuple):
        return value.values() if isinstance(value, dict) else value
    if inspect.isclass(value) or inspect.ismodule(value):
        return ()
    if not callable(value):
        home = getattr(sys.modules.get(type(value).__module__), "__file__", None)
        return [getattr(value, "__dict__", None)] if home and is_user_file(home) else ()
    wrapped = (getattr(value, name, None) for name in ("__wrapped__", "__func__", "func", "args"))
    return *wrapped, getattr(getattr(value, "__self__", value), "__dict__", None)
