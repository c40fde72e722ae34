"""``qnumcheck atlas``."""

import argparse
import os
import sys
from contextlib import redirect_stdout

from qnumcheck.core.errors import UsageError
from qnumcheck.core.files import check_writable, write_text
from qnumcheck.core.progress import listening
from qnumcheck.core.wording import printable
from qnumcheck.simulators import SIMULATORS

_STANDARD_OUTPUT = "-"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="FILE.html", help="the page (atlas.html, unless --json is given)")
    add(
        "--json",
        nargs="?",
        const=_STANDARD_OUTPUT,
        metavar="FILE.json",
        help="write every measurement to this file, or with no file to standard output",
    )
    add(
        "--simulator",
        action="append",
        default=[],
        help=f"measure only this one, beside JAX on the CPU: {', '.join(SIMULATORS)}, "
        "file.py:function or module:function. May be repeated; by default, all the named ones",
    )
    add("--quick", action="store_true", help="fewer gates, depth to 1,000 and width to 8")


def run(arguments: argparse.Namespace) -> int:
    page = arguments.output
    if page is None and arguments.json is None:
        page = "atlas.html"
    data = None if arguments.json == _STANDARD_OUTPUT else arguments.json
    paths = [path for path in (page, data) if path is not None]
    for path in paths:
        check_writable(path)
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise UsageError(f"the page and the JSON cannot both go to {page}")

    from qnumcheck.atlas.columns import columns
    from qnumcheck.atlas.measure import measure
    from qnumcheck.atlas.rows import rows
    from qnumcheck.meter import meter
    from qnumcheck.report import atlas as report

    # What a user's simulator prints when it is imported must not end up inside the result.
    with redirect_stdout(sys.stderr):
        chosen, measured = columns(arguments.simulator, arguments.quick), rows(arguments.quick)
    with meter(ends=True) as listener, listening(listener):
        atlas = measure(measured, chosen, arguments.quick)

    renderers = [(page, report.as_html), (data, report.as_json)]
    documents = {path: render(atlas) for path, render in renderers if path is not None}
    for path, document in documents.items():
        write_text(path, document)
    if arguments.json == _STANDARD_OUTPUT:
        print(report.as_json(atlas))
    else:
        report.show(atlas)
        print(f"Wrote {printable(' and '.join(paths))}.")
    return 0
