"""``qnumcheck probe``: measure the device that JAX is on and compare it with the models."""

import argparse
from pathlib import Path

from qnumcheck.core.files import write_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", help="measure the emulation of this target, not the device")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="what to print")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the results as JSON")


def run(arguments: argparse.Namespace) -> int:
    from qnumcheck.emulation import arithmetic
    from qnumcheck.emulation.probe import probe
    from qnumcheck.report.probe import as_json, show
    from qnumcheck.report.terminal import console

    with arithmetic(None, arguments.target):
        result = probe()
    if arguments.format == "json":
        print(as_json(result), end="")
    else:
        show(result, console())
    if arguments.json is not None:
        write_text(arguments.json, as_json(result))
    return 0
