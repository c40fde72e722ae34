"""The ``qnumcheck`` command.

Each subcommand is a module here with ``configure(parser)`` and ``run(arguments) -> status``.
Only the one that is asked for is imported, and it imports heavy libraries inside ``run``.
"""

import argparse
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from qnumcheck import __version__
from qnumcheck.core.errors import Error
from qnumcheck.core.wording import printable

COMMANDS = {
    "verify": "check a simulator against the exact answer",
    "lint": "find precision-risky code in Python files and notebooks",
    "explain": "show a lint rule's page, or list the rules",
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


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = _parser(words[0] if words else None).parse_args(words)
        with _insistent_interrupts():
            status: int = arguments.run(arguments)
        sys.stdout.flush()
    except Error as error:
        message = "\n".join(map(printable, str(error).split("\n")))
        print(f"qnumcheck: error: {message}", file=sys.stderr)
        return _BAD_INPUT
    except MemoryError as error:
        print(f"qnumcheck: error: out of memory. {error}".rstrip(), file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        print("qnumcheck: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more at exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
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
