"""Puts the user's gate line on the call stack while PennyLane computes that gate.

A QNode first collects its gates and then simulates them, so the line that made a gate has long
returned when its arithmetic is done. Within ``gate_lines`` each gate remembers its line, and is
applied from a stand-in frame at that place. Whatever reads the stack then finds it.
"""

import ast
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial, wraps
from traceback import walk_stack
from typing import Any

from qnumcheck.core.frames import Frame, frame_at, is_user_file
from qnumcheck.core.patching import SharedPatch, wrap_attribute

# An attribute, so that PennyLane's copies of a gate have it too.
_LINE = "_qnumcheck_line"
_SIMULATING = ("apply_operation", "create_initial_state", "measure")
#: The functions that compute for one gate or measurement, under the modules that call them.
_WORKERS = {
    "pennylane.devices.preprocess": ("_operator_decomposition_gen",),
    "pennylane.devices.qubit.adjoint_jacobian": _SIMULATING,
    "pennylane.devices.qubit.simulate": _SIMULATING,
    "pennylane.devices.qubit_mixed.simulate": _SIMULATING,
    "pennylane.devices.qutrit_mixed.simulate": _SIMULATING,
}

_marked: ContextVar[list[Any] | None] = ContextVar("marked", default=None)
_PATCHES = SharedPatch()


@contextmanager
def gate_lines() -> Iterator[bool]:
    """Tell whether PennyLane is in use. If not, this does nothing and does not import it."""
    if "pennylane.queuing" not in sys.modules:
        yield False
        return
    marked: list[Any] = []
    token = _marked.set(marked)
    try:
        with _PATCHES.held(_patch):
            yield True
    finally:
        _marked.reset(token)
        for gate in marked:
            vars(gate).pop(_LINE, None)


def _patch(undo: ExitStack) -> None:
    manager = sys.modules["pennylane.queuing"].QueuingManager
    wrap_attribute(undo, manager, "append", lambda append: classmethod(_marking(append.__func__)))
    for module, names in _WORKERS.items():
        for name in names:
            if hasattr(sys.modules.get(module), name):
                wrap_attribute(undo, sys.modules[module], name, _from_its_line)


def _marking(append: Callable[..., None]) -> Callable[..., None]:
    """Every new gate and measurement is offered to the queue, whether or not one is recording."""

    def marking_append(manager: type, gate: Any, **options: Any) -> None:
        marked = _marked.get()
        if marked is not None and not _line_of([gate]) and (line := _origin()):
            vars(gate)[_LINE] = line
            marked.append(gate)
        append(manager, gate, **options)

    return marking_append


def _origin() -> Frame | None:
    """Return the user's line that is running, or that of the gate which is being rewritten."""
    # This frame's own locals would hold it in a cycle, and with it all that its callers have.
    for frame, _ in walk_stack(sys._getframe(1)):
        code = frame.f_code
        if is_user_file(code.co_filename):
            return frame_at(code, frame.f_lasti)
        if line := _line_of(map(frame.f_locals.get, code.co_varnames[: code.co_argcount])):
            return line
    return None


def _line_of(values: Iterable[Any]) -> Frame | None:
    lines = (vars(value).get(_LINE) for value in values if hasattr(type(value), "queue"))
    return next(filter(None, lines), None)


def _from_its_line(worker: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(worker)
    def placed(*arguments: Any, **options: Any) -> Any:
        work = partial(worker, *arguments, **options)
        if not (line := _line_of(arguments)):
            return work()
        is_lazy = inspect.isgeneratorfunction(worker)
        return _caller_at(line)(partial(list, work()) if is_lazy else work)

    return placed


@lru_cache(maxsize=1024)
def _caller_at(line: Frame) -> Any:
    """Return a function that calls its argument, and whose code claims to stand at a place."""
    tree = ast.parse("lambda work: work()", mode="eval")
    place = ast.Pass(lineno=line.line, col_offset=line.column or 0)
    place.end_lineno, place.end_col_offset = line.end_line, line.end_column
    for node in ast.walk(tree):
        ast.copy_location(node, place)
    caller = eval(compile(tree, line.file, "eval"), {})
    name = line.function.rpartition(".")[2]
    caller.__code__ = caller.__code__.replace(co_name=name, co_qualname=line.function)
    return caller
