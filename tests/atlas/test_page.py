import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape
from html.parser import HTMLParser

import numpy as np
import pytest

from qnumcheck.atlas.columns import Column, columns
from qnumcheck.atlas.result import Cell
from qnumcheck.atlas.worker import NoResult
from qnumcheck.report.atlas import as_html, heat_map
from qnumcheck.setups import SINGLE

HOSTILE = '<img src=x onerror="alert(1)">&\x1b$\\bad$\udcff.py:run'


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append({"tag": tag, **dict(attributes)})


@pytest.fixture(scope="module")
def wide(atlas):
    """The small atlas stretched to all the columns, one of them a user's with a hostile name."""
    user = Column(HOSTILE, SINGLE)
    every = (*columns()[:-1], user)
    cells = {
        (row.key, column): atlas.cells.get((row.key, column))
        or replace(atlas.cell(row, atlas.columns[2]), column=column)
        for row in atlas.rows
        for column in every
    }
    row = atlas.rows[0]
    cells[row.key, user] = Cell(
        row, user, gap=NoResult("crashed", "</li><script>alert(2)</script>")
    )
    return replace(atlas, columns=every, cells=cells)


@pytest.fixture(scope="module")
def page(wide):
    return as_html(wide)


def test_the_page_loads_nothing_and_a_users_names_stay_text(page):
    elements = Elements(page).found
    assert not {"script", "img", "iframe", "object"} & {each["tag"] for each in elements}
    links = [value for each in elements for key, value in each.items() if "href" in key]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert not re.search(r"https?:|@import|\x1b", page)
    assert "&lt;img src=x onerror=&#34;alert(1)&#34;&gt;" in page
    page.encode()


def test_each_unstable_cell_links_to_its_worst_input_and_cure(wide, page):
    elements = Elements(page).found
    ids = [each["id"] for each in elements if "id" in each]
    links = {each["href"][1:] for each in elements if each["tag"] == "a"}
    assert len(ids) == len(set(ids))
    assert links <= set(ids)
    for cell in (cell for cell in wide.cells.values() if cell.unstable):
        assert heat_map.anchor(wide, cell) in links
        line = unescape(re.search(f'<tr id="{heat_map.anchor(wide, cell)}">.*?</tr>', page)[0])
        assert cell.worst.input in line
        cure = wide.cure(cell)
        assert (cure.change if cure else "nothing measured here does better") in line
    assert "qn.Repeat([qn.Gate(&#34;rx&#34;, (0,), (0.3,))], 1000)" in page
    assert "math.remainder(theta, 4 * math.pi)" in page


def test_emulated_cells_and_no_others_are_marked(wide, page):
    cells = [each for each in Elements(page).found if each["tag"] == "td" and "title" in each]
    marks = ["emulated" in each["class"].split() for each in cells]
    assert marks == [column.setup.target != "cpu" for column in wide.columns] * len(wide.rows)


def test_lightness_alone_orders_the_colours_and_figures_can_be_read_on_them():
    digits = np.linspace(0, 16, 33)
    srgb = np.array([heat_map.colour(each) for each in digits]) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    luminance = linear @ (0.2126, 0.7152, 0.0722)
    assert (np.diff(luminance) >= 0).all()
    is_white = np.array(["color:#fff" in heat_map.chip(each).split(";")[1] for each in digits])
    contrast = np.where(is_white, 1.05 / (luminance + 0.05), (luminance + 0.05) / 0.05)
    assert contrast.min() >= 4.5  # WCAG's level AA.


FRAME = """<!DOCTYPE html><pre id="out"></pre>
<iframe src="atlas.html" width="360" height="740"></iframe>
<iframe src="atlas.html" width="1440" height="900"></iframe>
<script>
onload = () => out.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(f => {
  const page = f.contentDocument, all = query => [...page.querySelectorAll(query)];
  const box = element => element.getBoundingClientRect();
  all("details").forEach(details => details.open = true);
  const cells = all(".map tbody td"), headings = all(".map [scope=col]");
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    clipped: cells.filter(cell => cell.scrollWidth > cell.clientWidth + 1).length,
    smallestFont: Math.min(...cells.map(cell => parseFloat(getComputedStyle(cell).fontSize))),
    misplaced: Math.max(...headings.map((th, i) => Math.abs(box(th).left - box(cells[i]).left))),
    mapTop: box(cells[0]).top,
    conclusionsTop: box(all("#conclusions li")[0]).top,
    plots: all("svg").map(svg => [box(svg).width, svg.querySelectorAll("[style*=dash]").length]),
    requests: f.contentWindow.performance.getEntriesByType("resource").length,
  };
}));
</script>"""


def test_chromium_fits_the_page_on_a_phone_and_on_a_desktop(page, tmp_path):
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (browser := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("there is no chromium on PATH")
    (tmp_path / "atlas.html").write_text(page, encoding="utf-8")
    (tmp_path / "frame.html").write_text(FRAME, encoding="utf-8")
    command = [
        browser,
        "--headless",
        *(
            f"--disable-{x}"
            for x in ("gpu", "quic", "background-networking", "component-update", "sync")
        ),
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
        "--no-first-run",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        (tmp_path / "frame.html").as_uri(),
    ]
    dump = subprocess.run(command, capture_output=True, text=True, check=True, timeout=180).stdout
    phone, desktop = json.loads(re.search('<pre id="out">(.*?)</pre>', dump)[1])
    for screen in (phone, desktop):
        assert (screen["overflow"], screen["clipped"], screen["requests"]) == (0, 0, 0)
        assert screen["smallestFont"] >= 11
        assert screen["misplaced"] < 2
        assert screen["mapTop"] < 500
        assert len(screen["plots"]) == 5
        assert all(width > 300 and budgets >= 2 for width, budgets in screen["plots"])
    assert desktop["conclusionsTop"] < 300
