"""``qnumcheck probe``: measure the device that JAX is on and compare it with the models."""

import argparse
from contextlib import nullcontext
from pathlib import Path

from qnumcheck.core.errors import UsageError
from qnumcheck.core.files import write_atomically


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", help="measure the emulation of this target, not the device")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="what to print")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the results as JSON")


def run(arguments: argparse.Namespace) -> int:
    from qnumcheck.emulation import emulate

    with nullcontext() if arguments.target is None else emulate(arguments.target):
        from qnumcheck.emulation.probe import probe

        result = probe()

    from qnumcheck.report.probe import as_json, show
    from qnumcheck.report.terminal import console

    if arguments.format == "json":
        print(as_json(result), end="")
    else:
        show(result, console())
    if arguments.json is not None:
        try:
            write_atomically(arguments.json, as_json(result).encode())
        except OSError as error:
            raise UsageError(f"cannot write {arguments.json}: {error.strerror}") from error
    return 0
