"""``qnumcheck server``: the linter for editors, over standard input and output."""

import argparse
from importlib.util import find_spec

from qnumcheck.core.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="the default; some editors pass it")


def run(arguments: argparse.Namespace) -> int:
    if not find_spec("pygls"):
        raise UsageError("the server needs pygls: pip install 'qnumcheck[server]'")
    from qnumcheck.lint.server.protocol import LintServer
    from qnumcheck.rules import RULES

    LintServer(RULES).start_io()
    return 0
