"""From ``file.py:function`` or ``module:function`` to the user's function."""

import sys
import traceback
from collections.abc import Callable
from importlib import import_module, machinery, util
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from qnumcheck.core.errors import UsageError
from qnumcheck.core.frames import is_user_file
from qnumcheck.core.wording import did_you_mean


def load_function(reference: str, noun: str = "function") -> Callable[..., Any]:
    """Import as Python would run it: with the file's folder, or this one, on the path."""
    place, _, attribute = reference.rpartition(":")
    if not place or not attribute:
        raise UsageError(f"name the {noun} as file.py:NAME or module:NAME, not {reference!r}")
    is_file = place.endswith(".py")
    if is_file and not Path(place).is_file():
        raise UsageError(f"cannot load the {noun}: there is no file {place}")
    folder = str(Path(place).resolve().parent if is_file else Path.cwd())
    if folder not in sys.path and (is_file or place.partition(".")[0] not in sys.modules):
        sys.path.insert(0, folder)
    try:
        module = _executed(place) if is_file else import_module(place)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load {place}: {described_exception(error)}") from error
    try:
        function: Callable[..., Any] = attrgetter(attribute)(module)
    except AttributeError:
        hint = did_you_mean(attribute, dir(module))
        raise UsageError(f"{place} has no function {attribute!r}.{hint}") from None
    if not callable(function):
        raise UsageError(f"{reference} must be a function, not {type(function).__name__}")
    return function


def is_instance(value: object, module: str, *names: str) -> bool:
    """Ask without importing a framework: whoever has one of its objects has imported it."""
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in names)


def described_exception(error: BaseException) -> str:
    """Name an exception with its message and the innermost line of the user's."""
    places = [
        f" (at {frame.filename}:{frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if is_user_file(frame.filename) and not frame.filename.startswith("<")
    ]
    return f"{type(error).__name__}: {str(error)[:500]}{''.join(places[-1:])}"


class UncachedLoader(machinery.SourceFileLoader):
    """Cached bytecode would hide an edit that kept the file's size and its second."""

    def path_stats(self, path: str) -> NoReturn:
        raise OSError


def _executed(file: str) -> ModuleType:
    name = f"_qnumcheck_file_{Path(file).stem}"
    loader = UncachedLoader(name, file)
    spec = util.spec_from_file_location(name, Path(file).resolve(), loader=loader)
    assert spec
    module = sys.modules[name] = util.module_from_spec(spec)
    loader.exec_module(module)
    return module
