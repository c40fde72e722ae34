"""The table of correct digits, and its key."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from markupsafe import Markup

from qnumcheck.atlas.columns import REFERENCE, Column
from qnumcheck.atlas.result import MOST_DIGITS, Atlas, Cell, shown_digits
from qnumcheck.atlas.rows import Row
from qnumcheck.core.wording import device_label
from qnumcheck.report.atlas.markup import tag
from qnumcheck.setups import HALVES

# Lightness rises all the way, so the order survives any kind of colour blindness.
_STOPS = {
    0: (43, 17, 70),
    1.5: (122, 31, 104),
    3: (204, 74, 78),
    4.5: (244, 154, 80),
    6: (248, 212, 128),
    7.5: (244, 230, 178),
    11: (222, 238, 222),
    16: (231, 243, 251),
}
# Below this many digits, white text has more contrast with the cell than black.
_DARK_BELOW = 2.9
_GAP_SIGNS = {"unsupported": "–", "skipped": "…", "missing": "?", "crashed": "×"}
_GAP_WORDS = {
    "unsupported": "not offered",
    "skipped": "too slow",
    "missing": "not installed",
    "crashed": "crashed",
}
# More columns than this do not fit a phone, and scroll.
_MOST_FITTING = 22


def colour(digits: float) -> tuple[int, ...]:
    channels = zip(*_STOPS.values(), strict=True)
    return tuple(round(np.interp(digits, list(_STOPS), channel)) for channel in channels)


def anchor(atlas: Atlas, cell: Cell) -> str:
    """Return the id of the place that explains an unstable cell."""
    return f"{cell.row.key}-in-{atlas.columns.index(cell.column)}"


def chip(digits: float) -> Markup:
    """Return a figure in the colour of its cell."""
    return tag("span", shown_digits(digits), class_="chip", style=_paint(digits))


def heat_map(atlas: Atlas) -> Markup:
    groups = [list(columns) for _, columns in groupby(atlas.columns, _group)]
    firsts = {columns[0] for columns in groups}
    head = tag(
        "thead",
        tag("tr", tag("td", class_="label"), map(_group_heading, groups), class_="groups"),
        tag(
            "tr",
            tag("td", class_="label"),
            (_heading(column, column in firsts) for column in atlas.columns),
        ),
    )
    bodies = (
        tag("tbody", _section(atlas, name, list(rows), firsts))
        for name, rows in groupby(atlas.rows, lambda row: row.section)
    )
    count = len(atlas.columns)
    table = tag("table", head, bodies, style=f"--columns:{count}", aria_label="Correct digits")
    return tag("div", table, class_="map wide" if count > _MOST_FITTING else "map")


def key(atlas: Atlas) -> Markup:
    """Explain the colours, and those marks that the map uses."""
    scale = (
        tag("span", str(d), style=_paint(d)) for d in (0, 1, 2, 3, 4, 5, 6, 8, 12, MOST_DIGITS)
    )
    items = [
        tag("li", tag("span", scale, class_="scale"), "correct digits"),
        tag(
            "li",
            tag("span", class_="swatch unstable", style=_paint(4.5)),
            "unstable: open for a cure",
        ),
    ]
    if any(column.setup.emulated for column in atlas.columns):
        items.append(tag("li", tag("span", class_="swatch emulated", style=_paint(6)), "emulated"))
    present = {atlas.cell(row, column).status for row in atlas.rows for column in atlas.columns}
    items += [
        tag("li", tag("span", sign, class_=f"swatch {status}"), _GAP_WORDS[status])
        for status, sign in _GAP_SIGNS.items()
        if status in present
    ]
    return tag("ul", items, class_="key")


def _group(column: Column) -> tuple[str, str]:
    setup = column.setup
    if column.simulator != REFERENCE:
        return column.title, f"{setup.device}, emulated" if setup.emulated else ""
    if setup in HALVES:
        return "Half", "angles" if setup.dtype.endswith("angles") else "storage"
    return (setup.device, "emulated") if setup.emulated else (column.title, "CPU")


def _group_heading(columns: list[Column]) -> Markup:
    title, note = _group(columns[0])
    return tag(
        "th",
        tag("b", title),
        tag("small", note),
        colspan=len(columns),
        class_="first",
        title=f"{title} {note}".strip(),
    )


def _heading(column: Column, is_first: bool) -> Markup:
    setup = column.setup
    short = setup.precision if setup.emulated else setup.dtype.removesuffix("-angles")
    whole = setup.name.replace("-", " ")
    if column.simulator != REFERENCE:
        whole = f"{column.title[:10]} {whole.replace('complex', 'c')}"
    return tag(
        "th",
        tag("span", short, class_="short"),
        tag("span", whole, class_="whole"),
        scope="col",
        title=device_label(column.name, setup.emulated),
        class_=_classes(first=is_first, emulated=setup.emulated),
    )


def _section(atlas: Atlas, name: str, rows: list[Row], firsts: set[Column]) -> Iterator[Markup]:
    for row in rows:
        section = tag("small", name) if row is rows[0] else None
        label = tag(
            "th", section, tag("span", row.title), scope="row", class_="label", title=row.method
        )
        cells = (atlas.cell(row, column) for column in atlas.columns)
        yield tag("tr", label, (_cell(atlas, cell, cell.column in firsts) for cell in cells))


def _cell(atlas: Atlas, cell: Cell, is_first: bool) -> Markup:
    emulated = cell.column.setup.emulated
    place = f"{cell.row.title}, {device_label(cell.column.name, emulated)}"
    classes = _classes(**{cell.status: True}, first=is_first, emulated=emulated)
    if gap := cell.gap:
        title = f"{place}: {_GAP_WORDS[gap.status]}; {gap.reason}"
        return tag("td", _GAP_SIGNS[gap.status], class_=classes, title=title)
    whole, tenth = shown_digits(cell.digits).split(".")
    figure = whole, tag("i", f".{tenth}")
    return tag(
        "td",
        tag("a", figure, href=f"#{anchor(atlas, cell)}") if cell.unstable else figure,
        class_=classes,
        style=_paint(cell.digits),
        title=f"{place}: {whole}.{tenth} digits, {cell.status}; worst input {cell.worst.input}",
    )


def _classes(**flags: bool) -> str | None:
    return " ".join(name for name, is_set in flags.items() if is_set) or None


def _paint(digits: float) -> str:
    ink = "#fff" if digits < _DARK_BELOW else "#000"
    return f"background-color:#{bytes(colour(digits)).hex()};color:{ink}"
