"""``qnumcheck check``."""

import argparse
import ast
import inspect
import re
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

from qnumcheck.core.errors import InputError, UsageError
from qnumcheck.core.wording import printable


def configure(parser: argparse.ArgumentParser) -> None:
    # argparse would take -1e-4 for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    add = parser.add_argument
    add("function", metavar="FILE.py:FUNCTION", help="the function, or MODULE:FUNCTION")
    add("arguments", nargs="*", metavar="ARG", help="a Python literal or a .npy file")
    add("--target", help="the device to emulate, such as tpu-v5e")
    add("--rtol", type=float, metavar="E", help="the relative error to allow")
    add("--atol", type=float, default=0.0, metavar="E", help="the absolute error to allow")
    add("--framework", choices=("jax", "numpy", "torch"), help="by default, the function's own")
    add(
        "--result",
        metavar="FILE.npy",
        help="judge this saved .npy or .npz in place of the call's result",
    )
    add("--gradient", action="store_true", help="judge the derivative by the first argument")
    mending = parser.add_mutually_exclusive_group().add_argument
    mending("--diff", action="store_true", help="print a repair as a diff, and change no file")
    mending("--fix", action="store_true", help="write a repair into the source")
    add("--format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    from qnumcheck.accuracy import check, check_gradient
    from qnumcheck.core.loading import load_function
    from qnumcheck.report.check import as_json

    mends = arguments.diff or arguments.fix
    if arguments.result and (mends or arguments.gradient):
        raise UsageError(
            "--result cannot be combined with --gradient, --diff or --fix. "
            "Run it alone, and then give the device that it names as --target"
        )
    values = [_value(word) for word in arguments.arguments]
    options = {name: getattr(arguments, name) for name in ("target", "rtol", "atol", "framework")}
    options |= {"result": _array(arguments.result)} if arguments.result else {}
    repaired = None
    with redirect_stdout(sys.stderr):  # What the user's code prints is no part of the result.
        function = load_function(arguments.function)
        values = _converted(values, function, arguments.framework)
        if mends:
            from qnumcheck.repairs import repair

            repaired = repair(function, *values, gradient=arguments.gradient, **options)
            diagnosis = repaired.before
        else:
            diagnosis = (check_gradient if arguments.gradient else check)(
                function, *values, **options
            )
    report = str(diagnosis if repaired is None else repaired)  # It quotes the file as it is now.
    written = repaired.apply() if arguments.fix and repaired else []
    if arguments.format == "json":
        print(as_json(diagnosis, repaired, written))
    elif repaired is not None and arguments.diff:
        print(repaired.summary, file=sys.stderr)
        print(repaired.diff, end="")
    else:
        print(report)
        for path in written:
            print(f"Fixed {printable(str(path))}")
    return 0 if diagnosis.ok or written else 1


def _value(word: str) -> Any:
    if word.lower().endswith(".npy"):
        return _array(word)
    try:
        return ast.literal_eval(word)
    except (ValueError, TypeError, SyntaxError, RecursionError):
        raise UsageError(
            f"the argument {word[:100]!r} is neither a Python literal nor a .npy file"
        ) from None


def _array(path: str) -> Any:
    """Return the array of a ``.npy`` file, or those of an ``.npz`` file by their names."""
    from zipfile import BadZipFile

    import numpy as np

    from qnumcheck.accuracy.saved.reading import as_it_was_saved

    try:
        with Path(path).open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return as_it_was_saved(loaded) if isinstance(loaded, np.ndarray) else dict(loaded)
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        cause = getattr(error, "strerror", "it is no whole .npy or .npz file of numbers")
        raise InputError(f"cannot be read as an array: {cause}", path) from None


def _converted(values: list[Any], function: Any, framework: str | None) -> list[Any]:
    """Make arrays of lists of numbers, in the library that the function's file uses."""
    import numpy as np

    scope = getattr(inspect.getmodule(function), "__dict__", {})
    imported = {x.__name__.partition(".")[0] for x in scope.values() if inspect.ismodule(x)}
    used = {framework} if framework else imported

    library = "jax.numpy" if "jax" in used else "torch" if "torch" in used else "numpy"

    def converted(value: Any) -> Any:
        if isinstance(value, list):
            try:
                if np.asarray(value).dtype.kind not in "biufc":
                    return value
            except ValueError:  # It is ragged.
                return value
        elif not isinstance(value, np.ndarray | float | complex):
            return value
        is_wanted = library == "torch" or isinstance(value, list)
        return import_module(library).asarray(value) if is_wanted else value

    return list(map(converted, values))
