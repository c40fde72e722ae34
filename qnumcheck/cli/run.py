"""``qnumcheck run``: an unchanged script, under emulation."""

import argparse
import atexit
import runpy
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from qnumcheck.core.errors import InputError, UnsupportedError, UsageError
from qnumcheck.emulation import Log
from qnumcheck.emulation.process import emulate_process
from qnumcheck.targets import TARGETS, get_target


class _NoModuleError(UsageError):
    """The module to run does not exist."""


# These are qnumcheck's refusals. Any other exception is the script's own.
_REFUSALS = (_NoModuleError, UnsupportedError)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --target TARGET (SCRIPT | -m MODULE) [ARGUMENT ...]"
    parser.epilog = (
        "At exit, standard error lists each product that ran below float32, each approximate "
        "function and each operation that is not modelled. The exit status is the script's."
    )
    parser.add_argument("--target", required=True, help=f"one of {', '.join(TARGETS)}, or tpu")
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module")
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, metavar="SCRIPT", help="what to run, and its arguments"
    )


def run(arguments: argparse.Namespace) -> int:
    log = Log(get_target(arguments.target))
    words = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not words:
        raise UsageError("nothing to run: name a script, or a module after -m")
    earlier = set(threading.enumerate())
    with ExitStack() as stack:
        stack.callback(_restore, sys.argv, list(sys.path), sys.modules["__main__"])
        sys.argv = list(words)
        program = _module(words[0]) if arguments.is_module else _script(words[0])
        stack.push(lambda kind, error, trace: _report(log, error))
        stack.enter_context(emulate_process(log))
        status = _status(program)
        if any(not thread.daemon for thread in set(threading.enumerate()) - earlier):
            # Python waits for the script's threads, and they go on being emulated till then.
            atexit.register(stack.pop_all().close)
    return status


def _script(name: str) -> Callable[[], object]:
    path = Path(name).absolute()
    if path.suffix == ".ipynb":
        raise UsageError(
            f"{name} is a notebook, and run takes a script. Put `with qn.emulate(...)` around its "
            "cells' work, or convert it with `jupyter nbconvert --to script`."
        )
    if (path / "__main__.py").is_file():
        return partial(runpy.run_path, name, run_name="__main__")
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the script: {error.strerror}", name) from error
    sys.path.insert(0, str(path.resolve().parent))

    def execute() -> None:
        module = sys.modules["__main__"] = ModuleType("__main__")
        module.__file__ = str(path)
        exec(compile(source, path, "exec"), vars(module))

    return execute


def _module(name: str) -> Callable[[], object]:
    sys.path.insert(0, str(Path.cwd()))

    def execute() -> None:
        # Looking for a module imports the packages above it, so that too is emulated.
        try:
            found = all(name.split(".")) and find_spec(name) is not None
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
            found = False
        if not found:
            raise _NoModuleError(f"no module named {name!r}")
        runpy.run_module(name, run_name="__main__", alter_sys=True)

    return execute


def _status(program: Callable[[], object]) -> int:
    """Run the program, and treat its end as Python would."""
    try:
        program()
    except SystemExit as end:
        if isinstance(end.code, int | None):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    except _REFUSALS:
        raise
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return 1
    return 0


def _report(log: Log, error: BaseException | None) -> None:
    if not isinstance(error, _REFUSALS):
        with suppress(BrokenPipeError, ValueError):  # The script may have closed its output.
            sys.stdout.flush()
        print(f"\n{log}", file=sys.stderr)


def _restore(argv: list[str], path: list[str], main: ModuleType) -> None:
    sys.argv, sys.path[:], sys.modules["__main__"] = argv, path, main
