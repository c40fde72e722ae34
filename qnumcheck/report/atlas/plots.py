"""Error against depth, angle and purity, as SVG that takes its colours from the page."""

import io
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import matplotlib
import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qnumcheck import setups
from qnumcheck.atlas.columns import REFERENCE, Column
from qnumcheck.atlas.result import Atlas, Sample
from qnumcheck.report.atlas.markup import tag

# Each sweep's title, the name of its axis, and its caption.
_SWEEPS = {
    "fresh": ("Depth, every gate new", "gates", "The state after layers of random rotations."),
    "repeated": ("Depth, one gate repeated", "gates", "The state after RX(0.3) many times."),
    "angle": ("Angle: the state", "angle θ", "The state after one rotation."),
    "complement": ("Angle: 1 − ⟨Z⟩", "angle θ", "After RX(θ). An error of 1 is a result of 0."),
    "entropy": ("Purity: entropy", "mixed part p", "Of (1−p)|v⟩⟨v| + p·I/4; purer to the left."),
    "fidelity": ("Purity: fidelity", "depolarizing p", "Of two noisy pairs. It has no budget."),
}


@dataclass(frozen=True)
class _Line:
    colour: str
    marker: str
    sign: str
    has_budget: bool = False
    size: float = 3.2


# Okabe and Ito's colours, which colour-blind readers tell apart; the markers differ as well.
# A TPU's line lies under bfloat16's, so its markers are the larger.
_LINES = {
    setups.DOUBLE: _Line("#0072b2", "o", "●", has_budget=True),
    setups.SINGLE: _Line("#009e73", "s", "■", has_budget=True),
    setups.GPU_DEFAULT: _Line("#e69f00", "^", "▲"),
    setups.TPU_DEFAULT: _Line("#d55e00", "v", "▼", size=6),
    setups.BFLOAT16: _Line("#cc79a7", "D", "◆", has_budget=True, size=2.4),
}
_OTHERS = "#8a8f98"
# Stands for the page's text colour, which matplotlib has no name for.
_INK = "#010203"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "qnumcheck",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.5,
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}
# The powers of ten between which errors are drawn. Those outside lie on the edge.
_LOWEST, _HIGHEST = -17, 2


def figures(atlas: Atlas) -> Iterator[Markup]:
    for sweep, (title, axis, caption) in _SWEEPS.items():
        if any(row.sweep == sweep for row in atlas.rows):
            with matplotlib.style.context(["default", _STYLE]):
                picture = _inline(_figure(atlas, sweep, axis), sweep, f"Relative error. {title}")
            yield tag("figure", tag("figcaption", tag("b", title), caption), picture)


def legend(atlas: Atlas) -> Markup:
    items = [
        tag(
            "li",
            tag("span", line.sign, style=f"color:{line.colour}", class_="sign"),
            setup.label,
        )
        for setup, line in _LINES.items()
        if Column(REFERENCE, setup) in atlas.columns
    ]
    items.append(tag("li", tag("span", class_="line dashed"), "budget"))
    if titles := dict.fromkeys(c.title for c in _others(atlas) if atlas.measured(c)):
        items.append(
            tag("li", tag("span", class_="line", style=f"color:{_OTHERS}"), ", ".join(titles))
        )
    return tag("ul", items, class_="key")


def _others(atlas: Atlas) -> list[Column]:
    return [column for column in atlas.columns if column.simulator != REFERENCE]


def _figure(atlas: Atlas, sweep: str, axis: str) -> Figure:
    figure = Figure(figsize=(4, 3.1))
    axes = figure.add_axes((0.155, 0.14, 0.81, 0.84))
    rows = [row for row in atlas.rows if row.sweep == sweep]

    def draw(column: Column, pick: Callable[[Sample], float | None], **style: object) -> None:
        worst: dict[float, float] = {}
        for sample in (s for cell in atlas.measured(column, rows) for s in cell.samples):
            if sample.x and (value := pick(sample)) is not None:
                worst[math.log10(sample.x)] = max(value, worst.get(math.log10(sample.x), 0))
        xs = sorted(worst)
        ys = [min(math.log10(max(worst[x], 10.0**_LOWEST)), _HIGHEST) for x in xs]
        axes.plot(xs, ys, clip_on=False)[0].set(**style)

    for column in _others(atlas):
        draw(column, lambda s: s.error, color=_OTHERS, linewidth=0.7, alpha=0.7)
    for setup, line in _LINES.items():
        column = Column(REFERENCE, setup)
        if line.has_budget:
            draw(column, _drawn_budget, color=line.colour, linewidth=1, linestyle=(0, (4, 2)))
        draw(
            column,
            lambda s: s.error,
            color=line.colour,
            marker=line.marker,
            markersize=line.size,
            linewidth=1.4,
        )
    _label(axes, axis)
    return figure


def _drawn_budget(sample: Sample) -> float | None:
    return sample.budget if sample.budget and sample.budget <= 10.0**_HIGHEST else None


def _label(axes: Axes, name: str) -> None:
    """The axes hold logarithms, and are labelled with the numbers themselves."""
    axes.set(
        xlabel=name, ylabel="relative error", ylim=(_LOWEST, _HIGHEST), yticks=range(-16, 1, 4)
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 4, 10]))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(
            lambda power, _: f"{10**power:,.0f}" if 0 <= power <= 3 else f"1e{power:.0f}"
        )
    axes.tick_params(width=0.5, length=2.5)
    axes.grid(color=_INK, alpha=0.13, linewidth=0.5)


def _inline(figure: Figure, name: str, description: str) -> Markup:
    """Keep the drawing alone, with no font or style of its own and ids unique in the page."""
    text = io.StringIO()
    figure.savefig(text, format="svg", transparent=True)
    drawing = text.getvalue().partition("</metadata>")[2].rpartition("</svg>")[0]
    drawing = re.sub(r"<style.*?</style>|font(-family)?: [^;\"]*;?", "", drawing, flags=re.DOTALL)
    drawing = re.sub(r'( id="|href="#|url\(#)', rf"\1{name}-plot-", drawing)
    drawing = re.sub(r"\s+", " ", drawing.replace(_INK, "currentColor"))
    box = "0 0 {:g} {:g}".format(*72 * figure.get_size_inches())
    return tag("svg", Markup(drawing), viewBox=box, role="img", aria_label=description)
