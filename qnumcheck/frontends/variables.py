"""The objects within reach of a user's function."""

import inspect
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from qnumcheck.core.frames import is_user_file

_MOST_OBJECTS = 500


def variables(function: object) -> Iterator[Any]:
    """Yield the objects that a function of the user's can name, and those of what it calls."""
    found, seen = [function], {id(function)}
    for each in found:
        yield each
        for inner in _named_by(each):
            if id(inner) not in seen and len(seen) < _MOST_OBJECTS:
                seen.add(id(inner))
                found.append(inner)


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
