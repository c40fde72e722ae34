"""A probe's measurements beside the closest model, for the terminal and as JSON."""

from dataclasses import asdict
from itertools import groupby

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from qnumcheck.core.wording import printable
from qnumcheck.emulation.probe import Probe
from qnumcheck.report.documents import json_document
from qnumcheck.targets import PRECISIONS

FORMAT_VERSION = 1


def show(probe: Probe, screen: Console) -> None:
    """Print the measurements, and mark each that the closest model does not account for."""
    target = probe.closest
    products = _table("dtype", "m × k × n", *PRECISIONS)
    for (dtype, sizes), row in groupby(probe.products, lambda each: (each.dtype, each.sizes)):
        cells = (_cell(f"{x.bits:4.1f} ({x.model(target)})", x.fits(target)) for x in row)
        products.add_row(dtype, " × ".join(map(str, sizes)), *cells)
    screen.print(f"Matrix products: correct bits at each precision (and the {target} model)")
    screen.print(products)

    functions = _table("function", "accuracy", "largest error", "bound")
    for each in probe.functions:
        error = _cell(f"{each.ulps:7.2f}", each.fits(target))
        functions.add_row(each.function, each.accuracy, error, f"{each.model(target):6g}")
    screen.print(f"float32 functions: error in ULPs (and the worst-case {target} model)")
    screen.print(functions)

    words = {True: "kept", False: "flushed to zero"}
    screen.print(
        f"Subnormal results: {words[probe.keeps_subnormals]} "
        f"(on a real {target}: {words[target.keeps_subnormals]})"
    )
    screen.print(printable(str(probe)), style="bold")


def as_json(probe: Probe) -> str:
    """Return the measurements as a JSON document."""
    target = probe.closest
    document = {
        "closest": target.name,
        **asdict(probe),
        "products": [
            asdict(x) | {"bits": x.bits, "model": x.model(target).name, "fits": x.fits(target)}
            for x in probe.products
        ],
        "functions": [
            asdict(x) | {"model": x.model(target), "fits": x.fits(target)} for x in probe.functions
        ],
    }
    return json_document(FORMAT_VERSION, document) + "\n"


def _table(*headings: str) -> Table:
    return Table(*headings, box=box.SIMPLE_HEAD)


def _cell(text: str, fits: bool) -> Text:
    return Text(text) if fits else Text(f"{text} differs", style="yellow")
