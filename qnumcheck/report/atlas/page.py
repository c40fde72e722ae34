"""The atlas as one HTML file, which loads nothing and runs no script."""

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from importlib import resources

from markupsafe import Markup

from qnumcheck import setups
from qnumcheck.atlas import formulas
from qnumcheck.atlas.conclusions import conclusions, gaps
from qnumcheck.atlas.result import Atlas, Cell, shown_digits
from qnumcheck.atlas.rows import Row, StableFormula
from qnumcheck.circuits.printing import code
from qnumcheck.core.wording import counted
from qnumcheck.report.atlas import heat_map, plots
from qnumcheck.report.atlas.markup import Content, tag

_TITLE = "Stability atlas"
_META = Markup(
    '<meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
    '<link rel="icon" href="data:,">'
)


def as_html(atlas: Atlas) -> str:
    style = resources.files(__package__).joinpath("page.css").read_text("utf-8")
    head = tag("head", _META, tag("title", f"{_TITLE} · qnumcheck"), tag("style", Markup(style)))
    main = tag("main", _opening(atlas), _plots(atlas), _cures(atlas), _method(atlas))
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', _header(atlas), main), lang='en')}\n"


def _header(atlas: Atlas) -> Markup:
    count = sum(len(atlas.measured(column)) for column in atlas.columns)
    links = {"Conclusions": "conclusions", "Plots": "plots", "Cures": "cures", "Method": "method"}
    return tag(
        "header",
        tag("h1", _TITLE),
        tag(
            "p",
            "How many digits of a quantum-circuit simulation are correct? Each of these "
            f"{count:,} figures is a row’s worst input, measured against the exact answer.",
        ),
        tag("nav", (tag("a", text, href=f"#{place}") for text, place in links.items())),
    )


def _opening(atlas: Atlas) -> Markup:
    items = (
        tag("li", tag("b", _unbroken(c.headline)), " ", _unbroken(c.detail))
        for c in conclusions(atlas)
    )
    empty = gaps(atlas)
    notes = tag("ul", (tag("li", gap) for gap in empty), class_="gaps") if empty else None
    return tag(
        "div",
        tag("section", heat_map.key(atlas), heat_map.heat_map(atlas), notes),
        tag("section", tag("h2", "Conclusions"), tag("ul", items), id="conclusions"),
        class_="opening",
    )


def _unbroken(text: str) -> Iterator[str]:
    """Keep a number such as 1e-4 on one line."""
    for place, part in enumerate(re.split(r"([\d.]+e-\d+|1 − ⟨Z⟩)", text)):
        yield tag("span", part, class_="unbroken") if place % 2 else part


def _plots(atlas: Atlas) -> Markup:
    return _section(
        "plots",
        "How the error grows",
        "A dashed line is the budget: the most that correct rounding in that dtype can lose. "
        "GPU and TPU columns are complex64, and are held to its budget.",
        plots.legend(atlas),
        tag("div", plots.figures(atlas), class_="plots"),
    )


def _cures(atlas: Atlas) -> Markup:
    return _section(
        "cures",
        "Unstable cells and their cures",
        "For each unstable cell: its worst input, and the least change that makes it stable. "
        "Each cure was run on all the inputs of its row. Rows in bold are unstable in complex64 or "
        "complex128 on a CPU too.",
        (_row_of_cures(atlas, row) for row in atlas.rows),
    )


def _row_of_cures(atlas: Atlas, row: Row) -> Markup | None:
    cells = (atlas.cell(row, column) for column in atlas.columns)
    if not (unstable := [cell for cell in cells if cell.unstable]):
        return None
    is_own_fault = any(cell.column.setup in (setups.SINGLE, setups.DOUBLE) for cell in unstable)
    count = counted(len(unstable), "cell")
    usual = Counter(cure.change for cell in unstable if (cure := atlas.cure(cell))).most_common(1)
    summary = tag(
        "summary",
        tag("small", row.section),
        tag("b", row.title),
        (tag("em", change) for change, _ in usual),
        tag("span", count),
    )
    headings = ("Arithmetic", "Digits", "Worst input", "Cure", "Then")
    table = tag(
        "table",
        tag("thead", tag("tr", (tag("th", heading, scope="col") for heading in headings))),
        tag("tbody", (_cure(atlas, cell) for cell in unstable)),
    )
    rewrite = _rewrite(row.rewrite) if row.rewrite else None
    text = tag("div", tag("p", row.method), rewrite, _worst_circuits(row, unstable))
    return tag(
        "details", summary, tag("div", text, table), class_="on-cpu" if is_own_fault else None
    )


def _rewrite(rewrite: StableFormula) -> Iterator[Markup]:
    yield tag("p", rewrite.reason)
    sources = (inspect.getsource(getattr(formulas, name)) for name in rewrite.functions)
    yield tag("pre", tag("code", "\n".join(sources).rstrip()), tabindex=0)


def _worst_circuits(row: Row, cells: list[Cell]) -> Markup:
    lines = []
    for case in row.cases:
        if any(cell.worst.input == case.label for cell in cells):
            lines += [f"# {case.label}", *(line for each in case.circuits for line in code(each))]
    listing = tag("pre", tag("code", "\n".join(lines)), tabindex=0)
    return tag("details", tag("summary", "The worst inputs as circuits"), listing)


def _cure(atlas: Atlas, cell: Cell) -> Markup:
    cure = atlas.cure(cell)
    if cure is None:
        change = "nothing measured here does better; qn.oracle does"
    else:
        change = cure.change + " (the best measured, but still unstable)" * (not cure.stable)
    emulated = tag("small", " emulated") if cell.column.setup.emulated else None
    worst = cell.worst.input + ", where the result is not finite" * (
        cell.worst.error == float("inf")
    )
    return tag(
        "tr",
        tag("th", cell.column.name, emulated, scope="row"),
        tag("td", heat_map.chip(cell.digits)),
        tag("td", tag("code", worst)),
        tag("td", change),
        tag("td", heat_map.chip(cure.digits) if cure else None),
        id=heat_map.anchor(atlas, cell),
    )


def _method(atlas: Atlas) -> Markup:
    dtypes = (setups.DOUBLE, setups.SINGLE, setups.FLOAT16, setups.BFLOAT16)
    thresholds = ", ".join(f"{shown_digits(s.stable_digits)} in {s.dtype}" for s in dtypes)
    terms = {
        "Digits": "−log₁₀ of the error’s 2-norm over the exact result’s, from 0 to 16, rounded "
        "down. The exact result is the oracle’s, for angles as float64 holds them.",
        "Unstable": f"Fewer than two thirds of the dtype’s digits are left: under {thresholds}. "
        "A stable cell in half precision may still be too coarse for your purpose.",
        "Emulated": "The GPU (TF32) and TPU (v5e) columns come from models of those devices’ "
        "arithmetic that run on a CPU, not from the devices. default, high and highest are "
        "JAX’s precisions of matrix products.",
        "Half": "Storage rounds both parts of each gate and state to 16 bits. Angles rounds the "
        "angles alone, and keeps the state in complex64.",
        "Your circuit": "qnumcheck advise FILE.qasm --atol E measures it in these arithmetics.",
    }
    versions = ", ".join(f"{name} {version}" for name, version in atlas.versions.items())
    return _section(
        "method",
        "Method",
        f"Made by qnumcheck atlas{' --quick' * atlas.quick}, with {versions}.",
        tag("dl", ((tag("dt", term), tag("dd", text)) for term, text in terms.items())),
    )


def _section(place: str, heading: str, lead: str, *content: Content) -> Markup:
    return tag("section", tag("h2", heading), tag("p", lead, class_="lead"), content, id=place)
