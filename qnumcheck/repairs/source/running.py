"""Runs the user's function as patched, without writing a file or running a module again.

For the length of a call, each function of a patched file gets the code that is compiled from the
new source. So the change is seen through helpers, closures, methods and transformations.
"""

import ast
import gc
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import lru_cache, wraps
from types import CodeType, FunctionType
from typing import Any

import jax

from qnumcheck.core.errors import InputError
from qnumcheck.core.frames import cell_of
from qnumcheck.repairs.source.patch import Patch, SourceFile

# It is part of the key of JAX's caches, so no trace passes between the versions.
_VERSION = jax.make_user_context(None)  # type: ignore[no-untyped-call]
_SWAPPING = threading.RLock()


class CodeSwapper:
    """Makes versions of one function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._live: dict[str, list[FunctionType]] = {}

    def patched(self, patch: Patch, names: Mapping[str, Any] | None = None) -> Callable[..., Any]:
        """Return the function under a patch, in which the files also see some global ``names``."""
        swaps, scopes = [], {}
        for name, file in patch.files.items():
            added = dict(names or {})
            exec("\n".join(patch.imports_of(name)), {}, added)
            for each, code in self._swaps(patch.originals[name], file):
                swaps.append((each, code))
                scope = each.__globals__
                helpers = {
                    x.co_name: FunctionType(x, scope) for x in _new(patch.originals[name], file)
                }
                scopes[id(scope)] = scope, added | helpers
        function, version = self._function, object()

        def mended(*args: Any, **kwargs: Any) -> Any:
            with _SWAPPING, _VERSION(version), ExitStack() as stack:
                for scope, added in scopes.values():
                    for name in added.keys() - scope.keys():
                        scope[name] = added[name]
                        stack.callback(scope.pop, name)
                for each, code in swaps:
                    stack.callback(setattr, each, "__code__", each.__code__)
                    each.__code__ = code
                return function(*args, **kwargs)

        return wraps(function, updated=())(mended)

    def is_stale(self, file: SourceFile, line: int) -> bool:
        """Tell whether the code that runs a line is no longer that of its file."""
        codes = (x.__code__ for x in self._functions(file))
        running = [x for x in codes if any(line == each for *_, each in x.co_lines())]
        compiled = _codes(file).values()
        return bool(running) and not any(_is_same(x, y) for x in running for y in compiled)

    def _functions(self, file: SourceFile) -> list[FunctionType]:
        if file.name not in self._live:
            functions = (x for x in gc.get_objects() if type(x) is FunctionType)
            self._live[file.name] = [x for x in functions if x.__code__.co_filename == file.name]
        return self._live[file.name]

    def _swaps(self, old: SourceFile, new: SourceFile) -> Iterator[tuple[FunctionType, CodeType]]:
        before, after = _codes(old), _codes(new)
        for function in self._functions(old):
            live = function.__code__
            place = next((place for place, code in before.items() if _is_same(live, code)), None)
            if place in after and _body(before[place]) != _body(after[place]):
                if after[place].co_freevars != live.co_freevars:
                    raise InputError("the patch changes what a closure holds", old.name)
                yield function, after[place]


def _new(old: SourceFile, new: SourceFile) -> list[CodeType]:
    """Return the functions that a patch adds at the top level."""
    return [x for place, x in _codes(new).items() if len(place) == 1 and place not in _codes(old)]


@lru_cache(maxsize=8)
def _codes(file: SourceFile) -> dict[tuple[tuple[str, int], ...], CodeType]:
    """Return a file's code objects, each under its name and rank within those around it."""
    found = {}

    def walk(code: CodeType, place: tuple[tuple[str, int], ...]) -> None:
        found[place] = code
        inner = [x for x in code.co_consts if isinstance(x, CodeType)]
        for k, each in enumerate(inner):
            rank = sum(other.co_name == each.co_name for other in inner[:k])
            walk(each, (*place, (each.co_name, rank)))

    # IPython compiles each statement alone, which changes how a module's functions are called.
    parts = [ast.Module([x], []) for x in file.tree.body] if cell_of(file.name) else [file.tree]
    codes = [compile(part, file.name, "exec", dont_inherit=True) for part in parts]
    walk(codes[0].replace(co_consts=sum((code.co_consts for code in codes), ())), ())
    return found


def _body(code: CodeType) -> tuple[Any, ...]:
    constants = tuple(_body(x) if isinstance(x, CodeType) else x for x in code.co_consts)
    return code.co_code, code.co_names, code.co_varnames, constants


def _is_same(live: CodeType, compiled: CodeType) -> bool:
    if (live.co_qualname, live.co_firstlineno) != (compiled.co_qualname, compiled.co_firstlineno):
        return False
    # pytest compiles assertions in a way of its own.
    return "@pytest_ar" in live.co_names or (
        _body(live) == _body(compiled) and [*live.co_positions()] == [*compiled.co_positions()]
    )
