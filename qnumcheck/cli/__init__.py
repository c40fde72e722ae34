"""The ``qnumcheck`` command.

Each subcommand is a module here with ``configure(parser)`` and ``run(arguments) -> status``.
Only the one that is asked for is imported, and it imports heavy libraries inside ``run``.
"""

import argparse
import errno
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path

from qnumcheck import __version__
from qnumcheck.core.errors import Error, UsageError
from qnumcheck.core.wording import printable

COMMANDS = {
    "verify": "check a simulator against the exact answer",
    "check": "count the correct digits of a function, and repair the line that loses the rest",
    "lint": "find precision-risky code in Python files and notebooks",
    "explain": "show a lint rule's page, or list the rules",
    "server": "run the linter as a language server, for editors",
    "run": "run a script with a TPU's or a GPU's arithmetic",
    "probe": "measure the arithmetic of the device that JAX is on",
    "advise": "find the cheapest arithmetic that is accurate enough for a circuit",
    "atlas": "measure which operations are stable in which arithmetic, as a web page",
}

_BAD_INPUT = 2
# What a shell reports for a process ended by SIGINT and by SIGPIPE.
_INTERRUPTED = 130
_PIPE_CLOSED = 141
_RETRY_SECONDS = 0.02
_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF, errno.EIO)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    if sys.stderr is None:  # Else ``print`` would put its messages among the results.
        sys.stderr = Path(os.devnull).open("w", errors="ignore")  # noqa: SIM115
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except Error as error:
        return _end(_BAD_INPUT, f"error: {error}")
    except MemoryError as error:
        return _end(_BAD_INPUT, f"error: out of memory. {error}".rstrip())
    except KeyboardInterrupt:
        return _end(_INTERRUPTED, "interrupted")
    except BrokenPipeError:
        return _end(_PIPE_CLOSED)
    except OSError as error:
        if error.errno not in _CANNOT_WRITE:
            raise
        name = error.filename or "the output"
        return _end(_BAD_INPUT, f"error: cannot write {name}: {error.strerror}")


def _run(words: list[str]) -> int:
    if sys.stdout is None or sys.stdout.closed:
        raise UsageError("cannot write the output: standard output is closed")
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    parser, page = _parser(words[0] if words else None), io.StringIO()
    try:
        with redirect_stdout(page):  # argparse would ignore a failure to write its help.
            arguments = parser.parse_args(words)
    except SystemExit as end:
        if end.code:
            sys.exit(_end(_BAD_INPUT))
        print(page.getvalue(), end="", flush=True)
        raise
    with _insistent_interrupts():
        status: int = arguments.run(arguments)
    with suppress(ValueError):  # A script under ``run`` may have closed it.
        sys.stdout.flush()
    return status


def _end(status: int, message: str = "") -> int:
    """Say why the command ends early, if standard error can still be written."""
    if message:
        with suppress(OSError, ValueError):
            print("qnumcheck:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        try:
            if stream is not None and not stream.closed:
                stream.flush()
        except OSError:
            # Python flushes once more at exit, which would fail again and change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return status


@contextmanager
def _insistent_interrupts() -> Iterator[None]:
    """Repeat a Ctrl-C that lands where Python must ignore it, as in JAX's callback for the GC."""

    def hook(unraisable: "sys.UnraisableHookArgs") -> None:
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            threading.Timer(_RETRY_SECONDS, signal.raise_signal, [signal.SIGINT]).start()
        else:
            before(unraisable)

    before, sys.unraisablehook = sys.unraisablehook, hook
    try:
        yield
    finally:
        sys.unraisablehook = before


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="qnumcheck",
        description="Tells whether the numbers of a quantum-circuit simulation can be trusted.",
        epilog="Exit status: 0 all well, 1 findings or a check that did not pass, 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=f"qnumcheck {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name == chosen:
            command = import_module(f"{__name__}.{name}")
            command.configure(subparser)
            subparser.set_defaults(run=command.run)
    return parser
